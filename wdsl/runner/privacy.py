"""Takes the user's name, the host's name and the home directory out of a record."""

import getpass
import os
import re
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from wdsl.hardware import code_files
from wdsl.hardware.vulkan import spirv
from wdsl.model import Record

_FREE_TEXT = frozenset({"reason", "warnings", "fault", "note", "details", "variables", "versions", "system"})
"""The strings under these keys come from outside.

Only there are names replaced: a host may be called `cpu`.
"""
_UNTOUCHED = frozenset({"host", "samples"})

_DOUBLE, _SINGLE = r'"(?:[^"\\\n]|\\.)*"', r"'(?:[^'\\\n]|\\.)*'"
_TRIPLE = "|".join(rf"{quotes}(?:[^\\]|\\[\s\S])*?{quotes}" for quotes in ('"""', "'''"))
_C_TEXT = re.compile(rf"(?P<prose>//.*|/\*[\s\S]*?(?:\*/|\Z))|(?P<string>{_DOUBLE})|'\\?.'")
_PYTHON_TEXT = re.compile(
    rf"(?P<prose>#.*|{_TRIPLE}|(?<=__ = )(?:{_DOUBLE}|{_SINGLE}))|(?P<string>{_DOUBLE}|{_SINGLE})"
)
_OTHER_TEXT = re.compile(r'(?P<prose>#.*)|"[^"\n]*"')
_SHORTEST_NAME_IN_STRINGS = 3
"""A shorter name is likelier to be an escape or a subscript of einsum."""


class _Private(NamedTuple):
    """This marks a part of a text that must not be published."""

    start: int
    end: int
    stand_in: str


def scrub(record: Record) -> Record:
    scrubber, code, stand_ins = _Scrubber(), {}, {}
    for written, text in record.source.code.items():
        path = scrubber.text(written, None)
        code[path], places = scrubber.code(written, text)
        if places:
            stand_ins[path] = places
    rest = replace(record, source=replace(record.source, code={}))
    scrubbed: Record = msgspec.convert(scrubber.value(msgspec.to_builtins(rest), None), Record)
    return replace(scrubbed, source=replace(scrubbed.source, code=code, stand_ins=stand_ins))


def restored(text: str, stand_ins: Iterable[tuple[int, str]]) -> bytes:
    """Put this machine's names in place of a file's stand-ins.

    Where the record was made, that gives the file that ran.
    """
    user, host = _user(), socket.gethostname()
    names = {"~": Path(_home() or "~").as_posix(), "USER": user, "<user>": user, "<host>": host}
    names["<User>"] = user.capitalize()
    content = code_files.as_bytes(text)
    for offset, stand_in in sorted(stand_ins, reverse=True):
        if content.startswith(stand_in.encode(), offset) and names.get(stand_in):
            content = content[:offset] + os.fsencode(names[stand_in]) + content[offset + len(stand_in) :]
    return content


def local_path(written: str) -> str:
    """Put this user's name in place of the directory `USER` in a record's path."""
    return re.sub(r"(?<=[/\\])USER(?![^/\\])", lambda found: _user() or found[0], written)


def scrub_message(text: str) -> str:
    return _Scrubber().text(text, "free")


def public_path(path: Path) -> str:
    """Spell a path without private names.

    If possible it still leads there, as given or as a relative path.
    """
    scrubber, spellings = _Scrubber(), [str(path)]
    home = _home()
    with suppress(ValueError):  # On another drive.
        if not (home and path.absolute().is_relative_to(home)) or Path.cwd().is_relative_to(home):
            spellings.append(os.path.relpath(path))
    harmless = (each for each in spellings if scrubber.text(each, None) == each)
    return next(harmless, scrubber.text(str(path.absolute()), None))


def _home() -> str:
    with suppress(RuntimeError):
        home = Path.home()
        return str(home) if home.name else ""
    return ""


def _user() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return ""


