"""Writes a file so that a reader, or a crash, finds the old text or the new and never a part."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


def write_atomically(path: Path, content: bytes) -> None:
    """An existing file keeps its owner, its permissions and its hard links.

    Where only writing in place can keep them, that is done once a whole copy has fitted beside the file.
    """
    if path.exists() and not path.is_file():
        path.write_bytes(content)  # A device or a pipe must not be replaced.
        return
    path = path.resolve()
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            can_replace = _take_attributes(temporary, path)
            _write(file, content)
        if can_replace:
            temporary.replace(path)
        else:
            with path.open("r+b") as file:
                _write(file, content)
    finally:
        temporary.unlink(missing_ok=True)


def _take_attributes(temporary: Path, path: Path) -> bool:
    """Copy the file's owner and permissions, and say whether the temporary file can replace it unnoticed."""
    try:
        old, new = path.stat(), temporary.stat()
    except FileNotFoundError:
        return True
    with suppress(OSError):  # Some file systems have no permissions.
        shutil.copystat(path, temporary)
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        try:
            shutil.chown(temporary, old.st_uid, old.st_gid)
        except OSError:
            return not os.access(path, os.W_OK)
    return old.st_nlink <= 1


def _write(file: BinaryIO, content: bytes) -> None:
    file.write(content)
    file.truncate()
    file.flush()
    os.fsync(file.fileno())
