"""Says what an operand's `file(...)` holds and which files it comes from, without loading numpy."""

from pathlib import Path
from typing import NamedTuple

from wdsl.formats.files import lookup
from wdsl.formats.files.checkpoints import search


class Described(NamedTuple):
    shape: tuple[int, ...]
    type_name: str
    scale_type: str = "auto"


def describe(path: Path, name: str | None) -> Described:
    if weights := search.find(path, name):
        return Described(weights.shape, weights.pieces[0].type_name, weights.pieces[0].scale_type)
    return Described(*lookup.describe(path, name))


def files(path: Path, name: str | None) -> list[Path]:
    """List the files that have a say in the values. A file that is named is the first, as it leads there."""
    if weights := search.find(path, name):
        return list(dict.fromkeys([*([] if lookup.is_folder(path) else [path]), *weights.files]))
    return lookup.files(path, name)
