"""Takes the user's name, the host's name and the home directory out of a record."""

import getpass
import os
import re
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from wdsl.record import BINARY_PREFIX, Record

_FREE_TEXT = frozenset({"reason", "warnings", "fault", "note", "details", "variables", "versions", "system"})
"""Keys whose strings come from outside. Only there are names replaced: a host may be called `cpu`."""
_SOURCE_TEXT = frozenset({"files", "code"})
_UNTOUCHED = frozenset({"host", "samples"})
_COMMENT = re.compile(r'^((?:[^"#\n]|"[^"\n]*")*)(#(?!\s*(?:include|define|if|el)).*)$', re.MULTILINE)
_C_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|(//[^\n]*|/\*[\s\S]*?(?:\*/|\Z))')
_C_SUFFIXES = (".c", ".h", ".cl", ".comp", ".glsl", ".inc")


def scrub(record: Record) -> Record:
    scrubbed: Record = msgspec.convert(_Scrubber().value(msgspec.to_builtins(record), None), Record)
    return scrubbed


def scrub_message(text: str) -> str:
    return _Scrubber().text(text, "free")


def public_path(path: Path) -> str:
    """One that still leads there, if it can: as given, or else relative, where that hides the names."""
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


class _Scrubber:
    def __init__(self) -> None:
        users = set()
        with suppress(KeyError, OSError):
            users.add(getpass.getuser())
        hosts = {socket.gethostname(), socket.gethostname().partition(".")[0]}
        self._words = [
            (re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"), stand_in)
            for names, stand_in in ((hosts, "<host>"), (users, "<user>"))
            for name in sorted(filter(None, names), key=len, reverse=True)
        ]
        # A directory of that name; at a path's end too, where a case's name or a division cannot be meant.
        self._paths = [
            (re.compile(pattern.format(re.escape(user))), r"\1USER")
            for user in users
            for pattern in (r"([/\\]){}(?=[/\\])", r"""((?:^|["'\s=])/(?:[\w.-]+/)+){}(?![\w.-])""")
        ]
        if home := _home():
            self._paths.insert(0, (re.compile(rf"(?<![\w.-]){re.escape(home)}(?![\w.-])"), "~"))

    def value(self, value: Any, mode: str | None) -> Any:
        if isinstance(value, str):
            return self.text(value, mode)
        if isinstance(value, list | tuple):
            return [self.value(item, mode) for item in value]
        if not isinstance(value, dict):
            return value
        if mode == "source":
            return {self.text(name, None): self._source(name, text) for name, text in value.items()}
        if mode:
            return {self.text(key, None): self.value(item, mode) for key, item in value.items()}
        return {
            self.text(key, None): item if key in _UNTOUCHED else self.value(item, _mode(key))
            for key, item in value.items()
        }

    def text(self, text: str, mode: str | None) -> str:
        if "/" in text or "\\" in text:
            for pattern, stand_in in self._paths:
                text = pattern.sub(stand_in, text)
        if mode == "free":
            for pattern, stand_in in self._words:
                text = pattern.sub(stand_in, text)
        return text

    def _source(self, name: str, text: str) -> str:
        """Names are replaced only in comments, so that the file keeps its meaning."""
        if text.startswith(BINARY_PREFIX):
            return text
        comment = _C_COMMENT if name.endswith(_C_SUFFIXES) else _COMMENT
        return comment.sub(
            lambda found: (found[1] or "") + self.text(found[2] or "", "free"), self.text(text, None)
        )


def _mode(key: str) -> str | None:
    return "free" if key in _FREE_TEXT else "source" if key in _SOURCE_TEXT else None
