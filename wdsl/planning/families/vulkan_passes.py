"""The shaders that run, and are timed, before and after a bundled Vulkan product."""

from typing import NamedTuple

from msgspec.structs import replace

from wdsl.base.errors import UnavailableError
from wdsl.base.sizes import ceil_div, round_up
from wdsl.formats import PLAIN_TYPES
from wdsl.formats.repacking.packing import UNIT_VALUES
from wdsl.formats.repacking.vulkan import CodedLayout
from wdsl.model import Constants, Launch, Matmul, Plan, Target
from wdsl.planning.families import routed
from wdsl.planning.families.family import doubling, tile_count

TYPE_CODES = {
    name: code
    for code, name in enumerate(["f64", "f32", "f16", "bf16", "f8_e4m3", "f8_e5m2", "i8", "u8", "i32"])
}
_CODED = len(TYPE_CODES)
ACTIVATION_CODES = {"none": 0, "relu": 1, "gelu": 2, "silu": 3}
CHUNK_BYTES = 16
_FRAGMENT_STEP = 128
_HELPER_THREADS = 128
_MOST_SORT_THREADS = 1024
_WORD_BYTES = 4
_OPERATIONS_PER_BYTE = 32
"""So much arithmetic takes about as long as moving a byte."""


class _Input(NamedTuple):
    """An input as rows of A or columns of B, each running along k. Strides count elements."""

    buffer: str
    type: str
    matrices: int
    line_count: int
    line_stride: int
    k_stride: int
    batch_stride: int

    def constants(self, operand: str) -> Constants:
        return {
            f"{operand}_type": TYPE_CODES.get(self.type, _CODED),
            f"{operand}_line_stride": self.line_stride,
            f"{operand}_k_stride": self.k_stride,
            f"{operand}_batch_stride": self.batch_stride,
        }


