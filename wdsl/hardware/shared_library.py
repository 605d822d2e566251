"""Finds and binds other projects' shared libraries."""

import ctypes
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from ctypes.util import find_library
from pathlib import Path
from typing import Any

import psutil

from wdsl.base.errors import UnavailableError

Signatures = Mapping[str, tuple[Any, ...]]
"""For each C function, this gives the ctypes type of its result and then those of its arguments."""


class SharedLibrary:
    """Wraps a loaded library. Its attributes are the functions of `signatures`, bound when first used."""

    def __init__(self, location: Path | str, signatures: Signatures) -> None:
        self.location = location
        self._signatures = signatures
        try:
            self._handle = ctypes.CDLL(str(location))
        except OSError as error:
            raise UnavailableError(f"cannot load {Path(location).name}: {error}") from None

    @property
    def file(self) -> Path | None:
        """Return the library's file. If the system's loader was given a bare name, find the file it took."""
        if (location := Path(self.location)).parent != Path():
            return location
        mapped = (Path(region.path) for region in psutil.Process().memory_maps())
        return next((path for path in mapped if path.name.startswith(location.name)), None)

    def address(self, symbol: str) -> int | None:
        """Return a symbol's address, or None where this version of the library lacks it."""
        return ctypes.cast(getattr(self._handle, symbol, 0), ctypes.c_void_p).value

    def bind(self, symbol: str, signature: tuple[Any, ...] = (None,)) -> Any:
        """A signature of the result alone leaves the arguments to be given as ctypes values."""
        if not self.address(symbol):
            raise UnavailableError(f"{Path(self.location).name} has no {symbol}; try a newer version")
        function = self._handle[symbol]
        function.restype = signature[0]
        if signature[1:]:
            function.argtypes = signature[1:]
        return function

    def __getattr__(self, symbol: str) -> Any:
        if symbol not in self._signatures:
            raise AttributeError(symbol)
        function = self.bind(symbol, self._signatures[symbol])
        setattr(self, symbol, function)
        return function


def library_files(stem: str, directories: Iterable[Path]) -> list[Path]:
    """List the libraries whose names match `stem`, a regular expression, in the first directory that has any.

    The stem leaves out `lib`, the version and the suffix. Each library counts once, in its current version.
    """
    name = re.compile(rf"(lib)?(?P<stem>{stem})(?P<version>(64_\d+)?(\.\d+)*\.(so(\.\d+)*|dylib|dll))")
    for directory in directories:
        matches = [
            match for path in directory.glob("*") if (match := name.fullmatch(path.name)) and path.is_file()
        ]
        current = {match["stem"]: directory / match[0] for match in sorted(matches, key=_currency)}
        if current:
            return sorted({path.resolve() for path in current.values()}, reverse=True)
    return []


def _currency(name: re.Match[str]) -> tuple[int, list[int]]:
    """A rebuild leaves the old version's file and moves the links, so the barest name beats the highest."""
    numbers = [int(number) for number in re.findall(r"\d+", name["version"])]
    return -len(numbers), numbers


def load_library(
    stem: str, signatures: Signatures, directories: Iterable[Path], remedy: str
) -> SharedLibrary:
    """Load a library from the first of these directories that has it, else from where the system looks."""
    files = library_files(stem, directories)
    location = files[0] if files else find_library(stem)
    if location is None:
        raise UnavailableError(remedy)
    return SharedLibrary(location, signatures)


def directories_in(variable: str, *subdirectories: str) -> list[Path]:
    """List the directories in an environment variable, or these subdirectories of each."""
    roots = [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]
    return [root / subdirectory for root in roots for subdirectory in subdirectories or (".",)]


def usual_directories() -> list[Path]:
    """List where the user's search path, pip, conda and system packages put libraries, in that order."""
    search_path = {"win32": "PATH", "darwin": "DYLD_LIBRARY_PATH"}.get(sys.platform, "LD_LIBRARY_PATH")
    prefixes = (sys.prefix, site.getuserbase(), "/usr/local", "/opt/homebrew", "/usr")
    below = ("lib", "lib64", f"lib/{sysconfig.get_config_var('MULTIARCH')}", "Library/bin")
    return directories_in(search_path) + [Path(prefix, part) for prefix in prefixes for part in below]
