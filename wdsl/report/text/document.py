"""Holds what a report says as a list of parts, and writes those as plain text or Markdown."""

from collections.abc import Iterable, Sequence

from msgspec import Struct, json

from wdsl.report.text.escape import for_markdown, for_terminal
from wdsl.report.text.grid import WIDTH, render_grid, wrap

_MOST_NAMED = 3


class Heading(Struct, frozen=True):
    text: str


class Lines(Struct, frozen=True):
    lines: Sequence[str]


class Grid(Struct, frozen=True):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""

    @classmethod
    def of(cls, columns: dict[str, list[str]], title: str = "") -> "Grid":
        """Make a grid from columns, leaving out those that are empty."""
        filled = {name: cells for name, cells in columns.items() if any(cells)}
        return cls(list(filled), list(zip(*filled.values(), strict=True)), title)


class Bullets(Struct, frozen=True):
    title: str
    items: Sequence[str]


Part = Heading | Lines | Grid | Bullets


def by_column(rows: Sequence[dict[str, str]]) -> dict[str, list[str]]:
    return {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}


def at_most(items: Sequence[str], most: int) -> list[str]:
    """Keep the first items of a list, and end it with the number of the others."""
    return [*items[:most], f"and {len(items) - most:,} more"] if len(items) > most else list(items)


def grouped(title: str, remarks: Iterable[tuple[str, str]]) -> list[Part]:
    """Turn pairs of a case's label and a remark into a list that makes each remark once."""
    cases: dict[str, list[str]] = {}
    for label, remark in remarks:
        cases.setdefault(remark, []).append(label)
    items = [f"{some(labels)}: {remark}" for remark, labels in cases.items()]
    return [Bullets(title, items)] if items else []


def some(labels: Sequence[str]) -> str:
    """Name the first few labels, and say how many more there are."""
    if len(labels) <= _MOST_NAMED:
        return "; ".join(labels)
    return f"{'; '.join(labels[: _MOST_NAMED - 1])} and {len(labels) - _MOST_NAMED + 1:,} more"


def write(parts: Iterable[Part], format: str) -> str:
    """Write the parts as `table` or `md`, with no final newline."""
    return "\n\n".join(map(_markdown if format == "md" else _plain, parts))


def as_json(data: object) -> str:
    return json.format(json.encode(data), indent=2).decode()


def _plain(part: Part) -> str:
    match part:
        case Heading():
            return _hanging(f"== {part.text} ==")
        case Lines():
            return "\n".join(map(_hanging, part.lines))
        case Grid():
            title = _hanging(f"{part.title}:") + "\n" if part.title else ""
            return title + render_grid(part.header, part.rows, "table", WIDTH)
        case Bullets():
            return "\n".join([_hanging(f"{part.title}:"), *(_hanging(item, "- ") for item in part.items)])


def _hanging(text: str, bullet: str = "") -> str:
    lines = [line for paragraph in text.split("\n") for line in wrap(for_terminal(paragraph), WIDTH - 2)]
    return bullet + "\n  ".join(lines)


def _markdown(part: Part) -> str:
    match part:
        case Heading():
            return f"### {for_markdown(part.text)}"
        case Lines():
            return "  \n".join(map(_markdown_line, part.lines))
        case Grid():
            title = f"**{for_markdown(part.title)}**\n\n" if part.title else ""
            return title + render_grid(part.header, part.rows, "md")
        case Bullets():
            items = (f"- {_markdown_line(item)}" for item in part.items)
            return f"**{for_markdown(part.title)}**\n\n" + "\n".join(items)


def _markdown_line(text: str) -> str:
    return for_markdown(" ".join(text.split()))
