"""Reads the line that oneMKL prints for each call under `MKL_VERBOSE=1`."""

import re
from functools import lru_cache

from wdsl.importers.problem import DAMAGED, SECONDS, SHARED_B, LeftOutError, Product, integer, product, real
from wdsl.importers.source import TextSource
from wdsl.importers.tally import Options, Tally
from wdsl.importers.text import NumberedLines, plain

_CALL = re.compile(
    r"mkl_verbose\s{1,20}([\w:\[\]]{1,80})\((?:([^()]{0,600})\)(?:\s{0,20}([-+.0-9e]{1,30})\s{0,20}([num]?s))?)?"
)
_GEMM = re.compile(r"(?:([sdhcz])gemm(?:3m)?|gemm_([a-z0-9]+))(_batch|_batch_strided)?(?:_64)?")
_TYPE = re.compile(r"bf16|e[45]m[23]|[fsu][0-9]+")
_PRECISIONS = {"h": "f16", "s": "f32", "d": "f64", "c": "f32", "z": "f64"}
_ADDRESS = re.compile(r",(?:0x[0-9a-f]+|[0-9a-f]{16})\b")
_ARGUMENTS = {
    None: ("m", "n", "k", "lda", "ldb", "ldc"),
    "_batch": ("m", "n", "k", "lda", "ldb", "ldc", "groups", "batch"),
    "_batch_strided": ("m", "n", "k", "lda", "stride_a", "ldb", "stride_b", "ldc", "stride_c", "batch"),
}
"""These are each variant's numeric arguments. The others are letters and addresses."""


def read(lines: NumberedLines, tally: Tally, _: Options) -> None:
    def read_line(line: str) -> None:
        if call := _CALL.search(line.lower().replace("(nil)", "0x0")):
            routine, arguments, time, unit = call.groups()
            found = _product(routine, _ADDRESS.sub("", (arguments or "").replace(" ", "")))
            tally.add(found, 1, real(time) * SECONDS[unit] if time else None)

    tally.read(lines, read_line)
    tally.remark("the log does not give alpha and beta, so they are 1 and 0")


@lru_cache(maxsize=1024)
def _product(routine: str, arguments: str) -> Product:
    gemm = _GEMM.fullmatch(routine)
    if not gemm:
        raise LeftOutError(f"{plain(routine).upper()}, which is no GEMM that wdsl reads")
    precision, spelled, variant = gemm.groups()
    types = [_PRECISIONS[precision]] * 3 if precision else _TYPE.findall(spelled)
    letters = [item for item in arguments.split(",") if item.isalpha()]
    numbers = [integer(item) for item in arguments.split(",") if not item.isalpha()]
    if len(types) != 3 or len(numbers) != len(_ARGUMENTS[variant]) or len(letters) < 2:
        raise LeftOutError(DAMAGED)
    sizes = dict(zip(_ARGUMENTS[variant], numbers, strict=True))
    if sizes.get("groups", 1) != 1:
        raise LeftOutError("a batch of several groups, whose sizes are not all in the log")
    dropped = ["complex numbers"] if precision in ("c", "z") else []
    dropped += [SHARED_B] if sizes.get("stride_b") == 0 and sizes["batch"] > 1 else []
    dropped += ["offsets, if any"] if len(letters) > 2 else []
    a, b, c = types
    layout = "".join(letters[:2]).replace("c", "t")
    a_batch = 1 if sizes.get("stride_a") == 0 else None
    return product(dropped=dropped, a=a, b=b, c=c, layout=layout, a_batch=a_batch, **sizes)


SOURCE = TextSource(
    name="mkl",
    title="an MKL_VERBOSE log",
    block="mkl",
    read=read,
    recognizes=re.compile(r"mkl_verbose[ \t]{1,20}[sdhcz]?gemm\w{0,40}\(").search,
    mark="mkl_verbose",
    advice="only calls of GEMM count",
)
