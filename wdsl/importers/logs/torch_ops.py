"""Turns a call of one of PyTorch's matrix operators into a product.

PyTorch computes out[M,N] = x[M,K] @ w[K,N] in row-major order. So `w` becomes `a`, with m = N and n = M.
"""

import math
from typing import NamedTuple

from wdsl.importers.problem import DAMAGED, SHARED_B, LeftOutError, Product, product, real

_PLAIN = ("mm", "bmm", "mv", "_int_mm", "_scaled_mm")
_ADDING = ("addmm", "baddbmm", "addmv", "_addmm_activation")
"""The first input of these is added to the product of the next two."""
OPERATORS = {f"aten::{name}{in_place}" for name in (*_PLAIN, *_ADDING) for in_place in ("", "_")}
_TYPES = {"signed char": "i8", "unsigned char": "u8", "int": "i32", "long int": "i64"}
_NUMBERED_TYPES = {"5": "f16", "6": "f32", "7": "f64", "15": "bf16", "23": "f8_e5m2", "24": "f8_e4m3"}
"""These are values of `c10::ScalarType`."""
_SCALED_BIAS, _SCALED_OUTPUT = 4, 6
"""These are places among the inputs of `_scaled_mm`."""


class Input(NamedTuple):
    type: str
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    """Older traces have none."""
    value: str
    """Only a scalar has a value."""


def product_of(operator: str, inputs: list[Input]) -> Product:
    name = operator.removeprefix("aten::").removesuffix("_")
    first = int(name in _ADDING)
    if len(inputs) < first + 2:
        raise LeftOutError(DAMAGED)
    x, w = inputs[first : first + 2]
    if name.endswith("mv"):
        x, w = _as_row(w), x._replace(sizes=x.sizes[::-1], strides=x.strides[::-1])
    if len(x.sizes) != len(w.sizes) or len(x.sizes) not in (2, 3) or x.sizes[-1] != w.sizes[-2]:
        raise LeftOutError(DAMAGED)
    (*batches, n, k), m = x.sizes, w.sizes[-1]
    batch, dropped = math.prod(batches), list[str]()
    (a_order, lda), (b_order, ldb) = _order(w, "t", dropped), _order(x, "n", dropped)
    if batch > 1 and x.strides[:1] == (0,):
        dropped.append(SHARED_B)
    stated: dict[str, object] = {"a": _type(w), "b": _type(x), "c": "i32" if name == "_int_mm" else _type(x)}
    stated |= {"layout": a_order + b_order, "lda": lda, "ldb": ldb}
    stated["a_batch"] = 1 if batches and w.strides[:1] == (0,) else None
    scalars = [each.value for each in inputs if each.type == "Scalar"]
    if name == "_scaled_mm":
        dropped.append("scales")
        stated["bias"] = len(inputs) > _SCALED_BIAS and bool(inputs[_SCALED_BIAS].sizes)
        output = inputs[_SCALED_OUTPUT].value if len(inputs) > _SCALED_OUTPUT else ""
    elif name == "_addmm_activation":
        stated["activation"], output = "gelu" if scalars[2:] == ["True"] else "relu", ""
    else:
        # The overloads that take `out_dtype` have it before beta and alpha.
        output = scalars.pop(0) if len(scalars) % 2 else ""
    stated["c"] = _NUMBERED_TYPES.get(output, stated["c"])
    if first:
        stated |= _addend(inputs[0], scalars, m, batch * n * m, dropped)
    return product(m, n, k, batch, dropped, **stated)


def _as_row(vector: Input) -> Input:
    return vector._replace(sizes=(1, *vector.sizes), strides=vector.strides and (0, *vector.strides))


def _type(tensor: Input) -> str:
    return _TYPES.get(tensor.type, tensor.type.removeprefix("c10::"))


def _order(matrix: Input, usual: str, dropped: list[str]) -> tuple[str, int | None]:
    """Returns the BLAS transpose and leading dimension. An axis of one element may have any stride."""
    if len(matrix.strides) != len(matrix.sizes):
        dropped.append("the layout, which is not in the trace")
        return usual, None
    (rows, columns), (row_stride, column_stride) = matrix.sizes[-2:], matrix.strides[-2:]
    orders: dict[str, int | None] = {}
    if (column_stride == 1 or columns == 1) and (row_stride >= columns or rows == 1):
        orders["n"] = row_stride if rows > 1 else None
    if (row_stride == 1 or rows == 1) and (column_stride >= rows or columns == 1):
        orders["t"] = column_stride if columns > 1 else None
    if not orders:
        dropped.append("strides")
        return usual, None
    order = usual if usual in orders else next(iter(orders))
    return order, orders[order]


def _addend(added: Input, scalars: list[str], m: int, outputs: int, dropped: list[str]) -> dict[str, object]:
    """A vector that is added to every token's output is a bias, and anything else is C."""
    if len(scalars) < 2 or not all(scalars[:2]):
        dropped.append("alpha and beta, which are not in the trace")
        scalars = ["1", "1"]
    beta, alpha = real(scalars[0]), real(scalars[1])
    if beta == 1 and added.sizes[-1:] == (m,) and math.prod(added.sizes) == m:
        return {"alpha": alpha, "bias": True}
    if beta and math.prod(added.sizes) != outputs:
        dropped.append("broadcast of c")
    return {"alpha": alpha, "beta": beta}
