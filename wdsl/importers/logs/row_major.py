"""Turns oneDNN's row-major dst[M,N] = src[M,K] * wei[K,N] into wdsl's: m = N, n = M, and `a` is `wei`."""

import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from wdsl.importers.problem import DAMAGED, SHARED_B, LeftOutError, Product, integer, product, real
from wdsl.model.routing import Counts

SIZES = r"-?[0-9]{1,19}(?:x-?[0-9]{1,19}){1,11}"
LAST_AXIS = -1
"""This stands for the mask of a bias that has a value for each of N."""
_SET_AT_RUN_TIME = -(2**63)
_AXES = "abcdefghijkl"
_ATTRIBUTES = {
    "scales": "scales",
    "oscale": "scales",
    "zero-points": "zero points",
    "fpmath": "fpmath mode",
    "dropout": "dropout",
}
_ACTIVATIONS = {"relu": "relu", "gelu_tanh": "gelu", "gelu_erf": "gelu", "swish:1": "silu"}
_IDLE_PARAMETERS = re.compile(r"(?<=[0-9])\.0*$|(?:(?<=:1)|(?<=[a-z]))(?::0(?:\.0*)?)+$")


class Tensor(NamedTuple):
    type: str | None
    tag: str
    """The tag lists the axes from slowest to fastest, as in `ab`, or is a blocked format or `any`."""


class Extras(NamedTuple):
    """These are the parts of a matmul beside its three tensors, in oneDNN's spelling."""

    bias_mask: int | None = None
    """A bit is set for each axis of `dst` that the bias spans. None means that there is no bias."""
    post_ops: str = ""
    groups: tuple[int, ...] = ()
    """In a grouped matmul, so many rows of `src` go to each matrix of `wei`."""


def matmul(
    sizes: str, src: Tensor, wei: Tensor, dst: Tensor, extras: Extras, dropped: Iterable[str], **stated: Any
) -> Product:
    """Makes the product of `sizes`, which is `MxK:KxN`, perhaps with batch extents and a part for `dst`."""
    parts = [[integer(size) for size in part.split("x")] for part in sizes.replace("*", "0").split(":")]
    if "*" in sizes or any(_SET_AT_RUN_TIME in part for part in parts):
        raise LeftOutError("its sizes are set at run time")
    notes = list(dropped)
    if [len(part) for part in parts[:2]] == [2, 3]:
        stated |= _experts(extras.groups, parts[0][0], parts[1].pop(0), notes)
        wei = wei._replace(tag={"abc": "ab", "acb": "ba"}.get(wei.tag, wei.tag))
    elif extras.groups:
        raise LeftOutError("a grouped matmul that is not of the form MxK:GxKxN")
    if len(parts) < 2 or not 2 <= len(parts[0]) == len(parts[1]) <= len(_AXES):
        raise LeftOutError(DAMAGED)
    (*src_batch, n, k), (*wei_batch, wei_k, m), *_ = parts
    pairs = list(zip(src_batch, wei_batch, strict=True))
    if k != wei_k or any(one != other and 1 not in (one, other) for one, other in pairs):
        raise LeftOutError("the sizes of its operands do not agree")
    axes = _AXES[: len(parts[0])]
    layout = _transpose(wei.tag, axes, "t", notes) + _transpose(src.tag, axes, "n", notes)
    if _transpose(dst.tag, axes, "n", notes) == "t":
        notes.append("transposed output")
    batch = math.prod(other if one == 1 else one for one, other in pairs)
    if math.prod(src_batch) != batch:
        notes.append(SHARED_B)
    if extras.bias_mask not in (None, LAST_AXIS, 1 << (len(axes) - 1)):
        notes.append("the shape of the bias")
    stated |= {"a_batch": math.prod(wei_batch), "bias": extras.bias_mask is not None}
    stated |= _post_ops(extras.post_ops, notes)
    return product(m, n, k, batch, notes, a=wei.type, b=src.type, c=dst.type, layout=layout, **stated)


def attribute_notes(names: Iterable[str]) -> list[str]:
    """Returns a note for each of the attributes, such as `attr-scales`, that wdsl has no field for."""
    keys = (name.removeprefix("attr-").replace("_", "-") for name in names)
    return [_ATTRIBUTES[key] for key in keys if key in _ATTRIBUTES]


def _experts(groups: tuple[int, ...], tokens: int, matrices: int, notes: list[str]) -> dict[str, Any]:
    if not groups:
        raise LeftOutError("a grouped matmul, with no sizes for its groups")
    if len(groups) != matrices or sum(groups) != tokens or min(groups) < 0:
        raise LeftOutError("a grouped matmul whose groups do not agree with its sizes")
    notes.append("that the tokens come sorted by expert")
    return {"experts": matrices, "used": 1, "routing": Counts(groups)}


def _post_ops(chain: str, notes: list[str]) -> dict[str, Any]:
    """Returns the fields for the start of a chain, as far as it is a sum and then an activation."""
    steps = [step.removeprefix("eltwise_") for step in re.split(r"[+;]", chain.strip("'")) if step]
    fields: dict[str, Any] = {}
    if steps and (added := re.fullmatch(r"sum(?::([^:]+))?", steps[0])):
        fields["beta"] = real(added[1] or "1")
        del steps[0]
    if steps and (name := _IDLE_PARAMETERS.sub("", steps[0])) in _ACTIVATIONS:
        fields["activation"] = _ACTIVATIONS[name]
        notes += ["the erf form of gelu"] if name == "gelu_erf" else []
        del steps[0]
    notes += ["post-ops"] if steps else []
    return fields


def _transpose(tag: str, axes: str, if_packed: str, notes: list[str]) -> str:
    if tag == "abx":
        return "n"
    if not re.fullmatch(f"[{axes}]{{{len(axes)}}}", tag):
        return if_packed
    if set(tag[-2:]) != set(axes[-2:]):
        notes.append("interleaved batch")
    return "n" if tag.find(axes[-1]) > tag.find(axes[-2]) else "t"
