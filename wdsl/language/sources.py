"""Finds, reads and parses the files of a workload."""

import os
import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from wdsl.base.diagnostics import Document, Problems, did_you_mean
from wdsl.base.errors import InputError
from wdsl.base.resources import bundled
from wdsl.language.syntax.parser import Statements, parse
from wdsl.language.syntax.text import document, read_text
from wdsl.model import Entry, workload

EXAMPLE_PREFIX = "example:"


def examples() -> dict[str, Path]:
    """Returns the bundled workloads, by the name that follows `example:`."""
    root = bundled("workloads")
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in sorted(root.rglob("*.wl"))}


def locate(name: str) -> Path:
    """Returns the file that the user means by a path or by `example:NAME`."""
    if not name.startswith(EXAMPLE_PREFIX):
        return Path(name)
    wanted, known = name.removeprefix(EXAMPLE_PREFIX).removesuffix(".wl"), examples()
    if wanted not in known:
        fix = did_you_mean(wanted, known) or f"there are {', '.join(known)}"
        raise InputError(f"no bundled workload is called {wanted}; {fix}")
    return known[wanted]


class Sources:
    """Opens a workload's files by key, which is a POSIX path relative to the directory of the main file."""

    def __init__(
        self, main: str, name: str, texts: Mapping[str, str], directory: Path, may_read: bool = True
    ) -> None:
        """Messages call the main file `name`. With `may_read`, files not in `texts` come from `directory`."""
        self.main, self.directory = main, directory
        self.read: dict[str, str] = {}
        """This holds the text of each file that has been opened."""
        self.problems = Problems()
        """Evaluating the files gathers their errors and warnings here."""
        self.cases: dict[int, list[Entry]] = {}
        """It also leaves here the cases of each innermost block, by the offset of the block's header."""
        self._name, self._texts, self._may_read = name, texts, may_read

    @classmethod
    def of_text(cls, text: str, name: str, directory: Path) -> Self:
        """Treats the text as a main file called `name` in `directory`."""
        main = Path(name).name or name
        return cls(main, name, {main: text}, directory)

    def key(self, written: str, user: str) -> str:
        """Returns the key of the path that the file with the key `user` wrote."""
        written = written.replace("\\", "/")
        is_absolute = written.startswith("~") or Path(written).is_absolute()
        return posixpath.normpath(
            written if is_absolute else posixpath.join(posixpath.dirname(user), written)
        )

    def open(self, key: str) -> tuple[Document, Statements]:
        """Parses a file. A fault in it is a `SourceError`, and a missing file is a plain `InputError`."""
        name = self._name if key == self.main else os.path.join(os.path.dirname(self._name), key)  # noqa: PTH118, PTH120
        opened = document(self._texts[key] if key in self._texts else self._read(key, name), name)
        self.read[key] = opened.text
        return opened, parse(opened)

    def _read(self, key: str, name: str) -> str:
        if not self._may_read:
            raise InputError(f"the record holds no file {key}")
        path = workload.locate(key, str(self.directory), {})
        try:
            # Opening a pipe or a terminal would wait for ever.
            if path.exists() and not path.is_file() and not path.is_dir():
                raise InputError(f"cannot read {name}: it is not a regular file")
            if path.is_file() and (target := path.resolve()).suffix.lower() != ".wl":
                what = f"leads to {target.name}" if path.is_symlink() else "is not one"
                raise InputError(f"`use` takes only .wl files, as a record embeds them, and {name} {what}")
            return read_text(path, name)
        except OSError as error:
            raise InputError(f"cannot read {name}: {error.strerror}") from None
