"""Reads a table's column names and cells, as people and spreadsheets spell them."""

import re
from decimal import Decimal

from wdsl.base.errors import InputError

_ROLES = {
    "m": "m sizem dimm msize mdim",
    "n": "n sizen dimn nsize ndim",
    "k": "k sizek dimk ksize kdim",
    "batch": "batch batches batchcount batchsize bs",
    "calls": "calls count counts callcount ncalls numcalls occurrences",
    "transa": "transa transposea atrans atranspose ta at opa",
    "transb": "transb transposeb btrans btranspose tb bt opb",
    "name": "name label layer",
    "activation": "activation act",
    "a_batch": "abatch",
    "experts": "experts numexperts nexperts nexpert nmats",
    "used": "used nused expertsused topk",
    "b_per": "bper",
    "device": "device devicename gpu gpuname",
    "architecture": "gfx arch",
    "compute_units": "cunum numcu cus",
    **{name: name for name in ("a", "b", "c", "layout", "lda", "ldb", "ldc", "alpha", "beta", "bias", "acc")},
}
_TYPE_ROLES = {
    "type": " data in input ab elem element",
    "a": "a lhs",
    "b": "b rhs",
    "c": "c",
    "output": "d out output dst",
    "weights": "w wei weight weights",
    "activations": "x src act activation activations",
    "acc": "acc accum accumulator compute",
}
"""These go by what is left of a name without `type`, `dtype` or `precision`."""
_BY_NAME = {name: role for role, names in _ROLES.items() for name in names.split()}
_BY_OPERAND = {name: role for role, names in _TYPE_ROLES.items() for name in names.split(" ")}
_TYPE_WORD = re.compile(r"datatype|dtype|precision|type")
_UNIT = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_SHAPE_NAME = re.compile(r"(?:shape|sizes?|dims|problem(?:size|shape)?)?(b?)x?([mnk])x?([mnk])x?([mnk])")

_GROUPED = re.compile(r"[1-9][0-9]{0,2}([,. '_])(?:[0-9]{2,3}\1)*[0-9]{3}(?:(?!\1)[.,]0+)?")
_DECIMAL = re.compile(r"\+?[0-9]+(?:[.,][0-9]*)?(?:e[-+]?[0-9]{1,2})?")
_TRANSPOSES = {
    **dict.fromkeys(("n", "0", "false", "no", "notrans", "0.0"), "n"),
    **dict.fromkeys(("t", "c", "1", "true", "yes", "y", "trans", "1.0"), "t"),
}


def role(name: str) -> str | None:
    """Says what a column of this name holds, or returns None for a column that is not read."""
    word = re.sub(r"[\W_]", "", _UNIT.sub("", name[:80].lower()))
    if word in _BY_NAME or not _TYPE_WORD.search(word):
        return _BY_NAME.get(word)
    operand = "d" if word == "dtype" and name.lower().startswith("d_") else _TYPE_WORD.sub("", word)
    is_general = "dtype" in word and not re.search("bias|scale", word)
    return _BY_OPERAND.get(operand, "type" if is_general else None)


def shape_order(name: str) -> tuple[str, ...]:
    """Returns the sizes that a column such as `M x K x N` holds. `shape` is wdsl's own, m x n x k."""
    word = re.sub(r"[\W_]", "", name[:80].lower())
    order = _SHAPE_NAME.fullmatch("mnk" if word == "shape" else word)
    if not order or len(set(order.groups()[1:])) < 3:
        return ()
    return ("batch", *order.groups()[1:]) if order[1] else order.groups()[1:]


def shape(cell: str) -> list[str]:
    """Splits `8x4x2` or `(8, 4, 2)`."""
    sizes = cell.lower().strip("()[]")
    return [size.strip() for size in re.split(r"[x*]" if re.search(r"[x*]", sizes) else ",", sizes)]


def activation(cell: str) -> str:
    spellings = {"swish": "silu", "gelu_tanh": "gelu"} | dict.fromkeys(
        ("0", "no", "false", "identity"), "none"
    )
    return spellings.get(cell.lower(), cell)


def whole_number(cell: str, delimiter: str) -> int:
    """Reads a size. The delimiter tells a spreadsheet's locale: beside semicolons, a point groups digits."""
    if len(cell) > 40:
        raise InputError("which is too long for a size")
    if cell.isascii() and cell.isdigit():
        if delimiter in ", " and len(cell) == 3 and cell[0] == "0":
            raise InputError("which looks like part of a number that a thousands separator has split")
        return int(cell)
    if grouped := _GROUPED.fullmatch(cell):
        mark = grouped[1]
        if len(cell.split(mark)) == 2 and mark == ("," if delimiter == ";" else ".") and cell[-4] == mark:
            raise InputError(
                "which may be a decimal or have a thousands separator; write it with digits only"
            )
        return int(re.split(r"[.,]", cell.replace(mark, ""))[0])
    if _DECIMAL.fullmatch(cell.lower()):
        number = Decimal(cell.replace(",", "."))
        if int(number.as_tuple().exponent) > 0:
            raise InputError("which a spreadsheet may have rounded; write it with all its digits")
        if number == int(number):
            return int(number)
    raise InputError("which is not a whole number of 0 or more")


def real_number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        raise InputError("which is not a number") from None


def transpose(cell: str) -> str:
    if cell.lower() not in _TRANSPOSES:
        raise InputError("which is not N or T")
    return _TRANSPOSES[cell.lower()]


def layout(cell: str) -> str:
    if not re.fullmatch("[nt]{2}", cell.lower()):
        raise InputError("which is not NN, NT, TN or TT")
    return cell.lower()
