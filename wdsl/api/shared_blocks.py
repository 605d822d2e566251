"""Applies `--only` to a record, where a block that several files share is called `FILE:NAME`."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from glob import escape

from wdsl.language.load import name_matches


def globs_within_file(glob: str, prefix: str, names: Iterable[str]) -> list[str]:
    """Spell a glob for one file's own names. The record has each of `names` as `prefix:NAME`."""
    file, _, rest = glob.partition(":")
    globs = [glob, rest] if rest and fnmatchcase(prefix.lower(), file.lower()) else [glob]
    for name in names:
        if name_matches(f"{prefix}:{name}", glob) and not any(name_matches(name, each) for each in globs):
            globs.append(escape(name))
    return globs


def matches(recorded_name: str, glob: str) -> bool:
    block, slash, rest = recorded_name.partition("/")
    prefix, _, block = block.rpartition(":")
    name = block + slash + rest
    globs = globs_within_file(glob, prefix, [name]) if prefix else [glob]
    return any(name_matches(name, each) for each in globs)
