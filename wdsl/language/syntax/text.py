"""Reads a `.wl` file, and makes its text fit for the parser."""

import re
from pathlib import Path

from wdsl.base.diagnostics import Diagnostic, Document, SourceError, Span
from wdsl.base.errors import InputError
from wdsl.base.text import decode

MOST_BYTES = 4 << 20

_LINE_ENDING = re.compile("\r\n|[\r\x85\u2028\u2029]")
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff]")


def read_text(path: Path, name: str) -> str:
    """Returns the file's text, and reads no further than the limit on size. Messages call it `name`."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        reason = "it is a directory" if isinstance(error, IsADirectoryError) else error.strerror
        raise InputError(f"cannot read {name}: {reason}") from None
    _check_size(len(content), name)
    try:
        return decode(content)
    except UnicodeDecodeError as error:
        before = normalize(error.object[: error.start].decode(error.encoding, "replace"))
        shown = Document(name, normalize(error.object.decode(error.encoding, "replace")))
        encoding = error.encoding.upper().removesuffix("-LE").removesuffix("-BE")
        message = f"this is not {encoding} text (byte 0x{error.object[error.start]:02x})"
        span = Span(shown, len(before), len(before))
        raise SourceError(Diagnostic(span, message, "save the file as UTF-8")) from None


def document(text: str, name: str) -> Document:
    """Returns the normalized text under its name. It refuses control characters and too long a text."""
    _check_size(len(text), name)
    result = Document(name, normalize(text))
    if control := _CONTROL.search(result.text):
        message = f"a workload is text, and this is the control character U+{ord(control[0]):04X}"
        fix = "save the file as UTF-8, or as UTF-16 with a byte-order mark" if control[0] == "\0" else None
        raise SourceError(Diagnostic(Span(result, *control.span()), message, fix))
    return result


def normalize(text: str) -> str:
    """Drops a byte-order mark, and puts `\\n` for every line ending."""
    return _LINE_ENDING.sub("\n", text.lstrip("\ufeff"))


def _check_size(size: int, name: str) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{name}: a workload file over {MOST_BYTES >> 20} MiB is refused")
