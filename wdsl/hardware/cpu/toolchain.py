"""Compiles freestanding C, with ziglang's clang or else the system's compiler, into the user's cache."""

import ctypes
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from wdsl.base.errors import InputError, UnavailableError
from wdsl.base.resources import bundled, cache_directory
from wdsl.hardware import code_files
from wdsl.hardware.build_cache import cached, cached_file
from wdsl.hardware.cpu.features import extensions_of, host_architecture

Defines = Mapping[str, int | str]
_Reply = subprocess.CompletedProcess[bytes]

_FLAGS = (
    "-std=gnu11",
    "-O2",
    "-g0",
    "-ffreestanding",
    "-ffp-contract=fast",
    "-fno-stack-protector",
    "-fno-strict-aliasing",
)
_HEADERS = bundled("kernels", "cpu")
_ASSEMBLER_INCLUDE = re.compile(rb'\.(incbin|include)\s+\\?"')


class CompileError(InputError):
    """A kernel did not compile. The text is the compiler's own messages, which name the file and the line."""


class Compiler(NamedTuple):
    command: tuple[str, ...]
    version: str
    is_zig: bool = False


class Library(ctypes.CDLL):
    source_sha256: str
    """This hashes the library's sources and all that they include, but for the system's headers."""


@cache
def compiler() -> Compiler:
    """Choose `$WDSL_CC` if set; else ziglang, which is the same everywhere; else `$CC`, cc, gcc or clang."""
    chosen = os.environ.get("WDSL_CC")
    if not chosen and (zig := zig_compiler()):
        return zig
    for candidate in [chosen] if chosen else [os.environ.get("CC"), "cc", "gcc", "clang"]:
        command = _words(candidate or "")
        if command and shutil.which(command[0]):
            reply = subprocess.run([*command, "--version"], capture_output=True, text=True, check=False)
            if reply.returncode == 0:
                return Compiler(command, reply.stdout.partition("\n")[0])
    if chosen:
        raise UnavailableError(f"WDSL_CC is `{chosen}`, which does not run as a C compiler")
    raise UnavailableError("there is no C compiler; `pip install ziglang` brings one")


def load_library(source: Path, features: Iterable[str] = (), defines: Defines | None = None) -> Library:
    """Build and load a shared library for this machine. `features` are a manifest row's `requires`."""
    tool = compiler()
    flags = ["-shared", *target_flags(tool, host_architecture(), features)]
    files = [source.absolute()]
    if sys.platform == "linux":
        # Any memcpy that the compiler calls for is found in the process. zig takes 9 s to build a libc.
        flags += ["-fPIC", "-nostdlib"] if tool.is_zig else ["-fPIC"]
    elif sys.platform == "win32" and tool.is_zig:
        flags += _windows_flags(tool)
        files.append(_HEADERS / "windows.c")
    suffix = ".dll" if sys.platform == "win32" else ".so"
    path, source_sha256 = build(tool, files, flags, defines, suffix)
    library = Library(str(path))
    library.source_sha256 = source_sha256
    return library


def _windows_flags(zig: Compiler) -> list[str]:
    """Link with Windows' own C library. Of MinGW's, zig would build 400 objects for each set of features."""
    headers = Path(zig.command[0]).parent / "lib" / "libc" / "include" / "any-windows-any"
    libraries = (
        f"-lapi-ms-win-crt-{part}-l1-1-0" for part in ("heap", "math", "private", "runtime", "string")
    )
    return ["-nostdlib", "-rtlib=compiler-rt", "-idirafter", str(headers), *libraries]


def _words(command: str) -> tuple[str, ...]:
    """Split a command line, unless it is a program's path with spaces. On Windows, shlex keeps the quotes."""
    if shutil.which(command):
        return (command,)
    return tuple(word.strip('"') for word in shlex.split(command, posix=os.name == "posix"))


@cache
def zig_compiler() -> Compiler | None:
    package = find_spec("ziglang")
    if package is None or package.origin is None:
        return None
    program = shutil.which("zig", path=Path(package.origin).parent)
    if program is None:
        return None
    version = subprocess.run([program, "version"], capture_output=True, text=True, check=False)
    return None if version.returncode else Compiler((program, "cc"), f"zig {version.stdout.strip()}", True)


