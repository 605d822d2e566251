"""Locates the bundled files and the user's cache."""

import os
import tempfile
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def bundled(*parts: str) -> Path:
    """Return a path under `grammar`, `kernels` or `workloads`, in a wheel or in a checkout."""
    installed = _PACKAGE / "_data"
    return (installed if installed.is_dir() else _PACKAGE.parent).joinpath(*parts)


def cache_directory(name: str) -> Path:
    """Return a directory for what can be rebuilt.

    It is a temporary one if the user's cache is not writable.
    """
    import platformdirs

    directory = Path(os.environ.get("WDSL_CACHE") or platformdirs.user_cache_dir("wdsl")) / name
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        directory = Path(_stand_in_cache().name) / name
        directory.mkdir(parents=True, exist_ok=True)
    return directory


@cache
def _stand_in_cache() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="wdsl-cache-", ignore_cleanup_errors=True)
