"""A file's bytes to the text that the parser reads."""

import codecs
import re
from pathlib import Path

from wdsl.base.diagnostics import Diagnostic, Document, SourceError, Span
from wdsl.base.errors import InputError

MOST_BYTES = 4 << 20

_LINE_ENDING = re.compile("[\r\x85\u2028\u2029]")
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff]")


def read_text(path: Path, name: str) -> str:
    """The file's text. `name` is what messages call it. Reads no further than the limit on size."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        reason = "it is a directory" if isinstance(error, IsADirectoryError) else error.strerror
        raise InputError(f"cannot read {name}: {reason}") from None
    _check_size(len(content), name)
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        before = _normalize(content[: error.start].decode(encoding, "replace"))
        span = Span(Document(name, _normalize(content.decode(encoding, "replace"))), len(before), len(before))
        message = f"this is not {encoding.upper()} text (byte 0x{content[error.start]:02x})"
        raise SourceError(Diagnostic(span, message, "save the file as UTF-8")) from None


def document(text: str, name: str) -> Document:
    """The text without a byte-order mark and with `\\n` for every line ending."""
    _check_size(len(text), name)
    result = Document(name, _normalize(text))
    if control := _CONTROL.search(result.text):
        message = f"a workload is text, and this is the control character U+{ord(control[0]):04X}"
        fix = "save the file as UTF-8, or as UTF-16 with a byte-order mark" if control[0] == "\0" else None
        raise SourceError(Diagnostic(Span(result, *control.span()), message, fix))
    return result


def _normalize(text: str) -> str:
    return _LINE_ENDING.sub("\n", text.lstrip("\ufeff").replace("\r\n", "\n"))


def _check_size(size: int, name: str) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{name}: a workload file over {MOST_BYTES >> 20} MiB is refused")
