"""A workload: the cases of a `.wl` file, with what the file says about them and where they came from."""

import os
import posixpath
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from wdsl.model.backend import Backend
from wdsl.model.kinds import Case
from wdsl.model.target import holds_words


class Expectation(Struct, frozen=True):
    """An `expect` whose `where` holds for its case."""

    subject: Literal["rate", "time", "bandwidth", "speedup", "error", "loss", "balance"]
    operator: Literal["<", "<=", "==", ">=", ">"]
    limit: float
    """The limit is in operations a second, seconds or bytes a second, or is a plain ratio: 1% is 0.01."""
    within: float = 0.0
    """The limit is eased by this share of itself."""
    on: str | None = None
    text: str = ""
    """It is shown as this, with its value resolved and without its `where`: `rate >= 25 TFLOPS on "H100"`."""

    def is_for(self, device: str, path: str | None) -> bool:
        """Tell whether the device's name and the path that runs have, between them, every word of `on`."""
        return holds_words(f"{device} {path or ''}", self.on or "")


class Entry(Struct, frozen=True, gc=False):
    """A case in its place in a file."""

    name: str
    case: Case
    expects: tuple[Expectation, ...] = ()
    total: str = ""
    """Which of its block's `calls`-weighted totals this case counts in: the values of the axes at the
    block's level or above, as in `a = q4_K, tokens = 8`."""
    total_calls: int | None = None
    """The calls that the file gives that total on this backend, before `where` and `--only` leave cases out.
    None in a block that states no `calls`."""

    @property
    def block(self) -> str:
        return self.name.partition("/")[0]

    @property
    def identity(self) -> tuple[str, Case]:
        """Entries that agree in this differ at most in `calls`, and run once."""
        return self.name, self.case if self.case.calls == 1 else replace(self.case, calls=1)


class Source(Struct, frozen=True):
    """All that it takes to compile a workload again without its files."""

    main: str
    """This is the key in `files` of the file that was loaded."""
    files: dict[str, str]
    """The text of that file and of those it uses, by POSIX path relative to its directory."""
    overrides: tuple[str, ...] = ()
    """Each is `NAME=VALUE`, as given to `--set`."""
    only: tuple[str, ...] = ()
    device: str | None = None
    overrides_directory: str = ""
    """Relative paths in `overrides` start here, as seen from the main file's directory."""
    stand_in_directories: dict[str, str] = {}
    """Those in an override that `reproduce` added start here instead, by the override's name.

    Each, such as `CWD`, stands for the directory in which that `reproduce` ran."""
    prefix: str = ""
    """In a rerun from a record, this is the `FILE` in the names `FILE:NAME` that the first run gave."""


class Workload(Struct, frozen=True):
    entries: tuple[Entry, ...]
    source: Source
    directory: str
    """Relative paths of data and code start here."""
    warnings: tuple[str, ...] = ()
    moved: dict[str, str] = {}
    """In a rerun from a record, this says where each file that the text names now lies.

    A folder of data is there under its `folder_key`, and a stand-in directory under its `tree_key`."""
    unused_expects: int = 0
    """So many `expect`s apply to no case. `warnings` names them."""

    def backends(self) -> list[Backend]:
        """List each backend and baseline once."""
        named = (backend for entry in self.entries for backend in (entry.case.backend, entry.case.baseline))
        return [backend for backend in dict.fromkeys(named) if backend]

    def locate(self, path: str) -> Path:
        return locate(path, self.directory, self.moved)


def override_name(override: str) -> str:
    return override.partition("=")[0].strip().lower()


def locate(path: str, directory: str, moved: dict[str, str]) -> Path:
    """Give the file that one of a workload's paths leads to."""
    place = moved.get(path) or moved.get(folder_key(path)) or _in_moved_tree(path, moved)
    return Path(directory, os.path.expanduser(place))  # noqa: PTH111 (Path's can raise)


def _in_moved_tree(path: str, moved: dict[str, str]) -> str:
    for key, place in moved.items():
        start = posixpath.dirname(key)
        if key == tree_key(start) and path.startswith(f"{start.partition('/')[0]}/"):
            is_below = path.startswith(f"{start}/")
            return posixpath.join(
                place, path[len(start) + 1 :] if is_below else posixpath.relpath(path, start)
            )
    return path


def tree_key(directory: str) -> str:
    """Give the key that moves a directory, and with it all the paths that begin with the same name."""
    return f"{directory}/*"


def folder_key(path: str) -> str:
    """Give the one spelling of a folder, which no file's path has."""
    return posixpath.join(posixpath.normpath(path.replace("\\", "/")), "")
