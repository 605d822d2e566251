"""Reads the line that cuBLASLt logs for each product under `CUBLASLT_LOG_LEVEL=2` or above."""

import re
from functools import lru_cache
from typing import NamedTuple

from wdsl.importers.problem import DAMAGED, SHARED_B, LeftOutError, Product, integer, product, real
from wdsl.importers.source import TextSource
from wdsl.importers.tally import Options, Tally
from wdsl.importers.text import NumberedLines, plain

_CALL = re.compile(r"\[trace\]\[cublaslt[a-z]{0,9}matmul\]")
"""A call through cuBLAS has its types in its name, as in `cublasLtTSTMatmul`. `Api` lines repeat a call."""
_DESCRIPTOR = re.compile(r"\b([abcd]|compute)desc=\[([^\[\]]{0,2000})\]")
_SETTING = re.compile(r"(\w{1,40})=(\S{0,40})")
_ADDRESS = re.compile(r"=0x[0-9a-f]*[1-9a-f][0-9a-f]*")
_FACTOR = re.compile(r"\s(alpha|beta)=(\S{1,40})")
_TYPES = {
    **{"r_64f": "f64", "r_32f": "f32", "r_16f": "f16", "r_16bf": "bf16"},
    **{"r_8f_e4m3": "f8_e4m3", "r_8f_e5m2": "f8_e5m2", "r_8i": "i8", "r_8u": "u8", "r_32i": "i32"},
    "c_64f": "complex128",
}
_COMPUTE_TYPES = {
    **{name: (None, kind) for name, kind in {"16f": "f16", "32f": "f32", "64f": "f64", "32i": "i32"}.items()},
    **{
        f"32f_fast_{name}": (kind, "f32")
        for name, kind in {"16f": "f16", "16bf": "bf16", "tf32": "tf32"}.items()
    },
}
"""Each gives `mul` and `acc`."""
_KNOWN_SETTINGS = {"type", "rows", "cols", "ld", "order", "batchcount", "stridedbatchoffset"}
_EPILOGUE = re.compile(r"default|bias|(relu|gelu)(_aux)?(?:_bias)?")


class _Matrix(NamedTuple):
    """A matrix as the product uses it, after any transpose."""

    type: str
    rows: int
    columns: int
    transpose: str
    leading: int
    batch: int
    is_shared: bool


def read(lines: NumberedLines, tally: Tally, _: Options) -> None:
    def read_line(line: str) -> None:
        line = line.lower()
        if call := _CALL.search(line):
            tally.add(_product(_ADDRESS.sub("=set", line[call.end() :])))

    tally.read(lines, read_line)
    tally.remark("the log has no times, and an alpha or beta that it does not give is 1 or 0")


@lru_cache(maxsize=1024)
def _product(call: str) -> Product:
    described = {name: dict(_SETTING.findall(settings)) for name, settings in _DESCRIPTOR.findall(call)}
    if not described.keys() >= {"a", "b", "d", "compute"}:
        raise LeftOutError(DAMAGED)
    compute, dropped = described["compute"], list[str]()
    a, b, d = (_matrix(described[name], compute.get(f"trans{name}", "op_n"), dropped) for name in "abd")
    if (a.rows, a.columns, b.columns) != (d.rows, b.rows, d.columns):
        raise LeftOutError("the sizes of its operands do not agree")
    dropped += [SHARED_B] if d.batch > 1 and b.is_shared else []
    dropped += ["transposed output"] if d.transpose == "t" else []
    dropped += ["scales"] if any(compute.get(f"{name}scalepointer") == "set" for name in "abcd") else []
    compute_type = compute.get("computetype", "").removeprefix("compute_").removesuffix("_pedantic")
    mul, acc = _COMPUTE_TYPES.get(compute_type, (None, compute_type or None))
    return product(
        d.rows,
        d.columns,
        a.columns,
        d.batch,
        dropped=dropped,
        a=a.type,
        b=b.type,
        c=d.type,
        layout=a.transpose + b.transpose,
        lda=a.leading,
        ldb=b.leading,
        ldc=d.leading if d.transpose == "n" else None,
        mul=mul,
        acc=acc,
        a_batch=1 if a.is_shared else None,
        **{name: real(value) for name, value in _FACTOR.findall(call) if value != "?"},
        **_epilogue(compute.get("epilogue", "default").removeprefix("epilogue_"), dropped),
    )


def _matrix(settings: dict[str, str], operation: str, dropped: list[str]) -> _Matrix:
    rows, columns, leading = (integer(settings.get(name)) for name in ("rows", "cols", "ld"))
    order, is_transposed = settings.get("order", "col").removeprefix("order_"), operation != "op_n"
    dropped += [] if order in ("col", "row") else ["tiled operands"]
    dropped += [plain(name, 30) for name in settings if name not in _KNOWN_SETTINGS]
    batch = integer(settings.get("batchcount", "1"))
    return _Matrix(
        _TYPES.get(settings.get("type", ""), settings.get("type", "")),
        columns if is_transposed else rows,
        rows if is_transposed else columns,
        "t" if is_transposed != (order == "row") else "n",
        leading,
        batch,
        # The log leaves out a setting that has its default, and the default stride is 0.
        batch == 1 or (settings.get("stridedbatchoffset", "0") == "0" and "batchmode" not in settings),
    )


def _epilogue(name: str, dropped: list[str]) -> dict[str, object]:
    if not (known := _EPILOGUE.fullmatch(name)):
        dropped.append(f"epilogue {plain(name, 30).upper()}")
        return {}
    dropped += ["a second output"] if known[2] else []
    return {"bias": name.endswith("bias"), "activation": known[1]}


SOURCE = TextSource(
    name="cublaslt",
    title="a cuBLASLt log",
    block="cublaslt",
    read=read,
    recognizes=_CALL.search,
    mark="[cublaslt]",
    advice="log with CUBLASLT_LOG_LEVEL=2, since only `Trace` lines count",
)
