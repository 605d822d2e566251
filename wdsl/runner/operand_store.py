"""Makes the temporary directory in which a block's workers share costly operands."""

import shutil
import tempfile
from os import getpid
from pathlib import Path

import psutil

_PREFIX = "wdsl-operands-"


def operand_store() -> tempfile.TemporaryDirectory[str]:
    """Make a new directory, and remove those that killed runs left, which may hold gigabytes."""
    for path in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*-*"):
        owner = path.name.removeprefix(_PREFIX).partition("-")[0]
        if owner.isdecimal() and len(owner) < 10 and not psutil.pid_exists(int(owner)):
            shutil.rmtree(path, ignore_errors=True)
    return tempfile.TemporaryDirectory(prefix=f"{_PREFIX}{getpid()}-", ignore_cleanup_errors=True)
