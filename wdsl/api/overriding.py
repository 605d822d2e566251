"""Adds the user's overrides to a record's, and keeps the user's files apart from those that it holds.

The new paths start at a stand-in for the current directory, such as `CWD`. So `k.py` may be both the record's
file and the user's, and the new record does not say where it was made.
"""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path

from msgspec.structs import replace

from wdsl.base.errors import InputError
from wdsl.language.evaluate.paths import joined
from wdsl.model.record import Provenance
from wdsl.model.workload import override_name
from wdsl.runner import privacy

_PATH = re.compile(r'"([^"\n]*?)(?::\w+)?"')
"""Any text may be a path. That of a `call` ends before the function's name."""


def stand_in(source: Provenance, overrides: Sequence[str]) -> str:
    """Name a directory that the record does not use, and so deep that no `..` of the overrides leaves it."""
    starts = (start for each in source.workloads for start in each.stand_in_directories.values())
    used = {path.partition("/")[0].lower() for path in chain(starts, source.code, source.data)}
    name = next(f"CWD{end}" for end in chain([""], count(2)) if f"cwd{end}" not in used)
    depth = max((re.split(r"[/\\]", path).count("..") for path in _paths(overrides)), default=0)
    return name + "/sub" * depth


def overridden(source: Provenance, overrides: Sequence[str], start: str) -> Provenance:
    """Each override replaces the record's with its name, and its relative paths begin at `start`."""
    names = dict.fromkeys(map(override_name, overrides))
    with_text = {override_name(each): start for each in overrides if '"' in each}
    workloads, kept_paths = [], []
    for workload in source.workloads:
        kept = [each for each in workload.overrides if override_name(each) not in names]
        starts = {name: each for name, each in workload.stand_in_directories.items() if name not in names}
        workloads.append(
            replace(workload, overrides=(*kept, *overrides), stand_in_directories=starts | with_text)
        )
        for each in kept:
            directory = starts.get(override_name(each), workload.overrides_directory)
            kept_paths += [joined(directory, path) for path in _paths([each])]
        kept_paths += _paths(workload.files.values())
    return _without_own_files(replace(source, workloads=tuple(workloads)), overrides, kept_paths)


def _without_own_files(source: Provenance, overrides: Sequence[str], kept_paths: Sequence[str]) -> Provenance:
    """An absolute path has no stand-in, so the record must give up what it holds under one of the user's."""
    code, data = dict(source.code), dict(source.data)
    for path in filter(Path.is_absolute, map(_here, _paths(overrides))):
        held = [written for written in (*code, *data) if _here(written).is_relative_to(path)]
        if held and path in map(_here, kept_paths):
            raise InputError(
                f"the record has its own {path}; name yours by a relative path, to tell them apart"
            )
        for written in held:
            code.pop(written, None)
            data.pop(written, None)
    return replace(source, code=code, data=data)


def _paths(texts: Iterable[str]) -> list[str]:
    return [path for text in texts for path in _PATH.findall(text)]


def _here(written: str) -> Path:
    return Path(os.path.expanduser(privacy.local_path(written.replace("\0", ""))))  # noqa: PTH111 (Path's can raise)
