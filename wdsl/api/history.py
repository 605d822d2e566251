"""Reads many records, or every commit of one, into a history."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from wdsl.api.git import versions
from wdsl.api.shared_blocks import matches
from wdsl.base.errors import InputError
from wdsl.model.record_file import PathLike, parse_record, read_record
from wdsl.report.compare.records import require_tolerance
from wdsl.report.history import series
from wdsl.report.history.series import History, Run
from wdsl.runner.privacy import public_path


def history(
    records: Sequence[PathLike] = (),
    *,
    git: PathLike | None = None,
    only: Sequence[str] = (),
    tolerance: float = 0.05,
) -> History:
    """Follow each case through the records at these paths, or through the commits of the record at `git`."""
    require_tolerance(tolerance)
    if bool(records) == (git is not None):
        raise InputError("give either records, or one record's path after --git")
    warnings: list[str] = []
    runs = list(_of_files(records) if git is None else _of_commits(Path(git), warnings))
    if not runs:
        raise InputError(warnings[-1])
    names = {reading.result.name for run in runs for reading in run if reading.device is not None}
    for glob in only:
        if not any(matches(name, glob) for name in names):
            raise InputError(f"--only {glob} matches no case that was run in these records")
    kept = {name for name in names if not only or any(matches(name, glob) for glob in only)}
    chosen = ([reading for reading in run if reading.result.name in kept] for run in runs)
    return replace(series.history(chosen, tolerance), warnings=tuple(warnings))


def _of_files(paths: Sequence[PathLike]) -> list[Run]:
    """Go by the date of each record's commit, and then by that of its run."""
    dated = []
    for path in dict.fromkeys(map(str, paths)):
        record = read_record(path)
        started, title = _seconds(record.environment.started), public_path(Path(path))
        dated.append(((_seconds(record.source.git_date) or started, started), series.run_of(record, title)))
    return [run for _, run in sorted(dated, key=lambda pair: pair[0])]


def _of_commits(path: Path, warnings: list[str]) -> Iterator[Run]:
    """A commit cannot be mended, so one whose file is no record is left out with a warning."""
    for commit, date, content in versions(path):
        try:
            record = parse_record(content, title := f"{commit[:10]}:{path.name}")
        except InputError as error:
            warnings.append(f"{error}; it is left out")
        else:
            yield series.run_of(record, title, commit, date)


def _seconds(date: str | None) -> float:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(date or "").timestamp()
    return 0.0
