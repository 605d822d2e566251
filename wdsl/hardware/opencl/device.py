"""Implements the `Device` protocol for OpenCL."""

import pyopencl as cl

from wdsl.hardware.c_source import macros
from wdsl.hardware.opencl import hopper, program, timing
from wdsl.hardware.opencl.launch import Chain
from wdsl.hardware.opencl.memory import Queue
from wdsl.hardware.protocol import Copies, Steps, Timer
from wdsl.model import Constants


class Device(Queue):
    def build(self, source: str, constants: Constants) -> cl.Program:
        edit = hopper.retarget if "wgmma_columns" in constants else None
        return program.build(self, source, macros(self.target, constants), edit)

    def timer(self, steps: Steps[cl.Program], copies: Copies[cl.Buffer], clock: str = "host") -> Timer:
        return timing.Timer(self, Chain(self, steps, copies), clock).run
