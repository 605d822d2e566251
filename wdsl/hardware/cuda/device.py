"""Implements the `Device` protocol for CUDA."""

import ctypes
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from wdsl.base.resources import bundled
from wdsl.hardware import c_source
from wdsl.hardware.cuda import compiler, driver
from wdsl.hardware.cuda.graphs import Replay
from wdsl.hardware.cuda.memory import CudaMemory
from wdsl.hardware.protocol import Copies, Steps, Timer
from wdsl.model import Constants, Launch, Target

_FIRST_WITH_DEPENDENT_LAUNCH = 90
_WAIT = "WAIT_FOR_EARLIER_LAUNCHES();"


class Program(NamedTuple):
    module: Any
    starts_early: bool = False
    """Its kernels wait for the launches before them by themselves, so they may start before those end."""


def binary_of(source: str, constants: Constants, target: Target, architecture: str) -> bytes:
    """Compile a bundled source, which is OpenCL C. Raises `BuildError`."""
    macros = c_source.macros(
        target, {"CUDA": 1, "DEPENDENT_LAUNCH": _starts_early(source, target), **constants}
    )
    prelude = c_source.read_source(bundled("kernels", "cuda", "prelude.h"))
    text = f"{c_source.define_lines(macros)}{prelude}\n{source}"
    return compiler.compiled(text, [f"-arch={architecture}", "-default-device"]).binary


class Device(CudaMemory):
    @property
    def architecture(self) -> str:
        return compiler.architecture(self.target.limits["compute_capability"])

    def build(self, source: str, constants: Constants) -> Program:
        program = self.load(binary_of(source, constants, self.target, self.architecture))
        return Program(program.module, _starts_early(source, self.target))

    def load(self, binary: bytes) -> Program:
        return Program(
            driver.create("cuModuleLoadData", binary, destroy="cuModuleUnload", cleanup=self.cleanup)
        )

    def timer(self, steps: Steps[Program], copies: Copies[int], clock: str = "host") -> Timer:
        launchers = [self._launcher(program, launch) for program, launch in steps]

        def enqueue(copy: int) -> None:
            for launcher, (_, launch) in zip(launchers, steps, strict=True):
                launcher(_arguments(launch, copies[copy]), 0)

        replay = Replay(self.stream, enqueue, len(copies))
        self.cleanup.callback(replay.close)
        return replay.run

    def _launcher(self, program: Program, launch: Launch) -> partial[Any]:
        """Bind all that a launch needs but the kernel's arguments."""
        api, kernel = driver.api(), function(program, launch.kernel)
        most_shared = api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        driver.call("cuFuncSetAttribute", kernel, most_shared, launch.shared_bytes)
        config = api.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = (*launch.groups, 1, 1)[:3]
        config.blockDimX, config.blockDimY, config.blockDimZ = (*launch.group_size, 1, 1)[:3]
        config.sharedMemBytes, config.hStream = launch.shared_bytes, api.CUstream(self.stream)
        if program.starts_early:
            early = api.CUlaunchAttribute()
            early.id = api.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
            early.value.programmaticStreamSerializationAllowed = 1
            config.attrs, config.numAttrs = [early], 1
        return partial(driver.call, "cuLaunchKernelEx", config, kernel)


def function(program: Program, name: str) -> Any:
    return driver.call("cuModuleGetFunction", program.module, name.encode())


def _starts_early(source: str, target: Target) -> bool:
    """A bundled source waits in all of its kernels or in none."""
    return _WAIT in source and target.limits["compute_capability"] >= _FIRST_WITH_DEPENDENT_LAUNCH


def _arguments(launch: Launch, buffers: Mapping[str, int]) -> tuple[tuple[int, ...], tuple[type, ...]]:
    values = tuple(buffers[each] if isinstance(each, str) else each for each in launch.arguments)
    return values, tuple(
        ctypes.c_void_p if isinstance(each, str) else ctypes.c_uint32 for each in launch.arguments
    )
