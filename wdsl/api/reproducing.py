"""Runs a record's workloads again, from the record alone."""

import os
import posixpath
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any

from msgspec.structs import replace

from wdsl.api import overriding, provenance, rebuilding
from wdsl.api.ab import ab
from wdsl.api.running import run
from wdsl.base.errors import InputError
from wdsl.model import Record, Workload
from wdsl.model.record import Provenance
from wdsl.model.record_file import PathLike
from wdsl.model.workload import folder_key, locate, tree_key
from wdsl.report.compare.records import Comparison, compare
from wdsl.report.compare.sides import compare_sides
from wdsl.runner import privacy

_MOST_FILES_SEARCHED = 100_000
_DEEPEST_PARENTS = 16


def reproduce(
    record: Record,
    *,
    data: Sequence[PathLike] = (),
    only: Sequence[str] = (),
    overrides: Sequence[str] = (),
    **options: Any,
) -> Record:
    """Run a record's workloads again and return a new record to `compare`. `options` are those of `run`.

    Data files are found by their hash: where the workload names them, or under the directories in `data`.
    `only` takes the place of the record's globs, and each of `overrides` that of one with its name.
    """
    if not record.source.workloads:
        raise InputError("the record holds no workload to run")
    start = overriding.stand_in(record.source, overrides)
    record = replace(record, source=overriding.overridden(record.source, overrides, start))
    found, missing = _data_files(record.source, [Path(each) for each in data])
    if missing and not (only or overrides):
        raise next(iter(missing.values()))
    with tempfile.TemporaryDirectory(prefix="wdsl-reproduce-") as scratch:
        directory = Path(scratch, *["up"] * _DEEPEST_PARENTS)
        directory.mkdir(parents=True)
        moved = _gather_data(found, Path(scratch, "data"))
        if options.get("allow_code"):
            moved |= _unpack_code(record.source, directory, Path(scratch))
        if overrides:
            moved[tree_key(start)] = str(Path.cwd())
        workloads = _compiled(record, only, str(directory), moved, missing)
        moved |= _libraries(workloads, start)
        # What a GPU does in seconds would take a software device hours.
        asked = options.get("device") is not None
        software = asked or any(target.type == "software" for target in record.environment.devices)
        options.setdefault("software", software)
        if made := record.source.ab:
            options.setdefault("resumable", False)  # The command has no `--resume`.
            return ab(
                workloads, tolerance=made.tolerance, budget_seconds=made.budget_seconds, **options
            ).record
        return run(workloads, **options)


def comparison(published: Record, rerun: Record, tolerance: float) -> Comparison:
    """Compare a rerun with its record. A rerun of `ab` also gets that command's verdicts."""
    made = rerun.source.ab
    sides = compare_sides(rerun, made.tolerance) if made else None
    return replace(compare(published, rerun, tolerance, reproducing=True), sides=sides)


def _libraries(workloads: Sequence[Workload], start: str) -> dict[str, str]:
    """No record holds a build of ggml, so those that it names are looked for from the current directory."""
    moved = {}
    for workload in workloads:
        here = {tree_key(each): "." for each in workload.source.stand_in_directories.values()}
        for lib in (backend.lib for backend in workload.backends()):
            if lib and not lib.startswith(f"{start}/"):
                moved[lib] = str(locate(privacy.local_path(lib), ".", here).absolute())
    return moved


def _compiled(
    record: Record,
    only: Sequence[str],
    directory: str,
    moved: dict[str, str],
    missing: dict[str, InputError],
) -> list[Workload]:
    """A data file that was not found is an error only if one of the chosen cases needs it."""
    try:
        workloads = rebuilding.rebuilt(record, only, directory, moved)
        needed = {written for each in workloads for written in provenance.data_paths(each)}
    except InputError as error:
        named = (each for written, each in missing.items() if PureWindowsPath(written).name in str(error))
        raise next(named, error) from None
    for written in needed & missing.keys():
        raise missing[written]
    return workloads


def _data_files(source: Provenance, places: Sequence[Path]) -> tuple[dict[str, Path], dict[str, InputError]]:
    found, missing = {}, {}
    for written, digest in source.data.items():
        try:
            found[written] = _find(written, digest, places)
        except InputError as error:
            missing[written] = error
    return found, missing


def _gather_data(found: dict[str, Path], scratch: Path) -> dict[str, str]:
    """Link the data files into folders like those that they came from, which hold nothing else.

    A checkpoint is then read with the recorded config and shards, whatever lies beside them now.
    """
    moved: dict[str, str] = {}
    folders: dict[str, Path] = {}
    for written, path in found.items():
        parent, name = posixpath.split(written.replace("\\", "/"))
        link = folders.setdefault(folder_key(parent), scratch / str(len(folders))) / name
        place = path
        with suppress(OSError, ValueError):  # Windows may allow no links. The files then stay where they are.
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.is_symlink():
                link.symlink_to(path)
            place = link
        moved[written] = str(place)
        moved.setdefault(folder_key(parent), str(place.parent))
    return moved


def _unpack_code(source: Provenance, directory: Path, scratch: Path) -> dict[str, str]:
    """Write the user's files with this machine's names in them, each as far from the others as it was."""
    moved = {}
    for written, text in source.code.items():
        try:
            content = privacy.restored(text, source.stand_ins.get(written, ()))
            # The code may spell a directory that has the user's name either way.
            for spelling in (written, privacy.local_path(written)):
                target = _place(spelling, directory, scratch)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot unpack the record's file {written!r}: {error}") from None
        moved[written] = str(target)
    return moved


def _place(written: str, directory: Path, scratch: Path) -> Path:
    path = PureWindowsPath(written)
    parts = path.parts[1:] if path.anchor else path.parts
    target = Path(posixpath.normpath(posixpath.join(directory.as_posix(), *parts)))
    if not target.resolve().is_relative_to(scratch.resolve()):
        raise InputError(f"the record's file {written!r} would lie outside the temporary directory")
    return target


def _find(written: str, digest: str, places: Sequence[Path]) -> Path:
    others = []
    for path in dict.fromkeys(_candidates(written, places)):
        if os.path.isfile(path):  # noqa: PTH113 (Path's raises on a name that is too long)
            if provenance.sha256(path) == digest:
                return path.absolute()
            if path.name == PureWindowsPath(written).name:
                others.append(str(path))
    differing = f"; {others[0]} has other contents" if others else ""
    raise InputError(
        f"cannot find the data file {written} (SHA-256 {digest[:16]}...){differing}. "
        "Give the directory that holds it with --data."
    )


def _candidates(written: str, places: Sequence[Path]) -> Iterator[Path]:
    """Yield the places where a data file may be, the likeliest first, as hashing a model takes seconds."""
    name = PureWindowsPath(written)
    for place in (*places, Path()):
        yield locate(privacy.local_path(written.replace("\0", "")), str(place), {})
        yield place / name.name
    for place in (*places, Path()):
        found = [
            path for path in islice(place.rglob("*"), _MOST_FILES_SEARCHED) if path.suffix == name.suffix
        ]
        yield from sorted(found, key=lambda path: path.name != name.name)
