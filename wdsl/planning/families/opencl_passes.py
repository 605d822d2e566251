"""The kernels that run, and are timed, before and after a bundled OpenCL or CUDA product."""

from msgspec.structs import replace

from wdsl.base.errors import UnavailableError
from wdsl.base.sizes import ceil_div, round_up
from wdsl.formats import PLAIN_TYPES
from wdsl.formats.repacking.codes import code_line_bytes
from wdsl.formats.repacking.packing import UNIT_VALUES
from wdsl.model import Constants, Launch, Matmul, Plan, Target
from wdsl.planning.families import routed
from wdsl.planning.families.family import doubling

_PASS_ITEMS = 128
_PACK_TILE = 64
_REDUCED_SUMS = 4
_QUANTIZED_UNIT_BYTES = 48
_TENSOR_STEP_VALUES = 128
_CONVERTED_ITEM_VALUES = 16
_MOST_COLUMN_ITEMS = 512
_SORT_ITEMS = {"gpu": 512, "software": 32}
_MOST_SORT_GROUPS = 16
_SORT_BYTES_AN_EXPERT = 9
_MAP_BYTES = 128


class Passes:
    """Gathers the launches of a call. A pass stands between a tensor and the product's buffer for it."""

    def __init__(self, case: Matmul, plan: Plan, target: Target, starts_early: bool = False) -> None:
        """With `starts_early`, CUDA starts each launch while the one before it runs.

        Its groups then crowd onto whichever units come free first, unless a unit fits only its even share.
        """
        self._case, self._plan = case, plan
        self._launches: list[Launch] = []
        self._scratch: dict[str, int] = {}
        self._shared_bytes = 0
        self._arguments = {name: name for name in "abc"}
        self.constants: Constants = {"PASS_ITEMS": _PASS_ITEMS, "PACK_TILE": _PACK_TILE, "INT_DOT": False}
        self.constants["STARTS_EARLY"] = starts_early
        self.columns = case.n
        """The tiles cover so many columns. A routed product has enough for any routing."""
        if plan.loads:
            self._route(target)

    def quantize_b(self) -> None:
        units = self._case.batch * self._case.b_columns * self._case.k // UNIT_VALUES
        self._add("quantize", "b", units, units * _QUANTIZED_UNIT_BYTES)

    def lay_out_for_tensor_cores(self, copies_boxes: bool = False) -> None:
        """Hopper's copy engine takes whole boxes of a plain B, so it cannot look columns up."""
        case = self._case
        gathers_b = copies_boxes and bool(case.experts)
        if not case.format:
            self.pack(gathers_b)
        elif self._plan.activation_block:
            self._quantize_columns(gathers_b)
        elif copies_boxes and self._can_take_b_as_it_is():
            self.constants |= {"B_AS_IT_IS": True, "B_ROW_BYTES": 2 * case.ldb}
        else:
            self._convert()

    def pack(self, gathers_b: bool = False) -> None:
        """Copy each plain input that is not already in aligned lines along k, of the multiplier's type."""
        case, plan = self._case, self._plan
        # The tensor cores' copies can stop within a word; the integer dot product's cannot.
        whole_words = plan.matrix_unit or case.k % 16 == 0
        for name, lines, k_major in (
            ("a", case.m, case.layout[0] == "t"),
            ("b", self.columns if gathers_b else case.b_columns, case.layout[1] == "n"),
        ):
            tensor = case.tensors[name]
            wanted = "f32" if plan.mul == "tf32" else plan.mul
            wanted = tensor.type if PLAIN_TYPES[wanted].bytes == 1 else wanted
            row_bytes = tensor.leading * tensor.element_bytes
            packed = not (tensor.type == wanted and k_major and whole_words and row_bytes % 16 == 0)
            packed |= gathers_b and name == "b"
            if packed:
                row_bytes = round_up(case.k, _PACK_TILE) * PLAIN_TYPES[wanted].bytes
                tiles = tensor.batch * ceil_div(lines, _PACK_TILE) * ceil_div(case.k, _PACK_TILE)
                self._add(f"pack_{name.upper()}", name, tiles * _PASS_ITEMS, tensor.batch * lines * row_bytes)
            self.constants |= {f"{name.upper()}_PACKED": packed, f"{name.upper()}_ROW_BYTES": row_bytes}
        self.constants["GATHERS_B"] = gathers_b

    def share(self, size_bytes: int, reserved_bytes: int = 0) -> None:
        """Give the product this much shared memory. CUDA does not compile a kernel that declares more.

        Its launch may reserve more, so that fewer groups fit on a unit.
        """
        self.constants["SHARED_BYTES"], self._shared_bytes = size_bytes, max(size_bytes, reserved_bytes)

    def add_maps(self, count: int) -> None:
        """The product takes so many tensor maps after the tensors, for Hopper's copy engine."""
        self._add_argument("maps", count * _MAP_BYTES)

    def add_handover(self, size_bytes: int) -> None:
        """The product takes a buffer after the maps, in which its groups hand sums to each other."""
        self._add_argument("handed sums", size_bytes)

    def around_product(self, items: int, groups: int | None = None) -> Plan:
        """Add the product, by default a work-group for each tile and share of k, and any reduction."""
        case, plan, splits = self._case, self._plan, self._plan.params["split_k"]
        tiles = (
            case.batch
            * ceil_div(case.m, plan.params["tile_m"])
            * ceil_div(self.columns, plan.params["tile_n"])
        )
        grid, reduction = (groups or tiles * splits,), []
        if splits > 1:
            sums = case.batch * case.m * case.c_columns
            self._arguments["c"] = "partial sums"
            self._scratch["partial sums"] = splits * sums * PLAIN_TYPES[plan.acc].bytes
            self.constants["REDUCED_SUMS"] = _REDUCED_SUMS
            reduction = [self._pass("reduce", "partial sums", "c", ceil_div(sums, _REDUCED_SUMS))]
        arguments, constants = (*self._arguments.values(), *self._tables()), self.constants | {"ITEMS": items}
        product = Launch("matmul", arguments, grid, (items,), constants, shared_bytes=self._shared_bytes)
        launches = (*self._making_maps(), *self._launches, product, *reduction)
        return replace(plan, groups=grid, group_size=(items,), launches=launches, scratch=self._scratch)

    def _add_argument(self, name: str, size_bytes: int) -> None:
        """The product gets c in place of an empty buffer, which it will not read."""
        self._arguments[name] = name if size_bytes else "c"
        if size_bytes:
            self._scratch[name] = size_bytes

    def _making_maps(self) -> list[Launch]:
        if not (size_bytes := self._scratch.get("maps")):
            return []
        arguments = ("maps", *(buffer for name, buffer in self._arguments.items() if name != "maps"))
        return [Launch("make_maps", arguments, (1,), (32,), shared_bytes=size_bytes, setup=True)]

    def _can_take_b_as_it_is(self) -> bool:
        """The weights' codes are then reordered in its place, which a codebook's entries cannot be."""
        case = self._case
        assert case.format
        is_aligned = case.layout[1] == "n" and case.ldb % 8 == case.k % _TENSOR_STEP_VALUES == 0
        return case.b == "f16" and is_aligned and not (case.experts or case.format.coding.codebook)

    def _convert(self) -> None:
        """Round b to f16. This launch takes over any sort, which its first work-groups do."""
        case = self._case
        length = round_up(case.k, _TENSOR_STEP_VALUES)
        values = case.batch * case.b_columns * length
        items, group = values // _CONVERTED_ITEM_VALUES, _PASS_ITEMS
        if self._launches:
            sort = self._launches.pop()
            items, group = items + sort.groups[0] * sort.group_size[0], sort.group_size[0]
        self._add("convert", "b", items, 2 * values, group)
        self.constants["B_ROW_BYTES"] = 2 * length

    def _quantize_columns(self, gathers_b: bool) -> None:
        """An fp8 format's codes are multiplied as they are, by a b in e4m3 with a scale for each column."""
        case = self._case
        assert case.format and case.format.scales
        columns = case.batch * (self.columns if gathers_b else case.b_columns)
        items = doubling(ceil_div(case.k, _CONVERTED_ITEM_VALUES), _PASS_ITEMS, _MOST_COLUMN_ITEMS)
        line_bytes = code_line_bytes(case.k)
        self._add("quantize", "b", columns * items, columns * (line_bytes + 4), items)
        self.constants |= {
            "A_ROW_BYTES": line_bytes,
            "B_ROW_BYTES": line_bytes,
            "GATHERS_B": gathers_b,
            "QUANTIZE_ITEMS": items,
            "SCALE_ROWS": case.format.scales.rows or case.m,
            "SCALE_STEPS": case.tensors["scales"].columns,
        }

    def _add(self, kernel: str, tensor: str, items: int, size_bytes: int, group: int = _PASS_ITEMS) -> None:
        self._arguments[tensor] = buffer = f"packed {tensor}"
        self._scratch[buffer] = size_bytes
        self._launches.append(self._pass(kernel, tensor, buffer, items, group))

    def _pass(self, kernel: str, source: str, output: str, items: int, group: int = _PASS_ITEMS) -> Launch:
        return Launch(kernel, (source, output, *self._tables()), (ceil_div(items, group),), (group,))

    def _tables(self) -> tuple[str, ...]:
        """Every kernel ends with these arguments, and gets c for one that it will not read."""
        present = {*self._case.tensors, *self._scratch}
        return tuple(name if name in present else "c" for name in ("ids", "route", "bias"))

    def _route(self, target: Target) -> None:
        case, loads, tile_n = self._case, self._plan.loads, self._plan.params["tile_n"]
        tiles = routed.most_tiles(case, loads, tile_n)
        self.columns = self.constants["N"] = tiles * tile_n
        if not routed.needs_sort(loads):
            return
        if len(loads) > (most := target.limits["shared_bytes"] // _SORT_BYTES_AN_EXPERT):
            raise UnavailableError(f"{target.name} can sort the slots of {most:,} experts at most")
        items = min(_SORT_ITEMS[target.type], target.limits["invocations"])
        groups = min(ceil_div(case.c_columns, items), _MOST_SORT_GROUPS)
        self.constants |= {"SORTED": True, "SORT_ITEMS": items, "SORT_GROUPS": groups}
        self._scratch["route"] = 4 * (tiles + self.columns)
        self._launches.append(Launch("sort_slots", ("ids", "route"), (groups,), (items,)))
