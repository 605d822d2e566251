"""Turns oneDNN's row-major dst[M,N] = src[M,K] * wei[K,N] into wdsl's: m = N, n = M, and `a` is `wei`."""

import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from wdsl.importers.problem import DAMAGED, LeftOutError, Product, integer, product

SIZES = r"-?[0-9]{1,19}(?:x-?[0-9]{1,19}){1,11}"
_SET_AT_RUN_TIME = -(2**63)
_AXES = "abcdefghijkl"
_ATTRIBUTES = {
    "post-ops": "post-ops",
    "scales": "scales",
    "oscale": "scales",
    "zero-points": "zero points",
    "fpmath": "fpmath mode",
    "dropout": "dropout",
}


class Tensor(NamedTuple):
    type: str | None
    tag: str
    """The tag lists the axes from slowest to fastest, as in `ab`, or is a blocked format or `any`."""


def matmul(
    sizes: str, src: Tensor, wei: Tensor, dst: Tensor, dropped: Iterable[str], **stated: Any
) -> Product:
    """Makes the product of `sizes`, which is `MxK:KxN`, perhaps with batch extents and a part for `dst`."""
    parts = [[integer(size) for size in part.split("x")] for part in sizes.replace("*", "0").split(":")]
    if "*" in sizes or any(_SET_AT_RUN_TIME in part for part in parts):
        raise LeftOutError("its sizes are set at run time")
    if len(parts) < 2 or not 2 <= len(parts[0]) == len(parts[1]) <= len(_AXES):
        raise LeftOutError(DAMAGED)
    (*src_batch, n, k), (*wei_batch, wei_k, m), *_ = parts
    pairs = list(zip(src_batch, wei_batch, strict=True))
    if k != wei_k or any(one != other and 1 not in (one, other) for one, other in pairs):
        raise LeftOutError("the sizes of its operands do not agree")
    notes = [*dropped, *(["broadcast"] if src_batch != wei_batch else [])]
    axes = _AXES[: len(parts[0])]
    layout = _transpose(wei.tag, axes, "t", notes) + _transpose(src.tag, axes, "n", notes)
    if _transpose(dst.tag, axes, "n", notes) == "t":
        notes.append("transposed output")
    batch = math.prod(other if one == 1 else one for one, other in pairs)
    return product(m, n, k, batch, notes, a=wei.type, b=src.type, c=dst.type, layout=layout, **stated)


def attribute_notes(names: Iterable[str]) -> list[str]:
    """Returns a note for each of the attributes, such as `attr-post-ops`, that change what is computed."""
    keys = (name.removeprefix("attr-").replace("_", "-") for name in names)
    return [_ATTRIBUTES[key] for key in keys if key in _ATTRIBUTES]


def _transpose(tag: str, axes: str, if_packed: str, notes: list[str]) -> str:
    if tag == "abx":
        return "n"
    if not re.fullmatch(f"[{axes}]{{{len(axes)}}}", tag):
        return if_packed
    if set(tag[-2:]) != set(axes[-2:]):
        notes.append("interleaved batch")
    return "n" if tag.find(axes[-1]) > tag.find(axes[-2]) else "t"
