"""Decides where a run's record and journal go, and saves the record."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from filelock import FileLock, Timeout

from wdsl.base.errors import InputError
from wdsl.model import Record
from wdsl.model.record_file import read_record, write_record


def _check_writable(path: Path) -> None:
    """Find a bad path before the run, not after it."""
    if path.suffix.lower() == ".wl":
        raise InputError(f"{path} looks like a workload; give the record a name that ends in .json")
    try:
        if path.is_dir():
            raise InputError(f"cannot write the record to {path}: it is a directory")
        if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
            raise InputError(f"cannot write the record to {path}: it is read-only")
        if _holds_something(path) and not existing_record(path):
            raise InputError(
                f"cannot write the record to {path}: that file is not a record that this wdsl can read. "
                "Choose another name, or delete it"
            )
        if journal := journal_path(path):
            journal.exists()  # Raises if the name is too long.
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise InputError(f"cannot write the record to {path}: {error.strerror}") from None


@contextmanager
def reserved(path: Path | None) -> Iterator[None]:
    """Check the path, and keep other runs from it. The system lets go of a killed run's lock."""
    if path:
        _check_writable(path)
    if not (path and journal_path(path)):
        yield
        return
    target = path.resolve()
    lock_path = target.with_name(f".{target.name}.lock")
    lock = FileLock(lock_path, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another run is writing {path}; wait for it, or choose another name") from None
    except (OSError, NotImplementedError):
        pass  # Some clusters' file systems have no locks.
    try:
        yield
    finally:
        with suppress(OSError):
            lock_path.unlink()
        lock.release()


def make_directory(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise InputError(f"cannot write to the directory {path}: {error.strerror}") from None


def journal_path(path: Path) -> Path | None:
    return path.with_name(path.name + ".journal") if path.is_file() or not path.exists() else None


def existing_record(path: Path) -> Record | None:
    if path.is_file():
        with suppress(InputError):
            return read_record(path)
    return None


def save(record: Record, path: Path, resumed: bool) -> Path | None:
    """Write the record and return its path. A record of only skips is not written over one with results.

    An incomplete record takes the place of no file but the one that it resumed.
    """
    existing = existing_record(path)
    if record.complete and existing and _has_results(existing) and not _has_results(record):
        return None
    beside = _incomplete_path(path)
    if not record.complete and _holds_something(path) and (not existing or existing.complete or not resumed):
        path = beside
    write_record(record, path)
    if record.complete and _has_results(record) and _is_incomplete(beside):
        beside.unlink()
    return path


def _incomplete_path(path: Path) -> Path:
    """Return the first `.incomplete` name beside the path that is free or holds an incomplete record."""
    names = (path.with_name(f"{path.stem}.incomplete{end}{path.suffix}") for end in chain([""], count(2)))
    return next(name for name in names if not os.path.lexists(name) or _is_incomplete(name))


def _is_incomplete(path: Path) -> bool:
    record = existing_record(path)
    return record is not None and not record.complete


def _holds_something(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _has_results(record: Record) -> bool:
    return any(result.status != "skipped" for result in record.results)
