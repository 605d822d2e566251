"""Measures an OpenCL or CUDA device's ceilings with `kernels/opencl/peak.cl`."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple, Protocol

import numpy as np

from wdsl.backends import ceilings
from wdsl.base.arrays import Array
from wdsl.base.resources import bundled
from wdsl.hardware.c_source import read_source
from wdsl.hardware.protocol import Device
from wdsl.model import Constants, Launch, Target

SOURCE = bundled("kernels", "opencl", "peak.cl")

_ITEMS = 128
_READS = 8
"""Each work-item makes this many reads of 16 bytes."""
_RUN_BYTES = 1 << 20
_OPERAND_BYTES = 4096
_WGMMA_COLUMNS = 256
_SHARED_BYTES = 128 * _WGMMA_COLUMNS
_WGMMA_DEFINES = {
    "TILE_N": _WGMMA_COLUMNS,
    "wgmma_columns": _WGMMA_COLUMNS,
    "SHARED_BYTES": _SHARED_BYTES,
    "ITEMS": _ITEMS,
}
_SCALARS = {"f64": "double", "f32": "float", "f16": "half", "i32": "int"}
_CPU_WIDTHS = {"f64": (1, 4, 8), "f32": (1, 8, 16), "f16": (16,)}
_TENSOR_K = {"f16": 16, "bf16": 16, "tf32": 8, "i8": 32, "f8_e4m3": 32, "f64": 8}


class Unit(NamedTuple):
    name: str
    mul: str
    multiplies: int
    """A work-item does this many multiplies in one step of one chain."""
    chains: int
    width: int = 1


class MeasuredDevice(Device[Any, Any, str], Protocol):
    target: Target

    def fill(self, buffer: Any, size_bytes: int, data: Array) -> None:
        """Fill a buffer with repeats of the data."""


def peak(device: MeasuredDevice) -> dict[str, float]:
    """Return bytes a second under "bandwidth", and operations a second under each type of multiply."""
    with closing(device):
        return ceilings.by_type(ceilings.best_rates([*_multiplies(device), _reads(device)]))


def units(target: Target) -> Iterator[Unit]:
    for mul, feature in (("f32", None), ("f64", "fp64"), ("f16", "fp16")):
        if feature is None or feature in target.features:
            # A CPU's compiler may make its vectors of work-items or of the kernel's own, so both are tried.
            widths = _CPU_WIDTHS[mul] if target.type == "software" else (2 if mul == "f16" else 1,)
            yield from (Unit("FMA", mul, width, 12, width) for width in widths)
    if "int_dot" in target.features:
        yield Unit("DOT", "i8", 4, 12)
    for mul, k in _TENSOR_K.items():
        # Where there is wgmma, mma reaches only a part of its rate. It has no f64, though.
        if "wgmma" in target.features and mul != "f64":
            yield Unit("WGMMA", mul, 64 * _WGMMA_COLUMNS * k // _ITEMS, 1)
        elif ("mma_f8" if mul == "f8_e4m3" else "mma") in target.features:
            yield Unit("MMA", mul, 16 * 8 * k // 32, 8)


def defines(unit: Unit) -> Constants:
    acc = "i32" if unit.mul == "i8" else "f64" if unit.mul == "f64" else "f32"
    scalar = _SCALARS[unit.mul if unit.name == "FMA" else acc]
    return {
        f"UNIT_{unit.name}": 1,
        f"MUL_{unit.mul.upper()}": 1,
        f"ACC_{acc.upper()}": 1,
        "ACC_TYPE": acc.upper(),
        "LANE_TYPE": f"{scalar}{unit.width}" if unit.width > 1 else scalar,
        "CHAINS": unit.chains,
        **(_WGMMA_DEFINES if unit.name == "WGMMA" else {}),
    }


def _multiplies(device: MeasuredDevice) -> Iterator[ceilings.Timed]:
    """The operands are zeros, on which a GPU draws least power and keeps its highest clocks."""
    target, source = device.target, read_source(SOURCE)
    operands, sink = device.allocate("the operands", _OPERAND_BYTES, copies=2)
    device.write([operands], np.zeros(_OPERAND_BYTES, np.uint8))
    (groups, steps), items = ceilings.grid(target), min(_ITEMS, target.limits["invocations"])
    for unit in units(target):
        shared_bytes = _SHARED_BYTES if unit.name == "WGMMA" else 0
        launch = Launch(
            "multiply", ("operands", "sink", steps), (groups,), (items,), shared_bytes=shared_bytes
        )
        timer = device.timer(
            [(device.build(source, defines(unit)), launch)], [{"operands": operands, "sink": sink}]
        )
        yield unit.mul, timer, 2 * unit.multiplies * unit.chains * steps * items * groups


def _reads(device: MeasuredDevice) -> ceilings.Timed:
    target = device.target
    program = device.build(read_source(SOURCE), {"ACC_TYPE": "I32", "READS": _READS})
    total_bytes, items = ceilings.read_bytes(target), min(_ITEMS, target.limits["invocations"])
    size_bytes = min(total_bytes, target.limits["buffer_bytes"]) // _RUN_BYTES * _RUN_BYTES
    buffers, steps = {"sink": device.allocate("the sink", 4)[0]}, []
    for place, data in enumerate(device.allocate("the data", size_bytes, total_bytes // size_bytes)):
        device.fill(data, size_bytes, ceilings.noise(_RUN_BYTES))
        buffers[name := f"data {place}"] = data
        if target.type == "software":
            launch = Launch("read_apart", (name, "sink", _RUN_BYTES // 64), (size_bytes // _RUN_BYTES,), (1,))
        else:
            launch = Launch("read_together", (name, "sink"), (size_bytes // (16 * _READS * items),), (items,))
        steps.append((program, launch))
    return "bandwidth", device.timer(steps, [buffers]), len(steps) * size_bytes
