"""Implements the `Device` protocol for OpenCL."""

import pyopencl as cl

from wdsl.devices.opencl import hopper, program, timing
from wdsl.devices.opencl.launch import Chain
from wdsl.devices.opencl.memory import Queue
from wdsl.devices.protocol import Copies, Steps, Timer
from wdsl.model import Constants, Target


def macros(target: Target, constants: Constants) -> Constants:
    """Add what kernels may ask of the device. One that uses wgmma gives its width as `WGMMA_COLUMNS`."""
    columns = int(constants.get("WGMMA_COLUMNS", 0))
    return {
        **constants,
        **(hopper.wgmma_defines(columns) if columns else {}),
        "SOFTWARE": target.type == "software",
        "HAS_PTX": "ptx" in target.features,
        "COMPUTE_CAPABILITY": target.limits["compute_capability"],
    }


class Device(Queue):
    def build(self, source: str, constants: Constants) -> cl.Program:
        edit = hopper.retarget if "WGMMA_COLUMNS" in constants else None
        return program.build(self, source, macros(self.target, constants), edit)

    def timer(self, steps: Steps[cl.Program], copies: Copies[cl.Buffer], clock: str = "host") -> Timer:
        return timing.Timer(self, Chain(self, steps, copies), clock).run
