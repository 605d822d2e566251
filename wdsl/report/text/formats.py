"""Makes the table of `wdsl model`: each format's size, loss and tokens a second, on each backend."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import astuple

from wdsl.model import Matmul, Record, Result
from wdsl.model.data import File
from wdsl.report.text import units
from wdsl.report.text.document import Bullets, Grid, Lines, Part, as_json, write
from wdsl.report.text.grid import render_grid
from wdsl.report.text.remarks import remarks
from wdsl.report.text.results import labels
from wdsl.report.text.totals import totals

_TOKENS_AXIS = re.compile(r"tokens = (\d+)(?:, )?")
_UPPER_BOUND = (
    "these are the products with the weights alone, so each rate is an upper bound: "
    "attention, norms and sampling take time too"
)


class Described(Struct, frozen=True):
    """Holds what a record does not tell of its model."""

    title: str
    size_bytes: Mapping[str, int]
    """The keys are the formats, each of which names a block."""
    notes: Sequence[str]


class Rate(Struct, frozen=True):
    format: str
    backend: str
    tokens: int
    tokens_per_second: float | None
    """This is None unless every layer was timed and verified."""
    bytes: int
    loss: float | None


def render(record: Record, described: Described, format: str) -> str:
    rates = list(_rates(record.results, described))
    if format == "json":
        return as_json({"rows": rates})
    if format == "csv":
        return render_grid(Rate.__struct_fields__, map(astuple, rates), "csv")
    devices = dict.fromkeys(_device(result) for result in record.results if result.plan)
    notes = [_UPPER_BOUND, *_of_loss(record.results), *described.notes]
    parts: list[Part] = [Lines([described.title, *devices]), _grid(rates), Bullets("Notes", notes)]
    return write(parts + remarks(record.results, labels(record.results)), format)


def _rates(results: Sequence[Result], described: Described) -> Iterator[Rate]:
    for total in totals(results):
        stated = _TOKENS_AXIS.search(total.axes)
        tokens = int(stated[1]) if stated else max(_matmul(result).n for result in total.results)
        seconds = sum(result.case.calls * (result.seconds or 0) for result in total.results)
        others = _TOKENS_AXIS.sub("", total.axes).removesuffix(", ")
        yield Rate(
            total.block,
            f"{total.backend} with {others}" if others else total.backend,
            tokens,
            None if total.is_partial else tokens / seconds,
            described.size_bytes[total.block],
            None if total.is_partial else _loss(total.results),
        )


def _loss(results: Sequence[Result]) -> float | None:
    """Give the root mean square of the layers' losses, by their numbers of weights.

    A layer that is kept as stored, or is in a plain type, adds none. Random blocks have no loss to tell.
    """
    squares = weights = 0.0
    for result in results:
        case = _matmul(result)
        if case.format and result.quantization_loss is None and not isinstance(case.a_data, File):
            return None
        count = case.calls * case.a_matrices * case.m * case.k
        squares, weights = squares + count * (result.quantization_loss or 0) ** 2, weights + count
    return math.sqrt(squares / weights) if squares else None


def _of_loss(results: Sequence[Result]) -> list[str]:
    real = {isinstance(_matmul(each).a_data, File) for each in results if each.quantization_loss is not None}
    if not real:
        return []
    values = "one real matrix of each shape" if real == {True} else "generated values in place of weights"
    return [f"loss is the error of wdsl's own rounding, on {values}"]


def _grid(rates: Sequence[Rate]) -> Grid:
    rows: dict[tuple[str, str], dict[int, Rate]] = {}
    for rate in rates:
        rows.setdefault((rate.format, rate.backend), {})[rate.tokens] = rate
    losses = [next(filter(None, (rate.loss for rate in own.values())), None) for own in rows.values()]
    columns = {
        "format": [format for format, _ in rows],
        "backend": [backend for _, backend in rows],
        "size": [units.memory(next(iter(own.values())).bytes) for own in rows.values()],
        "loss": [f"{100 * loss:.2g}%" if loss else "" for loss in losses],
    }
    for tokens in sorted({rate.tokens for rate in rates}):
        found = [own[tokens].tokens_per_second if tokens in own else None for own in rows.values()]
        title = "generation" if tokens == 1 else f"prompt of {tokens}"
        columns[title] = [
            "-" if not each else f"{each:,.0f}" if each >= 100 else units.digits(each) for each in found
        ]
    return Grid.of(columns, "Tokens a second")


def _device(result: Result) -> str:
    assert result.plan
    return f"{result.case.backend} on {result.plan.device}"


def _matmul(result: Result) -> Matmul:
    assert isinstance(result.case, Matmul)
    return result.case
