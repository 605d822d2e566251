"""Keeps the blocks of several files apart by name."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from wdsl.model.workload import Source, Workload


def with_distinct_blocks(workloads: Sequence[Workload]) -> Iterator[Workload]:
    """A block's name that several files use becomes `file:name`, as totals and verdicts go by names."""
    users = Counter(block for each in workloads for block in {entry.block for entry in each.entries})
    shared = {block for block, count in users.items() if count > 1}
    for workload, prefix in zip(workloads, prefixes([each.source for each in workloads]), strict=True):
        yield with_prefix(workload, prefix, shared)


def prefixes(sources: Sequence[Source]) -> list[str]:
    """Give each file a name of its own, to put before those of its blocks."""
    stems = [Path(each.main).stem for each in sources]
    return [
        source.prefix or (stem if stems.count(stem) == 1 else f"{stem}-{place}")
        for place, (source, stem) in enumerate(zip(sources, stems, strict=True), 1)
    ]


def with_prefix(workload: Workload, prefix: str, blocks: Collection[str]) -> Workload:
    entries = (
        replace(entry, name=f"{prefix}:{entry.name}") if entry.block in blocks else entry
        for entry in workload.entries
    )
    return replace(workload, entries=tuple(entries))
