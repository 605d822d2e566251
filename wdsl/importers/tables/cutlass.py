"""Reads the CSV of `cutlass_profiler`, from its `--output` file or the end of its console output."""

import math
import re

from wdsl.base.errors import InputError
from wdsl.importers.problem import DAMAGED, LeftOutError, Problem, Product, product
from wdsl.importers.source import TextSource
from wdsl.importers.tables import cells, rows
from wdsl.importers.tally import Options, Tally
from wdsl.importers.text import NumberedLines, plain

_SIGNATURE = re.compile(r"\boperation ?kind\b(?!:)")
_PROVIDERS = re.compile(r"\b(?:cutlass|cublas|cudnn|reference_\w+)\b")
_TYPES = {"e4m3": "f8_e4m3", "e5m2": "f8_e5m2", "tf32": "f32", "s32": "i32", "void": ""}
_TRANSPOSES = {"column": "n", "row": "t"}
_SOUND = ("passed", "not_verified")
"""A kernel with any other disposition failed, or did not run."""


def read(lines: NumberedLines, tally: Tally, _: Options) -> None:
    names: list[str] = []
    delimiter = ","
    fastest: dict[Problem, tuple[float, Product]] = {}
    for number, line in lines:
        line = line.lower()
        if _SIGNATURE.search(line):
            delimiter = next((each for each in rows.DELIMITERS if each in line), ",")
            names = [name.replace(" ", "") for name in rows.split(line, delimiter)]
        elif names and _PROVIDERS.search(line) and len(values := rows.split(line, delimiter)) > 2:
            try:
                if len(values) < len(names) or any(values[len(names) :]):
                    raise LeftOutError(DAMAGED)
                row = dict(zip(names, values, strict=False))
                found, seconds = _product(row, delimiter), _seconds(row)
            except LeftOutError as error:
                tally.leave_out(str(error), f"line {number}")
                continue
            except InputError as error:
                raise InputError(f"line {number}: {error}") from None
            tally.add_once(found)
            if seconds < fastest.get(found.problem, (math.inf,))[0]:
                fastest[found.problem] = seconds, found
    for seconds, found in fastest.values():
        tally.add_once(found, seconds)
    tally.remark("each time is that of the fastest kernel that did not fail")


def _seconds(row: dict[str, str]) -> float:
    """Returns infinity where the row has no time that counts."""
    if row.get("disposition") not in _SOUND or not row.get("runtime"):
        return math.inf
    return _real(row, "runtime", 0) * 1e-3 or math.inf


def _product(row: dict[str, str], delimiter: str) -> Product:
    def size(name: str, default: str = "") -> int:
        cell = row.get(name) or default
        try:
            return cells.whole_number(cell, delimiter)
        except InputError as error:
            raise InputError(f"{name} is `{plain(cell, 40)}`, {error}") from None

    if row.get("operationkind") != "gemm":
        raise LeftOutError(f"{plain(row.get('operationkind', ''), 30)}, which is no plain GEMM")
    (a, a_order), (b, b_order) = _tensor(row.get("a", "")), _tensor(row.get("b", ""))
    c, c_order = _tensor(row.get("d") or row.get("c", ""))
    if not (a and b):
        raise LeftOutError("it does not give the types of A and B")
    dropped = ["transposed output"] if c_order == "row" else []
    dropped += [] if {a_order, b_order} <= _TRANSPOSES.keys() else ["interleaved operands"]
    return product(
        size("m"),
        size("n"),
        size("k"),
        size("batch_count", "1"),
        dropped,
        a=a,
        b=b,
        c=c or None,
        layout=_TRANSPOSES.get(a_order, "t") + _TRANSPOSES.get(b_order, "n"),
        alpha=_real(row, "alpha", 1),
        beta=_real(row, "beta", 0),
        mul="tf32"
        if row["a"].startswith("tf32") or re.search("tensorop.*tf32", row.get("operation", ""))
        else None,
        acc=_tensor(row.get("accum", ""))[0] or None,
    )


def _tensor(cell: str) -> tuple[str, str]:
    """Splits `f16:column` into a type and an order."""
    kind, _, order = cell.partition(":")
    return _TYPES.get(kind, kind), order


def _real(row: dict[str, str], name: str, default: float) -> float:
    try:
        return cells.real_number(row[name]) if row.get(name) else default
    except InputError as error:
        raise InputError(f"{name} is `{plain(row[name], 40)}`, {error}") from None


SOURCE = TextSource(
    name="cutlass",
    title="a CUTLASS profiler's CSV",
    block="cutlass",
    read=read,
    recognizes=_SIGNATURE.search,
    advice="`cutlass_profiler --operation=gemm --output=NAME` writes them",
)
