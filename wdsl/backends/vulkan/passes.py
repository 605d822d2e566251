"""The passes that make up one call of a matmul plan, as data. No device is needed to work them out."""

from dataclasses import dataclass, field

from wdsl.base.sizes import ceil_div, round_up
from wdsl.formats import BLOCK_FORMATS, PLAIN_TYPES
from wdsl.formats.repacking.vulkan import UNIT_VALUES, CodedLayout
from wdsl.model.kinds import Matmul
from wdsl.model.operands import geometry
from wdsl.model.plan import Plan

TYPE_CODES = {
    name: code
    for code, name in enumerate(["f64", "f32", "f16", "bf16", "f8_e4m3", "f8_e5m2", "i8", "u8", "i32"])
}
_CODED = len(TYPE_CODES)
_CHUNK_BYTES = 16
_FRAGMENT_STEP = 128
_HELPER_THREADS = 128
_OPERATIONS_PER_BYTE = 32
"""How much arithmetic takes about as long as moving a byte."""


@dataclass(frozen=True)
class Pass:
    module: str
    constants: dict[str, float]
    buffers: tuple[str, str, str]
    groups: int
    operations: int
    follows_barrier: bool = True


@dataclass(frozen=True)
class Lines:
    """An operand as rows of A or columns of B, each running along k. Strides count elements."""

    buffer: str
    type: str
    count: int
    line_stride: int
    k_stride: int
    batch_stride: int

    def constants(self, operand: str) -> dict[str, float]:
        return {
            f"{operand}_type": TYPE_CODES.get(self.type, _CODED),
            f"{operand}_line_stride": self.line_stride,
            f"{operand}_k_stride": self.k_stride,
            f"{operand}_batch_stride": self.batch_stride,
        }