class _Scrubber:
    def __init__(self) -> None:
        user, home, host = _user(), _home(), socket.gethostname()
        names = {user: "<user>", host.partition(".")[0]: "<host>", host: "<host>"}
        self._words = _as_words(names)
        self._source_words = _as_words({user.capitalize(): "<User>"} | names)
        self._paths = [(re.compile(rf"(?<![\w.-])({re.escape(home)})(?![\w.-])"), "~")] if home else []
        # A directory of that name; at a path's end too, where a case's name or a division cannot be meant.
        self._paths += [
            (re.compile(pattern.format(re.escape(user))), "USER")
            for pattern in (
                r"[/\\]({})(?=[/\\])",
                r"""(?:^|["'\s=])/(?:[\w.-]+/)+({})(?![\w.-])""",
                r'\bfile\(\s*(?:path\s*=\s*)?"[^"\n]*[/\\]({})"',
            )
            if user
        ]

    def value(self, value: Any, mode: str | None) -> Any:
        if isinstance(value, str):
            return self.text(value, mode)
        if isinstance(value, list | tuple):
            return [self.value(item, mode) for item in value]
        if not isinstance(value, dict):
            return value
        if value.get("name") == "file" and isinstance(path := value.get("path"), str):
            # It may name a folder, which the paths of the files in it must agree with.
            value = value | {"path": self.text(f"{path}/", None)[:-1]}
        if mode == "source":
            return {self.text(name, None): self._source(".wl", text)[0] for name, text in value.items()}
        if mode:
            return {self.text(key, None): self.value(item, mode) for key, item in value.items()}
        return {
            self.text(key, None): item if key in _UNTOUCHED else self.value(item, _mode(key))
            for key, item in value.items()
        }

    def text(self, text: str, mode: str | None) -> str:
        found = [*_find(self._paths, text)] if "/" in text or "\\" in text else []
        if mode == "free":
            found += _find(self._words, text)
        return _replaced(text, found)[0] if found else text

    def code(self, name: str, text: str) -> tuple[str, tuple[tuple[int, str], ...]]:
        """Return the scrubbed file and the places of its stand-ins."""
        content = code_files.as_bytes(text)
        text = content.decode(errors="surrogateescape")
        if content.startswith(spirv.MAGIC):
            # Its debugging information may hold paths, whose lengths must not change.
            for start, end, _ in _find(self._paths, text):
                offset, size = len(_encoded(text[:start])), len(_encoded(text[start:end]))
                content = content[:offset] + b"_" * size + content[offset + size :]
            return code_files.as_text(content), ()
        text, places = self._source(Path(name).suffix.lower(), text)
        return code_files.as_text(_encoded(text)), places

    def _source(self, suffix: str, text: str) -> tuple[str, tuple[tuple[int, str], ...]]:
        """Names go from comments, docstrings and code's strings, but identifiers and names of files stay."""
        syntax = (
            _C_TEXT if suffix in code_files.C_SUFFIXES else _PYTHON_TEXT if suffix == ".py" else _OTHER_TEXT
        )
        found = [*_find(self._paths, text)]
        for part in syntax.finditer(text):
            names = _find(self._source_words, text, *part.span())
            if part.lastgroup == "prose":
                found += names
            elif part.lastgroup == "string" and not part[0][:-1].endswith(code_files.SUFFIXES):
                found += (name for name in names if name.end - name.start >= _SHORTEST_NAME_IN_STRINGS)
        return _replaced(text, found)


def _as_words(stand_ins: dict[str, str]) -> list[tuple[re.Pattern[str], str]]:
    return [
        (re.compile(rf"(?:(?<![^\W_])|(?<=\\[nt]))({re.escape(name)})(?![^\W_])"), stand_in)
        for name, stand_in in stand_ins.items()
        if name
    ]


def _find(
    patterns: list[tuple[re.Pattern[str], str]], text: str, start: int = 0, end: int | None = None
) -> Iterator[_Private]:
    for pattern, stand_in in patterns:
        for found in pattern.finditer(text, start, len(text) if end is None else end):
            yield _Private(*found.span(1), stand_in)


def _replaced(text: str, found: list[_Private]) -> tuple[str, tuple[tuple[int, str], ...]]:
    """Return the text with stand-ins, and their offsets in bytes. Of overlapping parts, the first counts."""
    pieces, places, done, offset = [], [], 0, 0
    for start, end, stand_in in sorted(found, key=lambda each: (each.start, -each.end)):
        if start >= done:
            offset += len(_encoded(text[done:start]))
            places.append((offset, stand_in))
            pieces += [text[done:start], stand_in]
            done, offset = end, offset + len(stand_in)
    return "".join([*pieces, text[done:]]), tuple(places)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _mode(key: str) -> str | None:
    return "free" if key in _FREE_TEXT else "source" if key == "files" else None
