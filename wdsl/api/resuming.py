"""Checks that an earlier run was of the same work, so that `--resume` may go on from it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from wdsl.api import provenance
from wdsl.api.output import existing_record
from wdsl.base.errors import InputError
from wdsl.model import Record, Row, Workload
from wdsl.model.record import Provenance, Settling
from wdsl.runner import privacy


def finished_record(path: Path, source: Provenance, workloads: Sequence[Workload]) -> Record | None:
    """Return the record at `path` if it is a complete one of these workloads, which leaves nothing to do."""
    existing = existing_record(path)
    if existing is None:
        return None
    code = provenance.reread(workloads, map(privacy.local_path, existing.source.code)) | source.code
    published = privacy.scrub(replace(existing, source=replace(source, code=code), results=())).source
    if _content(existing.source) != _content(published):
        raise InputError(f"cannot resume: the workload or its files have changed since {path} was made")
    return existing if existing.complete else None


def is_unchanged(workloads: Sequence[Workload], code: dict[str, str]) -> bool:
    return provenance.reread(workloads, code) == code


def _content(source: Provenance) -> Provenance:
    """An `ab` run may go on with another tolerance or budget, but not as a plain run."""
    ab = source.ab and Settling(tolerance=0)
    return replace(source, git_commit=None, git_dirty=None, git_date=None, stand_ins={}, ab=ab)


def fingerprint(source: Provenance, rows: Sequence[Row]) -> str:
    """Hash the sources and the plans. Only a journal that begins with this hash can be resumed."""
    planned = [(row.entry, row.job and (row.job.plan, row.job.target.versions)) for row in rows]
    return hashlib.sha256(msgspec.json.encode((_content(source), planned))).hexdigest()
