"""Asks git about the commit of a workload, and for the earlier versions of a record.

A stranger's workload may come with a `.git` directory, whose configuration can name programs for `git status`
to run: a file monitor, filters, a transport. All are turned off.
"""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wdsl.base.errors import InputError

_QUICK_SECONDS, _LOG_SECONDS = 10, 600


class Version(NamedTuple):
    commit: str
    date: str
    content: bytes


def state(directory: str) -> tuple[str | None, bool | None]:
    """Return the commit and whether tracked files differ from it. Either is None if git cannot tell."""
    commit = _git(directory, [], "rev-parse", "HEAD")
    keys = _git(directory, [], "config", "--list", "--name-only", "--null") if commit else None
    if keys is None:
        return commit, None
    filters = [key for key in keys.split("\0") if key.startswith("filter.")]
    options = ("--porcelain", "--untracked-files=no", "--ignore-submodules=dirty")
    changes = _git(directory, filters, "status", *options)
    return commit, None if changes is None else bool(changes)


def commit_date(directory: str) -> str | None:
    return _git(directory, [], "log", "-1", "--no-show-signature", "--format=%cI") or None


def versions(path: Path) -> Iterator[Version]:
    """Yield what the file held after each commit of this branch that changed it, the oldest first."""
    directory = str(path.parent)
    options = ("--follow", "--first-parent", "--no-show-signature", "--diff-filter=d", "--raw", "--no-abbrev")
    arguments = ("--literal-pathspecs", "log", *options, "--format=%H %cI", "--", path.name)
    if not (log := _output(directory, [], arguments, _LOG_SECONDS)):
        raise InputError(f"git has no commit of {path}")
    # A commit's line is followed by `:MODE MODE BLOB BLOB STATUS PATH`.
    found = re.findall(r"^(\w+) (\S+)\n+:\d+ \d+ \w+ (\w+) ", os.fsdecode(log), re.MULTILINE)
    for commit, date, blob in reversed(found):
        if (content := _output(directory, [], ("cat-file", "blob", blob), _LOG_SECONDS)) is None:
            raise InputError(f"this clone lacks the contents of {path} in commit {commit[:12]}")
        yield Version(commit, date, content)


def _git(directory: str, emptied_keys: list[str], *arguments: str) -> str | None:
    output = _output(directory, emptied_keys, arguments, _QUICK_SECONDS)
    return None if output is None else os.fsdecode(output).strip()


def _output(
    directory: str, emptied_keys: list[str], arguments: tuple[str, ...], seconds: int
) -> bytes | None:
    if any("=" in key for key in emptied_keys):
        return None  # -c cannot spell it.
    emptied = (word for key in ("core.fsmonitor", *emptied_keys) for word in ("-c", f"{key}="))
    try:
        return subprocess.run(
            ["git", *emptied, "--no-optional-locks", "-C", directory, *arguments],
            env=os.environ | {"GIT_ALLOW_PROTOCOL": "none"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
            check=True,
        ).stdout
    except (OSError, UnicodeError, subprocess.SubprocessError):
        return None
