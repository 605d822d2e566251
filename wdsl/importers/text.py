"""Turns a stream of bytes into clean lines, however it was saved, a block at a time."""

import codecs
import gzip
import math
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import charset_normalizer

from wdsl.base.errors import InputError

BLOCK_BYTES = 1 << 20

NumberedLines = Iterable[tuple[int, str]]

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
"""The likeliest is first. Latin-1 takes any byte, as in a log where a program printed half a character."""
_NOT_TEXT = {
    (b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "it is compressed; unpack it into `wdsl import -`",
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "it is a spreadsheet or an archive; save the sheet as CSV",
    (b"version https://git-lfs",): "it is a Git LFS pointer; fetch its data with `git lfs pull`",
}
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_MARGIN = re.compile(r"^(?: ?>)+ ?", re.MULTILINE)
"""This matches the margin of a quotation in Markdown or mail."""
_ESCAPED_UNDERSCORE = re.compile(r"\\(?<!\\\\)_")
"""Markdown writes this. After a second backslash it is part of a path in JSON."""
_FULL_WIDTH_OFFSET = 0xFEE0
_PLAINER = str.maketrans(
    dict.fromkeys(map(ord, "\xa0\u2009\u202f\u3000"), " ")
    | dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"), "")
    | dict.fromkeys(map(ord, "\u201c\u201d"), '"')
    | dict.fromkeys(map(ord, "\xb5\u03bc"), "u")
    | {ord(letter) + _FULL_WIDTH_OFFSET: letter for letter in "0123456789,"}
    | {0xD7: "x", 0x2019: "'"}
)
"""This undoes what word processors and web pages do to pasted text."""


class Block(NamedTuple):
    first_line: int
    text: str
    """The text is whole lines, joined by `\\n`. Only a line longer than a block is cut."""


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """Opens a file, and unpacks it if its name ends in `.gz`."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield cast(BinaryIO, stream)
    except (EOFError, zlib.error):
        raise InputError("it is cut short or damaged") from None


def blocks(start: bytes, rest: BinaryIO) -> Iterator[Block]:
    """Decodes and cleans the stream, of which `start` has been read already."""
    for magic, reason in _NOT_TEXT.items():
        if start.startswith(magic):
            raise InputError(reason)
    decoder = codecs.getincrementaldecoder(_encoding(start))("replace")
    number, pending, data = 1, "", start
    while data:
        following = rest.read(BLOCK_BYTES)
        text = pending + decoder.decode(data, final=not following)
        end = (max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1 if following else 0) or len(text)
        block = Block(number, _cleaned(text[:end]).removesuffix("\n"))
        yield block
        number, pending, data = number + block.text.count("\n") + 1, text[end:], following


def _encoding(start: bytes) -> str:
    """Asks charset-normalizer about the first block."""
    # A full block may end inside a character, but no character goes on after an aligned pair of ASCII bytes.
    end = len(start)
    while len(start) == BLOCK_BYTES and (end % 2 or not start[end - 2 : end].isascii()):
        end -= 1
    # Logs and tables are nothing like prose, so no amount of what the library calls mess rules one out.
    matches = charset_normalizer.from_bytes(
        start[:end], cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    return min((match.encoding for match in matches), key=_ENCODINGS.index)


def lines(of: Iterable[Block]) -> NumberedLines:
    for block in of:
        yield from enumerate(block.text.split("\n"), block.first_line)


def _cleaned(text: str) -> str:
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_PLAINER))
    text = _COLOUR.sub("", text)
    if ">" in text:
        text = _MARGIN.sub("", text)
    return _ESCAPED_UNDERSCORE.sub("_", text).replace("`", " ").replace("\x1a", "")


def plain(text: str, longest: int = 60) -> str:
    """Makes foreign text short, and harmless in a string, a comment or a message."""
    kept = "".join(letter if letter.isprintable() else " " for letter in text[: 4 * longest])
    return " ".join(kept.replace('"', "'").split())[:longest].strip()
