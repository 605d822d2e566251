"""Turns a kernel's file into a built program."""

import os
import re
import warnings
from collections.abc import Callable
from contextlib import suppress

import pyopencl as cl

from wdsl.hardware import c_source
from wdsl.hardware.build_cache import cached, forget
from wdsl.hardware.c_source import BuildError
from wdsl.hardware.opencl.discovery import DOT_EXTENSION
from wdsl.hardware.opencl.memory import Queue
from wdsl.model import Constants

_MARK = re.compile(r'#line (\d+) "(.*)"')


def build(
    device: Queue,
    source: str,
    defines: Constants | None = None,
    edit_binary: Callable[[bytes], bytes] | None = None,
) -> cl.Program:
    """Compile, or load what an earlier run compiled. Raises `BuildError`."""
    text = c_source.define_lines(defines or {}) + source
    # PoCL has a cache of its own, and asking it for a binary compiles every kernel a second time.
    if "PoCL" in device.handle.version and not edit_binary:
        return _from_source(device, text)

    target, options = device.target, os.environ.get("PYOPENCL_BUILD_OPTIONS", "")
    key = (target.name, target.driver, target.features, options, text)
    fresh: list[cl.Program] = []

    def binary() -> bytes:
        fresh.append(_from_source(device, text))
        return (edit_binary or bytes)(fresh[0].binaries[0])

    stored = cached("opencl", key, binary)
    with suppress(cl.Error, BuildError):  # A driver may refuse a binary of its own, as after an update.
        return fresh[0] if fresh and not edit_binary else _from_binary(device, stored)
    forget("opencl", key)
    return _from_binary(device, cached("opencl", key, binary))


def with_marked_places(log: str, text: str) -> str:
    """NVIDIA's compiler ignores `#line` in its log, and counts the lines of the whole text."""
    lines = text.split("\n")

    def place(found: re.Match[str]) -> str:
        for distance, line in enumerate(reversed(lines[: int(found[1]) - 1])):
            if mark := _MARK.fullmatch(line):
                return f"{mark[2]}:{int(mark[1]) + distance}"
        return found[0]

    return re.sub(r"<kernel>:(\d+)", place, log)


def _from_source(device: Queue, text: str) -> cl.Program:
    try:
        return _built(device, cl.Program(device.context, text))
    except BuildError as error:
        raise BuildError(with_marked_places(error.log, text)) from None


def _from_binary(device: Queue, binary: bytes) -> cl.Program:
    return _built(device, cl.Program(device.context, [device.handle], [binary]))


def _built(device: Queue, program: cl.Program) -> cl.Program:
    # pyopencl warns of any compiler output. Taking the handle first turns off its cache, whose lock
    # outlives a worker that is killed, and keeps the build log within reach.
    with warnings.catch_warnings(action="ignore"):
        program = cl.Program.from_int_ptr(program.int_ptr)
        try:
            program.build(_language_options(device))
        except cl.Error as error:
            log = program.get_build_info(device.handle, cl.program_build_info.LOG)  # type: ignore[no-untyped-call]
            raise BuildError(log.strip() or str(error)) from None
    return program


def _language_options(device: Queue) -> list[str]:
    """A driver may keep the integer dot product out of its default language. Older ones refuse CL3.0."""
    is_3 = not device.handle.version.startswith(("OpenCL 1.", "OpenCL 2."))
    return ["-cl-std=CL3.0"] if is_3 and DOT_EXTENSION in device.target.features else []
