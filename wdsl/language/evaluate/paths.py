"""Works out where the paths of a case's data and code start, and checks that the code exists."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from wdsl.base.errors import InputError
from wdsl.model import Entry, Workload


def current_directory(seen_from: Path) -> str:
    """Give the current directory as a path from `seen_from`, or nothing if the two are the same."""
    here, there = (Path(os.path.realpath(each)) for each in (os.curdir, seen_from))
    home = os.path.realpath(os.path.expanduser("~"))  # noqa: PTH111 (Path's can raise)
    # A relative path into the home directory would spell its name, where a record writes `~`.
    if there.is_relative_to(home) or not here.is_relative_to(home):
        with suppress(ValueError):  # On another drive.
            return "" if here == there else Path(os.path.relpath(here, there)).as_posix()
    return here.as_posix()


def joined(directory: str, path: str) -> str:
    return path if path.startswith("~") or Path(path).is_absolute() else posixpath.join(directory, path)


def start_at(directory: str, entries: Iterable[Entry]) -> bool:
    return any(path.startswith(f"{directory}/") for path in named(entries))


def named(entries: Iterable[Entry]) -> Iterator[str]:
    for entry in entries:
        case = entry.case
        yield from filter(None, (each and each.code_path for each in (case.backend, case.baseline)))
        yield from (file.path for file in case.data_files())


def check_code_exists(workload: Workload) -> None:
    """Refuse a backend whose code is missing: a misspelt path must not pass for a backend that is absent.

    A workload that is rerun from a record is different: the record holds no library, so that is a skip.
    """
    for backend in workload.backends():
        if (written := backend.code_path) and written not in workload.moved:
            path = workload.locate(written)
            if not os.path.exists(path):  # noqa: PTH110 (Path's raises on a name that is too long)
                raise InputError(f"{backend}: cannot read {path}: No such file or directory")
