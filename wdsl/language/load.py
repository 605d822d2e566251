"""Turns a `.wl` file into a workload. Any fault is an `InputError` whose text is the whole message."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from wdsl.base.diagnostics import Problems, SourceError, clip, series
from wdsl.base.errors import InputError
from wdsl.language.evaluate import paths
from wdsl.language.evaluate.arithmetic import MOST_INTEGER
from wdsl.language.evaluate.data_files import Tensors
from wdsl.language.evaluate.entries import Tally, entries_of
from wdsl.language.evaluate.overrides import Overrides
from wdsl.language.evaluate.resolve import Context
from wdsl.language.evaluate.scopes import Outline, Scope
from wdsl.language.evaluate.sweep import Sweep, SweepMaker
from wdsl.language.evaluate.unused import check_unreached, warn_of_unused_expects, warn_of_unused_lets
from wdsl.language.sources import Sources, locate
from wdsl.language.syntax.text import read_text
from wdsl.model import Backend, Case, Entry, Workload
from wdsl.model.workload import Source, override_name

_MOST_LISTED_NAMES = 30


def load(path: str | os.PathLike[str], overrides: Iterable[str] = (), only: Iterable[str] = ()) -> Workload:
    """Reads the workload at `path`, which may be `example:NAME`.

    Each of `overrides` is a `NAME=VALUE`, and each of `only` is a glob for the names of the cases to keep.
    """
    globs = tuple(only)
    return select([compile_file(path, tuple(overrides), globs)], globs)[0]


def compile_file(path: str | os.PathLike[str], overrides: tuple[str, ...], only: Sequence[str]) -> Workload:
    """Returns a workload for `select`. It is no error if a case that `only` leaves out is at fault."""
    name = os.fspath(path)
    file = locate(name)
    sources = Sources(file.name, name, {file.name: read_text(file, name)}, file.parent)
    return compile_sources(sources, overrides, only)


def loads(
    text: str,
    overrides: Iterable[str] = (),
    only: Iterable[str] = (),
    name: str = "workload.wl",
    directory: str | os.PathLike[str] = ".",
) -> Workload:
    """Does what `load` would for a file called `name` in `directory` that held this text."""
    sources, globs = Sources.of_text(text, name, Path(directory)), tuple(only)
    return select([compile_sources(sources, tuple(overrides), globs)], globs)[0]


def from_source(source: Source, directory: str, moved: dict[str, str]) -> Workload:
    """Rebuilds a workload for `select` from the texts in a record, and reads no `.wl` file.

    `moved` says where its other files now are, by their paths as written.
    """
    texts = Sources(source.main, source.main, source.files, Path(directory), may_read=False)
    stand_ins = source.stand_in_directories
    workload = compile_sources(
        texts, source.overrides, source.only, source.overrides_directory, moved, stand_ins
    )
    needed = {name: start for name, start in stand_ins.items() if paths.start_at(start, workload.entries)}
    source = replace(
        source, overrides_directory=workload.source.overrides_directory, stand_in_directories=needed
    )
    return replace(workload, source=source, moved=moved)


def compile_sources(
    sources: Sources,
    overrides: tuple[str, ...] = (),
    only: Sequence[str] = (),
    overrides_directory: str | None = None,
    data_paths: dict[str, str] | None = None,
    stand_in_directories: dict[str, str] | None = None,
) -> Workload:
    """Evaluates the files into cases. It raises their errors, and leaves their warnings in `sources`."""
    problems, directory = sources.problems, sources.directory
    if overrides_directory is None:
        overrides_directory = paths.current_directory(directory)
    starts = [
        (stand_in_directories or {}).get(override_name(each), overrides_directory) for each in overrides
    ]
    context = Context(Outline(sources, overrides, problems), problems, starts)
    leaves = [scope for scope in context.outline.scopes if scope.is_leaf]
    chosen = {
        leaf: None for leaf in leaves if not only or any(name_matches(leaf.name, glob) for glob in only)
    }
    tally = Tally()
    expanded = _expand(context, chosen, Tensors(directory, data_paths or {}), tally)
    sources.cases = {scope.header.start: entries for scope, entries in expanded.items()}
    entries = _with_total_calls(_merge(expanded, problems), tally)
    _warn_of_empty_blocks(context.outline, chosen, entries, problems)
    warn_of_unused_lets(context)
    check_unreached(context)
    unused_expects = warn_of_unused_expects(chosen, tally.applied_claims, problems)
    problems.raise_any()
    # A record is made to be published, so it names the directory only where a path depends on it.
    is_needed = overrides_directory in starts and paths.start_at(overrides_directory, entries)
    return Workload(
        tuple(entries),
        Source(
            sources.main,
            sources.read,
            overrides,
            overrides_directory=overrides_directory if is_needed else "",
        ),
        str(directory.absolute()),
        tuple(map(str, problems.warnings())),
        unused_expects=unused_expects,
    )


def _expand(
    context: Context, chosen: Collection[Scope], tensors: Tensors, tally: Tally
) -> dict[Scope, list[Entry]]:
    outline, problems = context.outline, context.problems
    overrides = Overrides(outline, problems)

    def expanded(sweep: Sweep) -> Iterator[Entry]:
        if sweep.scope in chosen:
            yield from entries_of(sweep, tensors, problems, tally)
        else:  # These will not run, and only tell how much of a total is left out.
            with suppress(SourceError):
                yield from entries_of(sweep, tensors, Problems(), tally)

    # All sweeps are counted before any is expanded. A single case is done at once, to let its columns go.
    pending: list[tuple[Scope, Sweep | list[Entry]]] = []
    for scope in outline.scopes:
        if scope.is_leaf:
            sweep = SweepMaker(context, scope, overrides, tensors).sweep()
            pending.append((scope, sweep if sweep.axes else list(expanded(sweep))))
    overrides.report_untaken()
    return {scope: list(expanded(work)) if isinstance(work, Sweep) else work for scope, work in pending}


def _with_total_calls(entries: list[Entry], tally: Tally) -> list[Entry]:
    totals: defaultdict[tuple[str, str, Backend], list[int]] = defaultdict(list)
    for place, entry in enumerate(entries):
        if (block := entry.block) in tally.weighted_blocks:
            totals[block, entry.total, entry.case.backend].append(place)
    counted = entries.copy()
    for total, places in totals.items():
        calls = tally.dropped_calls[total] + sum([entries[place].case.calls for place in places])
        for place in places:
            counted[place] = replace(entries[place], total_calls=calls)
    return counted


def _warn_of_empty_blocks(
    outline: Outline, chosen: Iterable[Scope], entries: list[Entry], problems: Problems
) -> None:
    top, *blocks = outline.scopes
    if not blocks and not top.lets and not top.used:
        problems.warn(top.header, "this file holds no block", "write `matmul NAME { shape = MxNxK }`")
    empty = {scope.block for scope in chosen} - {entry.block for entry in entries}
    for scope in blocks:
        if scope.level == 1 and scope.name in empty:
            problems.warn(scope.header, "`where` leaves this block no case")


def _merge(expanded: dict[Scope, list[Entry]], problems: Problems) -> list[Entry]:
    """Cases of one name that are equal but for `calls` run once. Different scopes add their calls."""
    merged: dict[tuple[str, Case], Entry] = {}
    for scope, entries in expanded.items():
        counted: set[int] = set()
        for entry in entries:
            first = merged.setdefault(key := entry.identity, entry)
            if first is not entry:
                calls = first.case.calls + (0 if id(first) in counted else entry.case.calls)
                if calls > MOST_INTEGER:
                    problems.add(scope.header, "this brings the sum of `calls` beyond the limit of 2**63")
                expects = tuple(dict.fromkeys(first.expects + entry.expects))
                counted.discard(id(first))
                entry = merged[key] = replace(first, case=replace(first.case, calls=calls), expects=expects)
            counted.add(id(entry))
    return list(merged.values())


def select(workloads: Sequence[Workload], globs: Sequence[str]) -> list[Workload]:
    """Keeps the cases whose name, or that of a block around them, matches a glob. Each must match one."""
    if not globs:
        return list(workloads)
    selected = []
    for workload in workloads:
        names = {entry.name for entry in workload.entries}
        found = {glob: {name for name in names if name_matches(name, glob)} for glob in globs}
        if chosen := set().union(*found.values()):
            entries = tuple(entry for entry in workload.entries if entry.name in chosen)
            source = replace(workload.source, only=tuple(filter(found.get, globs)))
            selected.append(replace(workload, entries=entries, source=source))
    for glob in globs:
        if not any(glob in workload.source.only for workload in selected):
            all_names = (entry.name for workload in workloads for entry in workload.entries)
            raise no_match(glob, [workload.source for workload in workloads], all_names)
    return selected


def no_match(glob: str, sources: Sequence[Source], all_names: Iterable[str]) -> InputError:
    names = list(dict.fromkeys(all_names))
    listed = ", ".join(map(clip, names[:_MOST_LISTED_NAMES])) or "none"
    more = f" and {len(names) - _MOST_LISTED_NAMES:,} more" if len(names) > _MOST_LISTED_NAMES else ""
    files = series([source.main for source in sources])
    whose = "its" if len(sources) == 1 else "their"
    return InputError(f"--only {glob} matches no case of {files}; {whose} names are: {listed}{more}")


def name_matches(name: str, glob: str) -> bool:
    name, glob = name.lower(), glob.lower().rstrip("/")
    return f"{name}/".startswith(f"{glob}/") or fnmatchcase(name, glob) or fnmatchcase(name, f"{glob}/*")
