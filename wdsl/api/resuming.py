"""Whether an earlier run was of the same work, so that `--resume` may go on from it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from wdsl.api.output import existing_record
from wdsl.errors import InputError
from wdsl.plan import Row
from wdsl.record import Provenance, Record
from wdsl.runner import privacy


def finished_record(path: Path, source: Provenance) -> Record | None:
    """A complete record of these very workloads leaves nothing to resume."""
    existing = existing_record(path)
    if existing is None:
        return None
    published = privacy.scrub(replace(existing, source=source, results=())).source
    if _content(existing.source) != _content(published):
        raise InputError(f"cannot resume: the workload has changed since {path} was made")
    return existing if existing.complete else None


def _content(source: Provenance) -> Provenance:
    return replace(source, git_commit=None, git_dirty=None)


def fingerprint(source: Provenance, rows: Sequence[Row]) -> str:
    """What a journal must begin with."""
    planned = [(row.entry, row.job and (row.job.plan, row.job.target.versions)) for row in rows]
    return hashlib.sha256(msgspec.json.encode((_content(source), planned))).hexdigest()