def target_flags(tool: Compiler, architecture: str, features: Iterable[str]) -> list[str]:
    """Enable these features and no others above the baseline, so that a path means what it says."""
    extensions = extensions_of(features)
    added = "".join(f"+{extension}" for extension in extensions)
    if tool.is_zig:
        return [f"-mcpu=baseline{added}"]
    if architecture == "aarch64":
        return [f"-march=armv8.2-a{added}"] if extensions else []
    return [f"-m{extension}" for extension in extensions]


def build(
    tool: Compiler, sources: list[Path], flags: list[str], defines: Defines | None, suffix: str
) -> tuple[Path, str]:
    """Return the built file and the hash of its sources.

    The cache goes by what the preprocessor makes of the sources today, so no change to a header escapes it.
    That takes a tenth of a second, so the bundled kernels go by the contents of their whole directory.
    """
    macros = (f"-D{name}={value}" for name, value in (defines or {}).items())
    command = [*tool.command, *_FLAGS, *flags, *macros, f"-I{_HEADERS}"]
    directory = cache_directory("cpu")
    with tempfile.TemporaryDirectory(dir=directory, prefix="build-", ignore_cleanup_errors=True) as scratch:
        # zig's own cache would be a second one to damage, and it has nothing to add without a runtime.
        builds_runtime = "-nostdlib" not in flags or "-rtlib=compiler-rt" in flags
        run = partial(_run, command, str(directory / "zig") if builds_runtime else scratch)
        preprocess = partial(_preprocess, run, sources, Path(scratch, "kernel.d"))
        setting = (command, tool.version, host_architecture())
        if all(source.is_relative_to(_HEADERS) for source in sources):
            text = repr((sources, _sha256(sorted(_HEADERS.rglob("*.[ch]"))))).encode()
            listing = cached("cpu", (setting, text), lambda: b"\0".join(map(os.fsencode, preprocess()[0])))
            files = [Path(os.fsdecode(name)) for name in listing.split(b"\0")]
            for file in files:
                code_files.note(file)
        else:
            files, text = preprocess()
        source_sha256 = _sha256(files)

        def compiled() -> bytes:
            output = Path(scratch, f"kernel{suffix}")
            if (reply := run(*sources, "-o", output)).returncode:
                raise CompileError(_complaint(reply))
            if _sha256(files) != source_sha256:
                raise CompileError(
                    f"{sources[0].name} or a file that it includes changed while it was compiled"
                )
            return output.read_bytes()

        return cached_file("cpu", (source_sha256, setting, text), compiled, suffix), source_sha256


def _preprocess(run: Callable[..., _Reply], sources: list[Path], rule: Path) -> tuple[list[Path], bytes]:
    """Return the files that the compiler reads, but for the system's, and the text that it makes of them."""
    read, text = [], b""
    for source in sources:
        if not source.is_file():
            raise InputError(f"cannot read the kernel {source}: there is no such file")
        reply = run("-E", "-P", "-MMD", "-MF", rule, source)
        # A failure leaves no dependency file. With -MG the compiler goes on past a missing header.
        written = run("-MM", "-MG", source).stdout if reply.returncode else rule.read_bytes()
        files = code_files.dependencies(os.fsdecode(written))
        for file in filter(Path.is_file, files):
            code_files.note(file)
        if reply.returncode:
            error = CompileError if all(map(Path.is_file, files)) else code_files.MissingFileError
            raise error(_complaint(reply))
        if found := _ASSEMBLER_INCLUDE.search(reply.stdout):
            raise CompileError(
                f"{source.name} has the assembler's .{found[1].decode()}, whose file neither the cache nor "
                "the record can follow; use #include"
            )
        read += files
        text += reply.stdout
    return read, text


def _sha256(files: list[Path]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files)).hexdigest()


def _run(command: list[str], zig_cache: str, *arguments: str | Path) -> _Reply:
    environment = os.environ | {"ZIG_GLOBAL_CACHE_DIR": zig_cache, "ZIG_LOCAL_CACHE_DIR": zig_cache}
    return subprocess.run([*command, *arguments], env=environment, capture_output=True, check=False)


def _complaint(reply: _Reply) -> str:
    return (
        reply.stderr.decode(errors="replace").strip() or f"the compiler ended with status {reply.returncode}"
    )
