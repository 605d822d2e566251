"""A stream of bytes to clean lines, however it was saved, a block at a time."""

import codecs
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from wdsl.base.errors import InputError

BLOCK_BYTES = 1 << 20

Lines = Iterable[tuple[int, str]]
"""Each with its number."""

_ENCODINGS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
}
_NOT_TEXT = {
    (b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "it is compressed; unpack it into `wdsl import -`",
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "it is a spreadsheet or an archive; save the sheet as CSV",
    (b"version https://git-lfs",): "it is a Git LFS pointer; fetch its data with `git lfs pull`",
}
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_MARGIN = re.compile(r"^(?: ?>)+ ?", re.MULTILINE)
"""Of a quotation in Markdown or mail."""
_FULL_WIDTH_OFFSET = 0xFEE0
_PLAINER = str.maketrans(
    {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)}
    | dict.fromkeys(map(ord, "\xa0\udca0\u2009\u202f\u3000"), " ")
    | dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"), "")
    | dict.fromkeys(map(ord, "\u201c\u201d"), '"')
    | dict.fromkeys(map(ord, "\xb5\u03bc"), "u")
    | {ord(letter) + _FULL_WIDTH_OFFSET: letter for letter in "0123456789,"}
    | {0xD7: "x", 0x2019: "'"}
)
"""Bytes that are not UTF-8 are taken as Windows-1252."""


class Block(NamedTuple):
    first_line: int
    text: str
    """Whole lines, joined by `\\n`. Only a line longer than a block is cut."""


def blocks(start: bytes, rest: BinaryIO) -> Iterator[Block]:
    """`start` is what has been read from the stream already."""
    for magic, reason in _NOT_TEXT.items():
        if start.startswith(magic):
            raise InputError(reason)
    encoding = next((name for marks, name in _ENCODINGS.items() if start.startswith(marks)), "utf-8")
    decoder = codecs.getincrementaldecoder(encoding)("surrogateescape" if encoding == "utf-8" else "replace")
    number, pending, data = 1, "", start
    while data:
        following = rest.read(BLOCK_BYTES)
        # Without its NULs, UTF-16 that has no mark, or that was appended to a log, reads as it should.
        text = pending + decoder.decode(data, final=not following).replace("\0", "")
        end = (max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1 if following else 0) or len(text)
        block = Block(number, _cleaned(text[:end]).removesuffix("\n"))
        yield block
        number, pending, data = number + block.text.count("\n") + 1, text[end:], following


def lines(of: Iterable[Block]) -> Lines:
    for block in of:
        yield from enumerate(block.text.split("\n"), block.first_line)


def _cleaned(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_PLAINER))
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if ">" in text:
        text = _MARGIN.sub("", text)
    return text.replace("\\_", "_").replace("`", " ").replace("\x1a", "")


def plain(text: str, longest: int = 60) -> str:
    """Foreign text that can stand in a string, a comment or a message, and do nothing there."""
    kept = "".join(letter if letter.isprintable() else " " for letter in text[: 4 * longest])
    return " ".join(kept.replace('"', "'").split())[:longest].strip()
