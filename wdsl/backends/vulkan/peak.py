"""A Vulkan device's ceilings, from `kernels/vulkan/peak.comp`."""

from collections.abc import Iterator
from contextlib import closing
from math import prod
from typing import NamedTuple

import numpy as np

from wdsl.backends import ceilings
from wdsl.devices.vulkan.device import Scope
from wdsl.devices.vulkan.memory import Memory, Span
from wdsl.devices.vulkan.pipeline import Dispatch, Pipeline
from wdsl.devices.vulkan.spirv import bundled_module
from wdsl.devices.vulkan.timing import Timer
from wdsl.model.target import Target

_THREADS = 128
_READS = 8
"""Of 16 bytes, by each invocation."""
_OPERAND_BYTES = 1 << 16
_NOISE_BYTES = 1 << 20
"""So many cross the bus, and the device repeats them."""
_COOP_FEATURES = {
    ("f16", "f32"): {"fp16"},
    ("f16", "f16"): {"fp16"},
    ("bf16", "f32"): {"coopmat_bf16"},
    ("i8", "i32"): {"int8"},
}


class _Unit(NamedTuple):
    type: str
    variant: str
    multiplies: float
    """Of one step of one chain, for each invocation."""
    chains: int
    constants: dict[str, int] | None = None


def peak(target: Target) -> dict[str, float]:
    """Bytes a second under "bandwidth", and operations a second under each type of multiply."""
    with closing(Scope(target)) as scope:
        return ceilings.by_type(_rates(scope))


def _rates(scope: Scope) -> Iterator[tuple[str, float]]:
    """Everything is prepared before anything is timed, since a GPU that waits lowers its clocks."""
    target, memory = scope.target, Memory(scope)
    operands, sink = memory.allocate("the operands", _OPERAND_BYTES), memory.allocate("the sink", 4)
    memory.write([operands], np.zeros(_OPERAND_BYTES, np.uint8))
    groups, steps = ceilings.grid(target)
    timed: list[ceilings.Timed] = []
    for unit in _units(target):
        constants = {"threads": _THREADS, "steps": steps, "chains": unit.chains} | (unit.constants or {})
        timer = _timer(scope, unit.variant, constants, [operands], sink, groups)
        timed.append((unit.type, timer.run, 2 * unit.multiplies * unit.chains * steps * _THREADS * groups))

    group_bytes, total_bytes = 16 * _READS * _THREADS, ceilings.read_bytes(target)
    size = min(total_bytes, target.limits["buffer_bytes"], target.limits["groups"] * group_bytes)
    size -= size % _NOISE_BYTES
    spans = memory.allocate_copies("the data", size, total_bytes // size)
    places = [span.after(start) for span in spans for start in range(0, size, _NOISE_BYTES)]
    memory.write(places, ceilings.noise(_NOISE_BYTES))
    timer = _timer(scope, "read", {"threads": _THREADS, "steps": _READS}, spans, sink, size // group_bytes)
    timed.append(("bandwidth", timer.run, len(spans) * size))
    return ceilings.best_rates(timed)


def _units(target: Target) -> Iterator[_Unit]:
    yield _Unit("f32", "f32", 2, 6)
    if "fp64" in target.features:
        yield _Unit("f64", "f64", 2, 4)
    if "fp16" in target.features:
        yield _Unit("f16", "f16", 2, 12)
    if "int_dot" in target.features:
        yield _Unit("i8", "i8", 4, 12)
    for listed in target.coop:
        features = _COOP_FEATURES.get((listed.a, listed.c))
        if (
            features is not None
            and features | {"memory_model", "full_subgroups"} <= set(target.features)
            and (listed.b, listed.result, listed.scope) == (listed.a, listed.c, "subgroup")
            and not listed.saturating
        ):
            shape = {"coop_m": listed.m, "coop_n": listed.n, "coop_k": listed.k}
            multiplies = prod(shape.values()) / target.limits["subgroup_size"]
            yield _Unit(
                listed.a,
                f"coop_{listed.a}_{listed.c}",
                multiplies,
                4,
                shape | {"reload": target.type == "software"},
            )


def _timer(
    scope: Scope, variant: str, constants: dict[str, int], inputs: list[Span], sink: Span, groups: int
) -> Timer:
    """A call is a dispatch on each input. No barrier parts them, so that the device never drains."""
    pipeline = Pipeline(scope, bundled_module(f"peak.{variant}"), constants)
    choices = pipeline.bind([[span, sink] for span in inputs])
    return Timer(
        scope, [[Dispatch(pipeline, bound, (groups, 1, 1), follows_barrier=False) for bound in choices]]
    )
