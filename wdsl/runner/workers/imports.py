"""Sees which of the user's files Python runs in a worker, and has them compiled from their present text."""

import hashlib
import os
import sys
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from wdsl.hardware import code_files

_INSTALLED = {"site-packages", "dist-packages"}


class ImportWatch:
    """A watch lasts as long as the process, as imports do.

    Its audit hook also sees `runpy` and `importlib.util`.
    """

    def __init__(self, main: Path, workload_directory: Path) -> None:
        self._main = main
        self._own_folders = {main.resolve().parent, workload_directory}
        self._library_folders = {*map(_absolute, sys.path), _absolute(__file__).parents[2]}
        self._generated: set[Path] = set()
        self._digests: dict[Path, bytes] = {}
        sys.addaudithook(self._audit)

    def sha256(self) -> str | None:
        """Hash the main file, and the modules and libraries that it has loaded so far.

        Return None if it has loaded none.
        """
        if len(self._digests) < 2:
            return None
        return hashlib.sha256(b"".join(sorted(self._digests.values()))).hexdigest()

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "compile" and isinstance(arguments[1], str | os.PathLike):
            self._compiling(_absolute(arguments[1]))
        elif event == "open" and isinstance(arguments[0], str | os.PathLike):
            self._opening(_absolute(arguments[0]), flags=arguments[2])
        elif event == "ctypes.dlopen":
            self._loading(arguments[0])
        elif event == "import":  # It names a file only for a compiled extension.
            self._loading(arguments[1])

    def _loading(self, name: object) -> None:
        """A compiled library counts in the hash, though the record does not hold it."""
        if isinstance(name, str | os.PathLike) and self._is_own(path := _absolute(name)):
            self._digests[path] = hashlib.sha256(path.read_bytes()).digest()

    def _compiling(self, path: Path) -> None:
        if path == _absolute(self._main):
            path = self._main
        elif not self._is_own(path):
            return
        code_files.note(path)
        self._digests[path] = hashlib.sha256(path.read_bytes()).digest()

    def _opening(self, path: Path, flags: int) -> None:
        if path.suffix == ".py" and flags & (os.O_WRONLY | os.O_RDWR):
            self._generated.add(path)
        elif path.suffix == ".pyc":
            # Python would trust it after an edit that kept the source's size and its time to the second.
            with suppress(ValueError):
                if self._is_own(Path(source_from_cache(path))):
                    raise FileNotFoundError(path)

    def _is_own(self, path: Path) -> bool:
        """A user's file is in the kernel's or the workload's folder, or one the kernel put on the path."""
        if path in self._generated or _INSTALLED & set(path.parts) or not os.path.isfile(path):  # noqa: PTH113
            return False
        own = self._own_folders | (set(map(_absolute, sys.path)) - self._library_folders)
        for folder in path.parents:
            if folder in own:
                return True
            if folder in self._library_folders or folder.name.startswith("."):
                break
        return False


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (Path's keeps `..`)
