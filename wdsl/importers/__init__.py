"""Turns other tools' logs, lists of shapes and models into the text of a `.wl` file.

    >>> import io
    >>> import_file(io.BytesIO(b"m,n,k\\n64,16,32\\n")).notes
    ('1 case from a table of sizes',)

Each kind of input is a source, which has a module of its own and a row in `SOURCES`.

    logs                           reads what libraries, benchmarks and profilers write
    models                         reads the layers of a model
    tables                         reads CSV and other tables

The other modules serve them all, in this order.

    source     says what the module of a source declares
    text       turns bytes into clean, numbered lines
    problem    turns a foreign product into the nearest one that wdsl can express
    tally      counts the calls and the times of each distinct problem
    writer     writes the `.wl` text
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from wdsl.base.diagnostics import series
from wdsl.base.errors import InputError
from wdsl.importers import text
from wdsl.importers.logs import (
    backend_ops,
    benchdnn,
    cublaslt,
    mkl,
    onednn,
    rocblas,
    torch_trace,
    tunableop,
    vulkan_perf,
)
from wdsl.importers.models import cases as models
from wdsl.importers.models import gguf, reading
from wdsl.importers.source import Source, TextSource
from wdsl.importers.tables import cutlass, table
from wdsl.importers.tally import Found, Options, Tally
from wdsl.importers.writer import workload_text

_LOGS = (
    vulkan_perf.SOURCE,
    backend_ops.SOURCE,
    onednn.SOURCE,
    mkl.SOURCE,
    tunableop.SOURCE,
    rocblas.SOURCE,
    cublaslt.SOURCE,
    cutlass.SOURCE,
)
"""The lines of these logs may stand anywhere among those of other programs."""
_DOCUMENTS = (torch_trace.SOURCE, models.CONFIG, benchdnn.SOURCE, table.SOURCE)
"""These are recognized by how they start, and are tried in this order."""
SOURCES: dict[str, Source] = {source.name: source for source in (*_LOGS, *_DOCUMENTS, models.GGUF)}
_MOST_COUNTED_NOTES = 20


class Imported(Struct, frozen=True):
    text: str
    notes: tuple[str, ...]
    """The notes say what was read, and then all that was dropped or left out."""


def import_file(
    file: str | Path | BinaryIO, source: str | None = None, top: int | None = None, row_major: bool = False
) -> Imported:
    """Imports a path, a buffered stream, or a model's name on the hub, which must be a `str`.

    `source` is a key of `SOURCES`, and `top` limits the cases.
    """
    chosen, tally = SOURCES.get((source or "").lower()), Tally()
    if source is not None and not chosen:
        known = series(list(SOURCES), "and")
        raise InputError(f"there is no source `{text.plain(source)}`; there are {known}")
    path = Path(file) if isinstance(file, str | Path) else None
    try:
        if isinstance(file, str | Path) and chosen in (None, models.CONFIG) and reading.is_checkpoint(file):
            if row_major:
                raise InputError("--row-major is for CSV and TSV, and a model has its own orientation")
            models.add(reading.read(file), tally)
            return _written(models.CHECKPOINT, tally, top, path)
        with text.opened(Path(file)) if isinstance(file, str | Path) else nullcontext(file) as stream:
            chosen = _read(stream, chosen, tally, Options(path, row_major))
        return _written(chosen, tally, top, path)
    except (InputError, OSError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot import {file if path else 'standard input'}: {reason}") from None


def _read(stream: BinaryIO, source: Source | None, tally: Tally, options: Options) -> Source:
    start = stream.read(text.BLOCK_BYTES)
    if not start:
        raise InputError("it is empty")
    if reading.is_safetensors(start):
        raise InputError("it is safetensors; give its path, so that its config and other shards are found")
    blocks = text.blocks(start, stream)
    if source is None and start.startswith(gguf.MAGIC):
        source = models.GGUF
    elif source is None:
        source, blocks = _recognize(blocks)
    if options.row_major and source is not table.SOURCE:
        raise InputError(f"--row-major is for CSV and TSV, and {source.title} has its own orientation")
    if isinstance(source, TextSource):
        source.read(text.lines(blocks), tally, options)
    else:
        models.add(gguf.read(start, stream, options.path), tally)
    if not tally.found:
        advice = [source.advice] if isinstance(source, TextSource) else []
        raise InputError(
            "; ".join([f"read as {source.title}, it has no matrix product", *tally.left_out(), *advice])
        )
    return source


def _recognize(blocks: Iterator[text.Block]) -> tuple[TextSource, Iterator[text.Block]]:
    """Returns the source and its blocks. The first block is always among them: it may name the device."""
    head, marked = next(blocks), None
    for block in chain([head], blocks):
        lowered = block.text.lower()
        for source in _LOGS + (_DOCUMENTS if block is head else ()):
            if source.recognizes(lowered):
                return source, _unmixed(source, chain([head], [] if block is head else [block], blocks))
        marked = marked or next((log for log in _LOGS if log.mark and log.mark in lowered), None)
    if marked:
        raise InputError(f"it looks like {marked.title}, but has no matrix product; {marked.advice}")
    titles = series([source.title for source in SOURCES.values()])
    raise InputError(f"it is not {titles}. For a table, {table.SOURCE.advice}")


def _unmixed(source: TextSource, blocks: Iterator[text.Block]) -> Iterator[text.Block]:
    """Refuses a second kind of log, since one program can write two that tell of the same calls."""
    for block in blocks:
        lowered = block.text.lower()
        for other in _LOGS:
            if other is not source and other.recognizes(lowered):
                choices = f"`--from {source.name}` or `--from {other.name}`"
                raise InputError(f"it holds both {source.title} and {other.title}; choose with {choices}")
        yield block


def _written(source: Source, tally: Tally, top: int | None, path: Path | None) -> Imported:
    cases = sorted(tally.found.values(), key=lambda found: found.weight(), reverse=True)
    kept = cases[:top]
    remarks = [*tally.remarks, *tally.left_out()]
    if len(kept) < len(cases):
        remarks.append(f"left out by --top: {_cases(len(cases) - len(kept))}, {_share(cases, len(kept))}")
    origin = f"{text.plain(path.name)}, {source.title}" if path else source.title
    comments = [f"From {origin}. Heaviest first.", *(f"{each[0].upper()}{each[1:]}." for each in remarks)]
    notes = (f"{_cases(len(kept))} from {source.title}", *_dropped(kept), *remarks)
    return Imported(workload_text(kept, source, comments), notes)


def _dropped(cases: Sequence[Found]) -> Iterator[str]:
    counts = Counter(note for found in cases for note in found.dropped)
    for note, count in counts.most_common(_MOST_COUNTED_NOTES):
        yield f"dropped from {_cases(count)}: {note}"
    if len(counts) > _MOST_COUNTED_NOTES:
        yield f"dropped: {len(counts) - _MOST_COUNTED_NOTES:,} more things, each named on its case"


def _share(cases: Sequence[Found], kept: int) -> str:
    place, measure = (0, "logged time") if cases[0].times else (1, "operations")
    weights = [found.weight()[place] for found in cases]
    return f"{sum(weights[kept:]) / sum(weights):.1%} of the {measure}"


def _cases(count: int) -> str:
    return f"{count:,} case{'s' * (count != 1)}"