@dataclass
class Call:
    """Buffers `a`, `b` and `c` are the case's; `scratch` has the bytes of any others."""

    case: Matmul
    plan: Plan
    subgroup_size: int
    passes: list[Pass] = field(default_factory=list)
    scratch: dict[str, int] = field(default_factory=dict)
    coded: CodedLayout | None = None

    def __post_init__(self) -> None:
        case = self.case
        a, b, _ = geometry(case)
        self._a = Lines("a", case.a, case.m, a.row_stride, a.column_stride, a.batch_stride)
        self._b = Lines("b", case.b, case.n, b.column_stride, b.row_stride, b.batch_stride)
        self._variant = f"{self.plan.mul}_{self.plan.acc}"
        family = (self.plan.source or "").removesuffix(".comp")
        self._add_product(family, getattr(self, f"_prepare_{family}")(self.plan.params))

    # Each family adds the passes that its product needs first, and returns the product's own constants.

    def _prepare_vector(self, params: dict[str, int]) -> dict[str, float]:
        self._lay_out_codes(params["row_lanes"])
        if self.plan.path == "int_dot" and not self.coded:
            self._variant += "_dot"
            self._in_chunks(self.case.a, self.case.b)
        return {}

    def _prepare_tiled(self, params: dict[str, int]) -> dict[str, float]:
        self._lay_out_codes(32)
        return {"threads": params["tile_m"] // params["thread_m"] * params["tile_n"] // params["thread_n"]}

    def _prepare_dot_tiled(self, params: dict[str, int]) -> dict[str, float]:
        constants = self._prepare_tiled(params)
        if not self.coded:
            self._in_chunks(self.case.a, self.case.b)
            return constants
        units = self.case.batch * self.case.n * self.case.k // UNIT_VALUES
        self._add_helper("quantize", self._b.constants("b"), "b", "packed b", units, 3 * _CHUNK_BYTES)
        self._b = Lines("packed b", "i8", self.case.n, 0, 0, 0)
        return constants

    def _prepare_coop_shared(self, params: dict[str, int]) -> dict[str, float]:
        assert self.plan.coop is not None
        operand = self.case.a if self.plan.mul == "i8" else self.plan.mul
        self._variant = f"{operand}_{self.plan.acc}"
        if self.plan.coop[2] * PLAIN_TYPES[operand].bytes < _CHUNK_BYTES:
            self._variant += "_short"
        self._lay_out_codes(32)
        self._in_chunks(operand, operand)
        subgroups = params["tile_m"] // params["subgroup_m"] * params["tile_n"] // params["subgroup_n"]
        shape = dict(zip(("coop_m", "coop_n", "coop_k"), self.plan.coop, strict=True))
        return {"threads": subgroups * self.subgroup_size, **shape}

    def _prepare_coop_register(self, params: dict[str, int]) -> dict[str, float]:
        self._lay_out_codes(8, unit_group=4)
        if not self.coded:
            self._a = self._chunked(self._a, "f16")
        self._b = self._packed(self._b, "f16", fragment_lines=params["tile_n"])
        return {"threads": params["tile_m"] // params["subgroup_m"] * params["slices"] * self.subgroup_size}

    def _lay_out_codes(self, panel_rows: int, unit_group: int = 1) -> None:
        case = self.case
        if case.a in BLOCK_FORMATS:
            self.coded = CodedLayout.nearest(case.a, case.batch, case.m, case.k, panel_rows, unit_group)

    def _in_chunks(self, a_type: str, b_type: str) -> None:
        if self.coded:
            self._b = self._packed(self._b, b_type)
        else:
            self._a, self._b = self._chunked(self._a, a_type), self._chunked(self._b, b_type)

    def _chunked(self, lines: Lines, type_name: str) -> Lines:
        """The operand itself if `chunks.glsl` can read it as it is, else a packed copy."""
        values = _CHUNK_BYTES // PLAIN_TYPES[type_name].bytes
        whole_chunks = lines.k_stride == 1 and lines.line_stride % values == self.case.k % values == 0
        return lines if lines.type == type_name and whole_chunks else self._packed(lines, type_name)

    def _packed(self, lines: Lines, type_name: str, fragment_lines: int = 0) -> Lines:
        values = _CHUNK_BYTES // PLAIN_TYPES[type_name].bytes
        length = round_up(self.case.k, _FRAGMENT_STEP if fragment_lines else values)
        tile_lines = fragment_lines or (1 if lines.k_stride == 1 else min(lines.count, 32))
        count = round_up(lines.count, tile_lines)
        constants = lines.constants("b") | {
            "n": lines.count,
            "tile_n": tile_lines,
            "packed_type": TYPE_CODES[type_name],
            "line_chunks": length // values,
            "swap_middle": self.coded is not None,
            "fragment_order": fragment_lines > 0,
            "lane_takes_unit": self.coded is not None,
        }
        buffer, chunks = f"packed {lines.buffer}", self.case.batch * count * length // values
        self._add_helper("pack", constants, lines.buffer, buffer, chunks, _CHUNK_BYTES)
        return Lines(buffer, type_name, lines.count, length, 1, count * length)

    def _add_product(self, family: str, constants: dict[str, float]) -> None:
        case, params = self.case, self.plan.params
        tiles = ceil_div(case.m, params["tile_m"]) * ceil_div(case.n, params["tile_n"])
        constants = self._sizes() | params | self._a.constants("a") | self._b.constants("b") | constants
        constants |= self.coded.constants() if self.coded else {}
        output = "c" if params["split_k"] == 1 else "partial sums"
        buffers = (self._a.buffer, self._b.buffer, output)
        operations = case.operations + _OPERATIONS_PER_BYTE * case.input_bytes
        groups = tiles * case.batch * params["split_k"]
        self.passes.append(Pass(f"{family}.{self._variant}", constants, buffers, groups, operations))
        if output != "c":
            sum_type = "f32" if self.plan.acc == "f16" else self.plan.acc
            outputs, sums_bytes = (
                case.batch * case.m * case.n,
                params["split_k"] * PLAIN_TYPES[sum_type].bytes,
            )
            self.scratch[output] = outputs * sums_bytes
            self._add_helper(f"reduce.{sum_type}", {}, output, "c", outputs, sums_bytes)

    def _add_helper(
        self, module: str, constants: dict[str, float], source: str, output: str, items: int, item_bytes: int
    ) -> None:
        """A pass of one invocation an item."""
        if output != "c":
            self.scratch[output] = items * item_bytes
        constants = self._sizes() | {"threads": _HELPER_THREADS} | constants
        groups, operations = ceil_div(items, _HELPER_THREADS), _OPERATIONS_PER_BYTE * items * item_bytes
        # Packing B need not wait for the packing of A.
        waits = output == "c" or not self.passes
        self.passes.append(Pass(module, constants, (source, source, output), groups, operations, waits))

    def _sizes(self) -> dict[str, float]:
        names = ("m", "n", "k", "batch", "ldc", "alpha", "beta")
        common = {"c_type": TYPE_CODES[self.case.c], "split_k": self.plan.params["split_k"], "tile_n": 1}
        return {name: getattr(self.case, name) for name in names} | common | {"reads_c": self.case.beta != 0}