class Passes:
    """Gathers the launches of a call. `a` and `b` are what the product will read, after the passes so far."""

    def __init__(self, case: Matmul, plan: Plan, target: Target) -> None:
        self.case, self.plan = case, plan
        self.coded: CodedLayout | None = None
        self._launches: list[Launch] = []
        self._scratch: dict[str, int] = {}
        a_batch, a_row, a_column = case.tensors["a"].strides
        b_batch, b_row, b_column = case.tensors["b"].strides
        self.a = _Input("a", case.a, case.a_matrices, case.m, a_row, a_column, a_batch)
        self.b = _Input("b", case.b, case.batch, case.b_columns, b_column, b_row, b_batch)
        self._is_sorted = bool(plan.loads) and routed.needs_sort(plan.loads) and plan.params["tile_n"] > 1
        if self._is_sorted:
            self._sort(target)

    def quantize_b(self) -> None:
        units = self.b.matrices * self.b.line_count * self.case.k // UNIT_VALUES
        self._add_helper("quantize", self.b.constants("b"), "b", "packed b", units, 3 * CHUNK_BYTES)
        self.b = _Input("packed b", "i8", self.b.matrices, self.b.line_count, 0, 0, 0)

    def lay_out_codes(self, panel_rows: int, unit_group: int = 1) -> None:
        case = self.case
        if case.format:
            self.coded = CodedLayout.nearest(
                case.format, case.a_matrices, case.m, case.k, panel_rows, unit_group
            )

    def in_chunks(self, a_type: str, b_type: str) -> None:
        if self.coded:
            self.b = self.packed(self.b, b_type)
        else:
            self.a, self.b = self.chunked(self.a, a_type), self.chunked(self.b, b_type)

    def chunked(self, lines: _Input, type_name: str) -> _Input:
        """Give the input itself if `chunks.glsl` can read it as it is, and otherwise a packed copy."""
        values = CHUNK_BYTES // PLAIN_TYPES[type_name].bytes
        whole_chunks = lines.k_stride == 1 and lines.line_stride % values == self.case.k % values == 0
        return lines if lines.type == type_name and whole_chunks else self.packed(lines, type_name)

    def packed(self, lines: _Input, type_name: str, fragment_lines: int = 0) -> _Input:
        values = CHUNK_BYTES // PLAIN_TYPES[type_name].bytes
        length = round_up(self.case.k, _FRAGMENT_STEP if fragment_lines else values)
        tile_lines = fragment_lines or (1 if lines.k_stride == 1 else min(lines.line_count, 32))
        count = round_up(lines.line_count, tile_lines)
        constants = lines.constants("b") | {
            "batch": lines.matrices,
            "n": lines.line_count,
            "tile_n": tile_lines,
            "packed_type": TYPE_CODES[type_name],
            "line_chunks": length // values,
            "swap_middle": self.coded is not None,
            "fragment_order": fragment_lines > 0,
            "lane_takes_unit": self.coded is not None,
        }
        buffer, chunks = f"packed {lines.buffer}", lines.matrices * count * length // values
        self._add_helper("pack", constants, lines.buffer, buffer, chunks, CHUNK_BYTES)
        return _Input(buffer, type_name, lines.matrices, lines.line_count, length, 1, count * length)

    def around_product(self, module: str, **more: int) -> Plan:
        """Finish with the product, a workgroup for each tile and share of k, and any reduction."""
        case, params, splits = self.case, self.plan.params, self.plan.params["split_k"]
        constants = self._sizes() | params | self.a.constants("a") | self.b.constants("b") | more
        constants |= self.coded.constants() if self.coded else {}
        output = "c" if splits == 1 else "partial sums"
        buffers = self._bound(self.a.buffer, self.b.buffer, output, "routes" if self._is_sorted else "ids")
        operations = case.operations + _OPERATIONS_PER_BYTE * case.input_bytes
        tiles = tile_count(case, params)
        if case.experts:
            constants |= {"most_tiles": self._most_tiles, "sorted": self._is_sorted}
            tiles = ceil_div(case.m, params["tile_m"]) * self._most_tiles
        groups = (tiles * splits,)
        self._launches.append(Launch(module, buffers, groups, (), constants, operations, divisible=True))
        if splits > 1:
            sum_type = "f32" if self.plan.acc == "f16" else self.plan.acc
            outputs, sums_bytes = case.batch * case.m * case.c_columns, splits * PLAIN_TYPES[sum_type].bytes
            self._scratch["partial sums"] = outputs * sums_bytes
            self._add_helper(f"reduce.{sum_type}", {}, "partial sums", "c", outputs, sums_bytes)
        return replace(self.plan, launches=tuple(self._launches), scratch=self._scratch)

    @property
    def _most_tiles(self) -> int:
        return routed.most_tiles(self.case, self.plan.loads, self.plan.params["tile_n"])

    def _sort(self, target: Target) -> None:
        """Add the pass that writes `routes`. It keeps two words for each expert, and three more."""
        experts, slots, tile_n = len(self.plan.loads), self.case.c_columns, self.plan.params["tile_n"]
        if experts > (most := (target.limits["shared_bytes"] // _WORD_BYTES - 3) // 2):
            raise UnavailableError(
                f"{target.name}'s shared memory holds the sort of {most:,} experts, not of {experts:,}"
            )
        threads = doubling(slots, _HELPER_THREADS, min(_MOST_SORT_THREADS, target.limits["invocations"]))
        constants = self._sizes() | {"threads": threads, "tile_n": tile_n, "most_tiles": self._most_tiles}
        self._scratch["routes"] = self._most_tiles * (2 + tile_n) * _WORD_BYTES
        operations = _OPERATIONS_PER_BYTE * self._scratch["routes"]
        self._launches.append(Launch("sort", ("ids", "ids", "routes"), (1,), (), constants, operations))

    def _bound(self, first: str, second: str, output: str, routes: str = "ids") -> tuple[str, ...]:
        """Give a shader's five buffers. The first stands in for those that the case lacks."""
        return (
            first,
            second,
            output,
            routes if self.case.experts else first,
            "bias" if self.case.bias else first,
        )

    def _add_helper(
        self, module: str, constants: Constants, source: str, output: str, items: int, item_bytes: int
    ) -> None:
        """Add a pass that has one invocation for each item."""
        if output != "c":
            self._scratch[output] = items * item_bytes
        groups, operations = ceil_div(items, _HELPER_THREADS), _OPERATIONS_PER_BYTE * items * item_bytes
        # The sort and the packing of A and of B need not wait for one another.
        waits = output == "c" or not self._launches
        constants = self._sizes() | constants | {"threads": _HELPER_THREADS}
        self._launches.append(
            Launch(
                module,
                self._bound(source, source, output) if output == "c" else (source, source, output),
                (groups,),
                (),
                constants,
                operations,
                divisible=True,
                waits=waits,
            )
        )

    def _sizes(self) -> Constants:
        case = self.case
        return {name: getattr(case, name) for name in ("m", "k", "batch", "ldc", "alpha", "beta")} | {
            "n": case.b_columns,
            "c_type": TYPE_CODES[case.c],
            "split_k": self.plan.params["split_k"],
            "tile_n": 1,
            "reads_c": case.beta != 0,
            "has_bias": case.bias,
            "activation": ACTIVATION_CODES[case.activation],
            "experts": case.experts or 0,
            "a_shares": case.a_shares,
            "b_shares": case.b_shares,
        }
