"""Says which file of a checkpoint holds each tensor."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path, PureWindowsPath

import msgspec

from wdsl.base.errors import InputError
from wdsl.formats.files import lookup
from wdsl.formats.files.checkpoints import json_file
from wdsl.formats.files.entry import Entry

_LONE_FILE = "model.safetensors"
_INDEX = ".safetensors.index.json"


class _Index(msgspec.Struct):
    weight_map: dict[str, str]


class Shards:
    """`path` is the folder or any shard. With an index, only the shards that are asked for are opened."""

    def __init__(self, path: Path) -> None:
        is_folder = lookup.is_folder(path)
        self.path, self.folder = path, path if is_folder else path.parent
        self.index = _index_of_folder(path) if is_folder else _index_of_shard(path)
        self.missing: list[Path] = []
        """These shards are absent, and no index says what they hold."""
        self._headers: dict[str, dict[str, Entry]] = {}
        self._twice: dict[str, str] = {}
        self.places: Mapping[str, str] = (
            _weight_map(self.index)[0]
            if self.index
            else self._listed(_files_in(path) if is_folder else lookup.parts(path) or [path])
        )
        """This names each tensor's file."""

    def header(self, file: str) -> dict[str, Entry]:
        if file not in self._headers:
            if not lookup.is_safetensors(self.folder / file):
                raise InputError(f"{self.folder / file} is not a safetensors file")
            self._headers[file] = lookup.entries(self.folder / file)
        return self._headers[file]

    def file_of(self, tensor: str) -> str:
        file = self.places[tensor]
        if other := self._twice.get(tensor):
            raise InputError(f"{self.path} has {tensor!r} twice, in {file} and {other}: name one file")
        if tensor not in self.header(file):
            raise InputError(f"{self.index} puts {tensor!r} in {file}, which does not hold it")
        return file

    def require_bytes(self, path: Path, end: int) -> None:
        lookup.require_bytes(path, end)

    def _listed(self, files: list[Path]) -> dict[str, str]:
        places: dict[str, str] = {}
        present = {file for file in files if file.exists()}
        first_parts = {parts[0]: parts for file in present if (parts := lookup.parts(file))}
        self.missing = sorted({*files, *(part for each in first_parts.values() for part in each)} - present)
        for file in sorted(present):
            for tensor in self.header(file.name):
                if places.setdefault(tensor, file.name) != file.name:
                    self._twice[tensor] = file.name
        return places


def _files_in(folder: Path) -> list[Path]:
    if files := _ending_in(folder, ".safetensors"):
        return files
    if _ending_in(folder, (".bin", ".pt", ".pth")):
        raise InputError(f"{folder} has no safetensors file, and wdsl never loads PyTorch's pickles")
    raise InputError(f"{folder} is a folder with no safetensors file: name a file in it")


def _ending_in(folder: Path, suffix: str | tuple[str, ...]) -> list[Path]:
    try:
        return sorted(file for file in folder.iterdir() if file.name.endswith(suffix) and file.name[0] != ".")
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None


def _index_of_folder(folder: Path) -> Path | None:
    indexes = _ending_in(folder, _INDEX)
    indexes = [index for index in indexes if index.name == f"model{_INDEX}"] or indexes
    if len(indexes) > 1:
        raise InputError(f"{folder} has both {indexes[0].name} and {indexes[1].name}: name one shard")
    # An index is often left over when a model is saved again as one file.
    if not indexes or ((folder / _LONE_FILE).exists() and _LONE_FILE not in _weight_map(indexes[0])[1]):
        return None
    return indexes[0]


def _index_of_shard(path: Path) -> Path | None:
    return next((each for each in _ending_in(path.parent, _INDEX) if path.name in _weight_map(each)[1]), None)


def _weight_map(index: Path) -> tuple[dict[str, str], set[str]]:
    """Give each tensor's file, and all the files."""
    return _checked_map(index, lookup.identity(index))


@lru_cache(maxsize=16)
def _checked_map(index: Path, known_as: lookup.Identity) -> tuple[dict[str, str], set[str]]:
    try:
        places = msgspec.convert(json_file.read(index), _Index).weight_map
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{index} is damaged: {error}") from None
    files = set(places.values())
    for file in files:
        # Windows' rules know both kinds of slash, and drives.
        if file in ("", "..") or PureWindowsPath(file).name != file or not file.isprintable():
            raise InputError(f"{index} names {file[:100]!r}, which is no file of its own folder")
    return places, files
