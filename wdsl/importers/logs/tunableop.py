"""Reads the files of tuned and of untuned products that PyTorch's TunableOp writes."""

import re

from wdsl.importers.problem import DAMAGED, LeftOutError, Product, integer, product, real
from wdsl.importers.source import TextSource
from wdsl.importers.tables import rows
from wdsl.importers.tally import Options, Tally
from wdsl.importers.text import NumberedLines, plain

_SIGNATURE = re.compile(r"tunableop_[\w:<>]{1,80}\W{1,9}[ntc]{2}_[0-9]")
_ARCHITECTURE = re.compile(r"gcn_arch_name\W{1,9}(\w{1,20})")
_ROW = re.compile(
    r"(?P<operator>\b[a-z]{1,40})tunableop_(?P<types>[\w:<>]{1,80})_[ntc]{2}\b[\" ]{0,9}(?P<rest>.*)"
)
_SIZES = re.compile(
    r"(?P<layout>[ntc]{2})_(?P<m>\d+)_(?P<n>\d+)_(?P<k>\d+)(?:_b_(?P<batch>\d+))?"
    r"(?:_ld_(?P<lda>\d+)_(?P<ldb>\d+)_(?P<ldc>\d+))?(?:_rw_\d+)?(?:_bias_(?P<bias>\w+))?"
)
_TYPE = re.compile(r"float[48]_[a-z0-9]+(?:_x2)?|[^_]+")
_TYPES = {"tf32": "f32", "c10::complex<float>": "complex64", "c10::complex<double>": "complex128"}
_OPERATORS = ("gemm", "gemmandbias", "gemmstridedbatched", "scaledgemm")
_ACTIVATION = re.compile(r"activation: *(relu|gelu)")
"""Only the parameters that `PYTORCH_TUNABLEOP_BLAS_LOG=1` adds to a row name it."""


def read(lines: NumberedLines, tally: Tally, _: Options) -> None:
    def read_line(line: str) -> None:
        line = line.lower()
        if architecture := _ARCHITECTURE.search(line):
            tally.name_device(architecture[1])
        elif "tunableop_" in line:
            if not (row := _ROW.search(line)):
                if "gemm" in line:
                    raise LeftOutError(DAMAGED)
                return
            delimiter = row["rest"][:1] if row["rest"].startswith(rows.DELIMITERS) else " "
            sizes, _kernel, milliseconds, *_ = (
                *rows.split(row["rest"].lstrip(delimiter), delimiter),
                "",
                "",
                "",
            )
            found = _product(row["operator"], row["types"], sizes, _ACTIVATION.search(line))
            is_timed = milliseconds[:1].isdigit()
            tally.add_once(found, real(milliseconds.replace(",", ".")) * 1e-3 if is_timed else None)

    tally.read(lines, read_line)
    tally.remark("the file does not count calls, and does not give alpha and beta, so they are 1 and 0")


def _product(
    operator: str, spelled_types: str, spelled_sizes: str, activation: re.Match[str] | None
) -> Product:
    if operator not in _OPERATORS:
        raise LeftOutError(f"{plain(operator, 30)}, which is no GEMM that wdsl reads")
    types = [_TYPES.get(name, name) for name in _TYPE.findall(spelled_types)]
    sizes = _SIZES.fullmatch(spelled_sizes)
    if not sizes or len(types) not in (1, 3):
        raise LeftOutError(DAMAGED)
    a, b, c = types * 3 if len(types) == 1 else types
    return product(
        integer(sizes["m"]),
        integer(sizes["n"]),
        integer(sizes["k"]),
        integer(sizes["batch"] or "1"),
        ["scales"] if operator == "scaledgemm" else [],
        a=a,
        b=b,
        c=c,
        layout=sizes["layout"].replace("c", "t"),
        mul="tf32" if spelled_types == "tf32" else None,
        bias=operator == "gemmandbias" or sizes["bias"] not in (None, "none"),
        activation=activation and activation[1],
        **{name: integer(sizes[name]) for name in ("lda", "ldb", "ldc") if sizes[name]},
    )


SOURCE = TextSource(
    name="tunableop",
    title="a PyTorch TunableOp file",
    block="tunableop",
    read=read,
    recognizes=_SIGNATURE.search,
    mark="pt_version",
    advice="PyTorch adds them as it tunes, under PYTORCH_TUNABLEOP_ENABLED=1",
)
