"""Compiles CUDA C++ with NVRTC, for one GPU's own instruction set. It needs no driver."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec

from wdsl.base.errors import UnavailableError
from wdsl.hardware.build_cache import cached
from wdsl.hardware.c_source import BuildError
from wdsl.hardware.cuda import driver

_FIRST_WITH_OWN_INSTRUCTIONS = 90
"""From this compute capability on, an `a` after the architecture unlocks what later GPUs may lack."""


class Compiled(NamedTuple):
    binary: bytes
    log: str


def architecture(capability: int) -> str:
    if capability not in _call("nvrtcGetSupportedArchs"):
        major, minor = version()
        raise UnavailableError(
            f"NVRTC {major}.{minor} does not compile for compute capability {capability / 10}; update wdsl's "
            "extra `cuda`, or for a GPU older than Turing install `cuda12` in its place"
        )
    return f"sm_{capability}{'a' if capability >= _FIRST_WITH_OWN_INSTRUCTIONS else ''}"


@cache
def version() -> tuple[int, int]:
    try:
        _, major, minor = driver.bindings("nvrtc").nvrtcVersion()
    except RuntimeError:
        raise UnavailableError(
            "NVIDIA's compiler NVRTC is not installed; install wdsl's extra `cuda`"
        ) from None
    return major, minor


def compiled(text: str, options: Sequence[str], headers: Mapping[str, str] | None = None) -> Compiled:
    """Compile, or load what an earlier run compiled. `headers` has the text of included files, by name.

    Raises `BuildError`.
    """
    every_option, included = ["-std=c++17", "--no-cache", *options], dict(headers or {})

    def make() -> bytes:
        return msgspec.msgpack.encode(_compile(text, every_option, included))

    return msgspec.msgpack.decode(
        cached("cuda", (version(), every_option, included, text), make), type=Compiled
    )


def _compile(text: str, options: list[str], headers: dict[str, str]) -> Compiled:
    nvrtc = driver.bindings("nvrtc")
    contents, names = _encoded(list(headers.values())), _encoded(list(headers))
    program = _call("nvrtcCreateProgram", text.encode(), b"wdsl", len(headers), contents, names)
    try:
        [failed] = nvrtc.nvrtcCompileProgram(program, len(options), _encoded(options))
        log = _output(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
        if failed:
            raise BuildError(log)
        return Compiled(_output(program, "CUBIN"), log)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _output(program: Any, kind: str) -> bytes:
    content = bytearray(_call(f"nvrtcGet{kind}Size", program))
    _call(f"nvrtcGet{kind}", program, content)
    return bytes(content)


def _encoded(texts: list[str]) -> list[bytes]:
    return [text.encode() for text in texts]


def _call(function: str, *arguments: Any) -> Any:
    status, *results = getattr(driver.bindings("nvrtc"), function)(*arguments)
    if status:
        raise RuntimeError(f"{function}: {status.name}")
    return results[0] if results else None
