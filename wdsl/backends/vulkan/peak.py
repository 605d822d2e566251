"""Measures a Vulkan device's ceilings with `kernels/vulkan/peak.comp`."""

from collections.abc import Iterator
from contextlib import closing
from math import prod
from typing import NamedTuple

import numpy as np

from wdsl.backends import ceilings
from wdsl.hardware.protocol import Timer
from wdsl.hardware.vulkan.device import Device
from wdsl.hardware.vulkan.memory import Span
from wdsl.hardware.vulkan.spirv import bundled_module
from wdsl.model import Launch, Target

_THREADS = 128
_READS = 8
"""Each invocation makes this many reads of 16 bytes."""
_OPERAND_BYTES = 1 << 16
_NOISE_BYTES = 1 << 20
"""Only this many bytes cross the bus, and the device repeats them."""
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
    """An invocation does this many multiplies in one step of one chain."""
    chains: int
    constants: dict[str, int] | None = None


def peak(target: Target) -> dict[str, float]:
    """Return bytes a second under "bandwidth", and operations a second under each type of multiply."""
    with closing(Device(target)) as device:
        return ceilings.by_type(_rates(device))


def _rates(device: Device) -> Iterator[tuple[str, float]]:
    """Everything is prepared before anything is timed, since a GPU that waits lowers its clocks."""
    target = device.target
    [operands], [sink] = device.allocate("the operands", _OPERAND_BYTES), device.allocate("the sink", 4)
    device.write([operands], np.zeros(_OPERAND_BYTES, np.uint8))
    groups, steps = ceilings.grid(target)
    timed: list[ceilings.Timed] = []
    for unit in _units(target):
        constants = {"threads": _THREADS, "steps": steps, "chains": unit.chains} | (unit.constants or {})
        timer = _timer(device, unit.variant, constants, [operands], sink, groups)
        timed.append((unit.type, timer, 2 * unit.multiplies * unit.chains * steps * _THREADS * groups))

    group_bytes, total_bytes = 16 * _READS * _THREADS, ceilings.read_bytes(target)
    size = min(total_bytes, target.limits["buffer_bytes"], target.limits["groups"] * group_bytes)
    size -= size % _NOISE_BYTES
    spans = device.allocate("the data", size, total_bytes // size)
    places = [device.after(span, start) for span in spans for start in range(0, size, _NOISE_BYTES)]
    device.write(places, ceilings.noise(_NOISE_BYTES))
    timer = _timer(device, "read", {"threads": _THREADS, "steps": _READS}, spans, sink, size // group_bytes)
    timed.append(("bandwidth", timer, len(spans) * size))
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
    device: Device, variant: str, constants: dict[str, int], inputs: list[Span], sink: Span, groups: int
) -> Timer:
    """A call is a dispatch on each input. No barrier parts them, so that the device never drains."""
    pipeline = device.build(bundled_module(f"peak.{variant}"), {**constants})
    spans = {f"input {place}": span for place, span in enumerate(inputs)}
    steps = [(pipeline, Launch(variant, (name, "sink"), (groups,), waits=False)) for name in spans]
    return device.timer(steps, [spans | {"sink": sink}])
