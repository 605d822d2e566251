"""Tracks the files that a compiler or Python reads for a kernel, so that the record can embed them."""

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wdsl.base.errors import InputError
from wdsl.model.record import BINARY_PREFIX

C_SUFFIXES = (
    *(".c", ".h", ".inc", ".inl", ".def", ".cc", ".cpp", ".hh", ".hpp", ".s"),
    *(".cl", ".clh", ".ocl", ".cu", ".cuh", ".comp", ".glsl", ".glslh"),
)
"""These suffixes belong to the languages that have C's comments and preprocessor."""
SUFFIXES = (*C_SUFFIXES, ".spv", ".py", ".toml")

_listeners: list[Callable[[Path], None]] = []


class MissingFileError(InputError):
    """A kernel includes a file that is not there."""


@contextmanager
def listening(listener: Callable[[Path], None]) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def note(path: Path) -> None:
    """Report a file that was read.

    This raises `InputError` for a file that a record may not hold, so call it before quoting the compiler.
    """
    for listener in _listeners:
        listener(path)


def read(path: Path) -> str:
    """Read a file as a record holds it. Only source code is taken, whatever a link to it is called."""
    try:
        if not path.is_file():
            raise MissingFileError(f"cannot read {path}: it is missing, or is not a regular file")
        if (target := path.resolve()).suffix.lower() not in SUFFIXES:
            named = f"{path} leads to {target.name}, which" if path.is_symlink() else path
            raise InputError(
                f"{named} is not named as source code, and a record embeds every file of a kernel. "
                f"If it may be published, give it one of the suffixes {' '.join(SUFFIXES)}"
            )
        return as_text(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def as_text(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeError:
        return BINARY_PREFIX + base64.b64encode(content).decode()


def as_bytes(text: str) -> bytes:
    is_binary = text.startswith(BINARY_PREFIX)
    return base64.b64decode(text.removeprefix(BINARY_PREFIX)) if is_binary else text.encode()


def dependencies(rule: str) -> list[Path]:
    """List the files in the rule for `make` that a compiler writes as its dependency file."""
    words = re.findall(r"(?:\\ |\S)+", re.sub(r"\\\r?\n", " ", rule).partition(": ")[2])
    return [Path(re.sub(r"\\([ #:])", r"\1", word).replace("$$", "$")).absolute() for word in words]
