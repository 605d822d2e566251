"""Cases for tests that do not go through the language."""

import pytest

from wdsl.formats import QUANTIZED
from wdsl.model import Backend, Matmul
from wdsl.model.data import Normal, Uniform
from wdsl.model.tensors import GUARD_BYTES

FULL_RANGE = {"i8": Uniform(-128, 127), "u8": Uniform(0, 255)}


def matmul(m, n, k, a="f32", *, backend="cpu", layout="tn", pad=0, **fields):
    """A case with the language's defaults; `pad` widens the leading dimensions."""
    b = fields.get("b", "f32" if a in QUANTIZED else a)
    defaults = {
        "b": b,
        "c": "f64" if a == "f64" else "i32" if a in FULL_RANGE else "f32",
        "lda": (k if layout[0] == "t" else m) + pad,
        "ldb": (n if layout[1] == "t" else k) + pad,
        "ldc": m + pad,
        "a_data": FULL_RANGE.get(a, Normal()),
        "b_data": FULL_RANGE.get(b, Normal()),
    }
    backend = Backend(backend) if isinstance(backend, str) else backend
    return Matmul(m=m, n=n, k=k, a=a, layout=layout, backend=backend, **defaults | fields)


def without_guards(storage):
    guard = GUARD_BYTES // storage.itemsize
    return storage[guard:-guard]


def thinned(values, step):
    """Parameters of which every `step`th runs by default. The others are heavy."""
    return [
        pytest.param(
            *(value if isinstance(value, tuple) else [value]), marks=[pytest.mark.heavy] * bool(place % step)
        )
        for place, value in enumerate(values)
    ]
