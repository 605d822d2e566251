"""Turns a kernel's file into a built program."""

import hashlib
import os
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pyopencl as cl

from wdsl.base.errors import InputError
from wdsl.devices.build_cache import cached
from wdsl.devices.opencl.discovery import DOT_EXTENSION
from wdsl.devices.opencl.memory import Queue
from wdsl.model import Constants

INCLUDE = re.compile(r"""\s*#\s*(?:include|import|embed)\w*\s*(?:["<]([^">]+)[">])?""")
_BRANCH_END = re.compile(r"\s*#\s*(else|elif|endif)\b[^\\]*")
_MARK = re.compile(r'#line (\d+) "(.*)"')
_DEEPEST_INCLUDE = 16


class BuildError(Exception):
    """A program did not compile. The text is the compiler's first error line."""

    def __init__(self, log: str) -> None:
        lines = [line.strip() for line in log.splitlines() if line.strip()]
        errors = (line for line in lines if re.search(r"\b(error|fatal)\b", line, re.IGNORECASE))
        super().__init__(next(errors, lines[0] if lines else "the compiler gave no reason"))
        self.log = log


def read_source(path: Path, depth: int = 0) -> str:
    """Read a bundled file, with its `#include "..."`s in place."""
    if depth > _DEEPEST_INCLUDE:
        raise InputError(f"{path.name} includes itself")
    lines = read_text(path).split("\n")
    included = {
        number: read_source(path.parent / found[1], depth + 1)
        for number, line in enumerate(lines, 1)
        if (found := INCLUDE.match(line))
    }
    return with_includes(path.name, lines, included)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot read the kernel {path}: {error.strerror}") from None


def with_includes(name: str, lines: Sequence[str], included: Mapping[int, str]) -> str:
    """Replace some lines, by number, and mark the text so that errors name the right file and line."""
    marked = [f'#line 1 "{name}"']
    for number, line in enumerate(lines, 1):
        marked.append(included.get(number, line))
        # The mark that follows an include is lost where a condition leaves the include out.
        if number in included or _BRANCH_END.fullmatch(line):
            marked.append(f'#line {number + 1} "{name}"')
    return "\n".join(marked)


def source_sha256(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()


def build(
    device: Queue,
    source: str,
    defines: Constants | None = None,
    edit_binary: Callable[[bytes], bytes] | None = None,
) -> cl.Program:
    """Compile, or load what an earlier run compiled. Raises `BuildError`."""
    macros = (
        f"#define {name} {int(value) if isinstance(value, bool) else value}\n"
        for name, value in (defines or {}).items()
    )
    text = "".join(macros) + source
    # PoCL has a cache of its own, and asking it for a binary compiles every kernel a second time.
    if "PoCL" in device.handle.version and not edit_binary:
        return _from_source(device, text)

    target, options = device.target, os.environ.get("PYOPENCL_BUILD_OPTIONS", "")
    fresh: list[cl.Program] = []

    def binary() -> bytes:
        fresh.append(_from_source(device, text))
        return (edit_binary or bytes)(fresh[0].binaries[0])

    stored = cached("opencl", (target.name, target.driver, target.features, options, text), binary)
    if edit_binary:
        return _from_binary(device, stored)
    with suppress(cl.Error, BuildError):  # A driver may refuse a binary of its own, as after an update.
        return fresh[0] if fresh else _from_binary(device, stored)
    return _from_source(device, text)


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
