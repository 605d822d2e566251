"""Rebuilds the chosen cases of a record, under the names that the record gave them."""

from collections.abc import Sequence

from msgspec.structs import replace

from wdsl.api.shared_blocks import globs_within_file
from wdsl.language.load import from_source, name_matches, no_match, select
from wdsl.model import Record, Workload
from wdsl.model.block_names import prefixes, with_prefix


def rebuilt(record: Record, only: Sequence[str], directory: str, moved: dict[str, str]) -> list[Workload]:
    """`only` replaces the record's globs. It may name a block `FILE:NAME` with or without `FILE:`."""
    sources = record.source.workloads
    recorded = dict.fromkeys(name for result in record.results for name in (result.block, result.name))
    workloads, unmatched = [], list(only)
    for source, prefix in zip(sources, prefixes(sources), strict=True):
        prefixed = [name.removeprefix(f"{prefix}:") for name in recorded if name.startswith(f"{prefix}:")]
        meanings = {glob: globs_within_file(glob, prefix, prefixed) for glob in only}
        globs = tuple(dict.fromkeys(each for found in meanings.values() for each in found)) or source.only
        workload = from_source(
            replace(source, only=globs, prefix=prefix if prefixed else ""), directory, moved
        )
        if only:
            names = {entry.name for entry in workload.entries}
            globs = tuple(glob for glob in globs if any(name_matches(name, glob) for name in names))
            unmatched = [glob for glob in unmatched if set(globs).isdisjoint(meanings[glob])]
        if globs or not only:
            workloads += [with_prefix(each, prefix, prefixed) for each in select([workload], globs)]
    if unmatched:
        raise no_match(unmatched[0], sources, (result.name for result in record.results))
    return workloads
