"""Makes a table of cases narrower by saying in lines above it what its rows would repeat."""

from collections.abc import Sequence

from wdsl.model import Case
from wdsl.report.text import columns
from wdsl.report.text.document import Grid
from wdsl.report.text.grid import WIDTH, natural_width

Table = dict[str, list[str]]

_MOST_LEGEND_LINES = 12
_MOST_WRAPPED_WIDTH = 40
_MOST_WRAPPING_COLUMNS = 2
"""With more columns of fields than this, a table that must wrap reads better with them joined."""


def fits(table: Table, width: int = WIDTH, gap: int = 2) -> bool:
    grid = Grid.of(table)
    return natural_width(grid.header, grid.rows, gap) <= width


def fit(
    names: Sequence[str], cases: Sequence[Case], figures: Table, width: int = WIDTH
) -> tuple[list[str], Grid]:
    """Give a legend, and a grid of the varying fields and then `figures`, shortened only as far as needed."""
    fields = columns.compact(columns.varying(names, cases))
    legend: list[str] = []
    for shorten in (_by_backend, _by_name, _by_block):
        if not fits(fields | figures, width):
            legend += shorten(fields, cases)
    if len(set(names)) == len(names) and not fits(fields | figures, width + _MOST_WRAPPED_WIDTH):
        legend += _by_name(fields, cases, fewest_rows_a_name=1)
    if len(fields) > _MOST_WRAPPING_COLUMNS and not fits(fields | figures, width, gap=1):
        fields = {"case": columns.joined(fields)}
    return legend, Grid.of(fields | figures)


def _by_backend(fields: Table, cases: Sequence[Case]) -> list[str]:
    """Show a backend that always has the same options by its name alone."""
    names = [case.backend.name for case in cases]
    if "backend" not in fields or not _follows(fields["backend"], names):
        return []
    in_full = dict(zip(names, fields["backend"], strict=True))
    fields["backend"] = names
    return [f"{name} is {text}" for name, text in in_full.items() if name != text]


def _by_name(fields: Table, cases: Sequence[Case], fewest_rows_a_name: int = 2) -> list[str]:
    """Move the fields that a case's name decides, such as a layer's sizes, into a line for each name."""
    names = fields.get("name", [])
    if not 0 < len(set(names)) <= min(_MOST_LEGEND_LINES, len(names) // fewest_rows_a_name):
        return []
    apart = columns.varying(names, cases, join_sizes=False)
    kept = ("name", "backend")
    decided = {field: cells for field, cells in apart.items() if field not in kept and _follows(cells, names)}
    if "shape" in fields and any(size in decided for size in columns.SIZES):
        sizes = {size: apart[size] for size in columns.SIZES if size in apart}
        rest = {field: fields.pop(field) for field in list(fields) if field != "name"}
        fields |= sizes | {field: cells for field, cells in rest.items() if field != "shape"}
    for field in decided:
        del fields[field]
    stated = {
        name: [f"{field} = {cells[place]}" for field, cells in decided.items() if cells[place]]
        for name, place in {name: place for place, name in enumerate(names)}.items()
    }
    return [f"{name}: {', '.join(texts)}" for name, texts in stated.items() if texts]


def _by_block(fields: Table, cases: Sequence[Case]) -> list[str]:
    """Take the block that all the names share out of them."""
    parts = [name.partition("/") for name in fields.get("name", [])]
    if len({block for block, _, _ in parts}) != 1 or not all(rest for _, _, rest in parts):
        return []
    fields["name"] = [rest for _, _, rest in parts]
    return [f"names start with {parts[0][0]}/"]


def _follows(cells: Sequence[str], keys: Sequence[str]) -> bool:
    return len(set(zip(keys, cells, strict=True))) == len(set(keys))
