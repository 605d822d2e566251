"""Where a run's record and journal go."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from wdsl.errors import InputError
from wdsl.record import Record
from wdsl.record_file import read_record, write_record


def check_writable(path: Path) -> None:
    """Find a bad path before the run, not after it."""
    if path.suffix.lower() == ".wl":
        raise InputError(f"{path} looks like a workload; give the record a name that ends in .json")
    try:
        if path.is_dir():
            raise InputError(f"cannot write the record to {path}: it is a directory")
        if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
            raise InputError(f"cannot write the record to {path}: it is read-only")
        if journal := journal_path(path):
            journal.exists()  # Raises if the name is too long.
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise InputError(f"cannot write the record to {path}: {error.strerror}") from None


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


def save(record: Record, path: Path, resumed: bool) -> Path:
    """Write it, and say where: an incomplete record takes the place of no file but the one it resumed."""
    beside = path.with_name(f"{path.stem}.incomplete{path.suffix}")
    if not record.complete and path.is_file() and path.stat().st_size:
        existing = existing_record(path)
        if existing is None or existing.complete or not resumed:
            path = beside
    write_record(record, path)
    if record.complete and (superseded := existing_record(beside)) and not superseded.complete:
        beside.unlink()
    return path
