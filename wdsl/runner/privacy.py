"""Takes the user's name, the host's name and the home directory out of a record."""

import getpass
import os
import re
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from wdsl.record import Record

_FREE_TEXT = frozenset({"reason", "warnings", "fault", "note", "details", "variables", "versions", "system"})
"""Keys whose strings come from outside. Only there are names replaced: a host may be called `cpu`."""
_SOURCE_TEXT = frozenset({"files", "code"})
_UNTOUCHED = frozenset({"host", "dump", "samples"})
_COMMENT = re.compile(r'^((?:[^"#\n]|"[^"\n]*")*)(#(?!\s*(?:include|define|if|el)).*)$', re.MULTILINE)


def scrub(record: Record) -> Record:
    scrubbed: Record = msgspec.convert(_Scrubber().value(msgspec.to_builtins(record), None), Record)
    return scrubbed


def public_path(path: Path) -> str:
    """A path that still leads there: under the home directory, relative where that hides the name."""
    home, absolute = _home(), path.absolute()
    if not home or not absolute.is_relative_to(home):
        return str(path)
    if Path.cwd().is_relative_to(home):
        return os.path.relpath(absolute)
    return str("~" / absolute.relative_to(home))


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
        self._paths = [(re.compile(rf"(?<=[/\\]){re.escape(user)}(?=[/\\])"), "USER") for user in users]
        if home := _home():
            self._paths.insert(0, (re.compile(rf"(?<![\w.-]){re.escape(home)}(?![\w.-])"), "~"))

    def value(self, value: Any, mode: str | None) -> Any:
        if isinstance(value, str):
            return self._text(value, mode)
        if isinstance(value, list | tuple):
            return [self.value(item, mode) for item in value]
        if not isinstance(value, dict):
            return value
        if mode:
            return {self._text(key, None): self.value(item, mode) for key, item in value.items()}
        return {
            self._text(key, None): item if key in _UNTOUCHED else self.value(item, _mode(key))
            for key, item in value.items()
        }

    def _text(self, text: str, mode: str | None) -> str:
        if "/" in text or "\\" in text:
            for pattern, stand_in in self._paths:
                text = pattern.sub(stand_in, text)
        if mode == "source":
            return _COMMENT.sub(lambda line: line[1] + self._text(line[2], "free"), text)
        if mode == "free":
            for pattern, stand_in in self._words:
                text = pattern.sub(stand_in, text)
        return text


def _mode(key: str) -> str | None:
    return "free" if key in _FREE_TEXT else "source" if key in _SOURCE_TEXT else None
