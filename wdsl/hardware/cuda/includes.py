"""Compiles a user's `.cu`, and finds out which of the user's files the compiler read for it.

NVRTC does not say which files it opens, so it is given the user's as texts, each of which announces itself
in the log. Only NVIDIA's own headers are read from the disk.
"""

import re
from pathlib import Path, PurePath
from typing import NamedTuple

from wdsl.base.errors import InputError
from wdsl.hardware import code_files
from wdsl.hardware.c_source import INCLUDE, BuildError, define_lines, read_text, source_sha256
from wdsl.hardware.cuda import compiler
from wdsl.model import Constants

_HEADER_PACKAGES = ("cudart", "cccl")
_ANNOUNCEMENT = re.compile(r"wdsl_read_(\d+)")


class Built(NamedTuple):
    binary: bytes
    source_sha256: str


def build(path: Path, defines: Constants, architecture: str) -> Built:
    """Raises `BuildError`, whose places are those in the user's files."""
    files = _Files(path.parent, defines)
    text = f'{define_lines(defines)}#include "{files.add(path)}"\n'
    try:
        binary, log = compiler.compiled(text, [f"-arch={architecture}", *_header_options()], files.headers)
    except BuildError as error:
        files.note_those_read(error.log)
        found = BuildError(re.sub(r"(?m)^(.+?)\((\d+)\): ", r"\1:\2: ", _first_error_on(error.log)))
        if re.search("(could not|cannot) open source file", str(found)):
            raise code_files.MissingFileError(str(found)) from None
        raise found from None
    return Built(binary, source_sha256("".join(map(read_text, files.note_those_read(log)))))


class _Files:
    """Gathers every file that a kernel may include, under names of our own."""

    def __init__(self, folder: Path, defines: Constants) -> None:
        self._folder, self._defines = folder, defines
        self._paths: list[Path] = []
        self.headers: dict[str, str] = {}

    def add(self, path: Path) -> str:
        """Add a file with all that it may include, and return its name for the compiler."""
        number = next(
            (place for place, known in enumerate(self._paths) if known.samefile(path)), len(self._paths)
        )
        name = f"wdsl_file_{number}"
        if number == len(self._paths):
            lines = read_text(path).split("\n")
            self._paths.append(path)
            text = "\n".join(self._redirected(line, path) for line in lines)
            self.headers[name] = f'#warning wdsl_read_{number}\n#line 1 "{path.name}"\n{text}\n'
        return name

    def note_those_read(self, log: str) -> list[Path]:
        read = [self._paths[number] for number in sorted(set(map(int, _ANNOUNCEMENT.findall(log))))]
        for path in read:
            code_files.note(path)
        return read

    def _redirected(self, line: str, includer: Path) -> str:
        """Point an `#include` to our name for its file. A bad one is an error only where it is reached."""
        found = INCLUDE.match(line)
        if not found:
            return line
        if not found[1]:
            return '#error an #include must name its file, as in #include "body.cuh"; choose with #if'
        own = next(filter(Path.is_file, (includer.parent / found[1], self._folder / found[1])), None)
        if own is None:
            return self._of_nvidia(found[1]) + line[found.end() :]
        try:
            code_files.read(own)  # The compiler's messages must quote nothing but source code.
        except InputError as error:
            return f"#error {error}"
        return f'#include "{self.add(own)}"{line[found.end() :]}'

    def _of_nvidia(self, name: str) -> str:
        """NVIDIA's headers have an M, an N and a K of their own, so our macros are hidden from them."""
        if ".." in PurePath(name).parts or not any(Path(each, name).is_file() for each in _header_folders()):
            return f"#error cannot open source file {name}"
        hidden, restored = (
            "".join(f"#undef {macro}\n" for macro in self._defines),
            define_lines(self._defines),
        )
        self.headers[wrapper := f"wdsl_around_{name}"] = f"{hidden}#include <{name}>\n{restored}"
        return f'#include "{wrapper}"'


def _header_folders() -> list[str]:
    from cuda.pathfinder import find_nvidia_header_directory

    return list(filter(None, map(find_nvidia_header_directory, _HEADER_PACKAGES)))


def _header_options() -> list[str]:
    return [f"-I{folder}" for folder in _header_folders()]


def _first_error_on(log: str) -> str:
    """Drop the warnings before the first error, which may quote the word."""
    found = re.search(r"(?m)^\S.*?\b(error|fatal)\b\s*(#[\w-]+)?:", log)
    return log[found.start() :] if found else log
