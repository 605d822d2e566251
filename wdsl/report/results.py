"""The table of a run: a row a result, under what the rows share."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from wdsl.case import Backend, Case, Dot4
from wdsl.record import Result
from wdsl.report import columns, units
from wdsl.report.document import Grid, Lines, Part
from wdsl.report.grid import WIDTH, natural_width

MOST_WRAPPING_COLUMNS = 2
"""With more columns of fields than this, a table that is too wide reads better with them joined."""


def tables(results: Sequence[Result], width: int | None = WIDTH) -> list[Part]:
    """A table for each kind, or for each block where one for the kind would be wider than `width`."""
    parts: list[Part] = []
    for of_kind in split(results, lambda result: result.kind):
        fields, figures = _fields(of_kind), _figures(of_kind)
        blocks = split(of_kind, lambda result: result.block)
        if len(blocks) == 1 or fits(fields | figures, width):
            parts += _table(of_kind, fields, figures, width)
        else:
            parts += [part for rows in blocks for part in _table(rows, _fields(rows), _figures(rows), width)]
    return parts


def split(results: Sequence[Result], key: Callable[[Result], object]) -> list[list[Result]]:
    """Into lists that share a key, in the order of first appearance."""
    lists: dict[object, list[Result]] = {}
    for result in results:
        lists.setdefault(key(result), []).append(result)
    return list(lists.values())


def labels(results: Sequence[Result]) -> list[str]:
    """A line that names each result among these."""
    cases = [replace(result.case, baseline=None) for result in results]
    return columns.labels([result.name for result in results], cases)


def check_text(result: Result) -> str:
    """The status; for a good result, with the strength of its weaker pass."""
    if result.status != "ok":
        return "skipped" if result.status == "skipped" else result.status.upper()
    strengths = {check.strength for check in (result.exact, result.bounded) if check}
    if result.case.verify == "off":
        return "off"
    if strengths <= {"none"}:
        return "none"
    return "ok full" if strengths == {"full"} else "ok weak" if "weak" in strengths else "ok partial"


def _table(
    results: Sequence[Result], fields: dict[str, list[str]], figures: dict[str, list[str]], width: int | None
) -> list[Part]:
    shared = columns.constant([_shown(result) for result in results])
    title = results[0].kind if "name" in fields else f"{results[0].kind} {results[0].name}"
    if baselines := dict.fromkeys(str(result.case.backend) for result in results if result.is_baseline):
        shared["baseline"] = " or ".join(baselines)
    heading = f"{title}: " + ", ".join(f"{field} = {text}" for field, text in shared.items())
    if len(fields) > MOST_WRAPPING_COLUMNS and not fits(fields | figures, width):
        fields = {"case": columns.joined(fields)}
    return [Lines([heading, *_devices(results)]), Grid.of(fields | figures)]


def fits(table: dict[str, list[str]], width: int | None = WIDTH) -> bool:
    grid = Grid.of(table)
    return width is None or natural_width(grid.header, grid.rows) <= width


def _shown(result: Result) -> Case:
    """The case without what other columns tell."""
    backend = result.case.backend
    return replace(result.case, backend=replace(backend, path=None, coop=None), baseline=None)


def _fields(results: Sequence[Result]) -> dict[str, list[str]]:
    names = [result.name for result in results]
    return columns.compact(columns.varying(names, [_shown(result) for result in results]))


def _figures(results: Sequence[Result]) -> dict[str, list[str]]:
    rows = [_row(result) for result in results]
    return {column: [row[column] for row in rows] for column in rows[0]}


def _row(result: Result) -> dict[str, str]:
    case, seconds, loss = result.case, result.seconds, result.quantization_loss
    speedup = units.ratio(result.speedup) if result.speedup else ""
    return {
        "path": _path(result),
        "time": units.duration(seconds) if seconds else "",
        "rate": units.rate(result.rate, case) if result.rate else "",
        "GB/s": units.digits(result.bandwidth / 1e9) if result.bandwidth and case.kind != "dot4" else "",
        "ns/step": units.digits(seconds * 1e9 / case.steps) if seconds and isinstance(case, Dot4) else "",
        "spread": "" if result.spread is None else units.percent(result.spread),
        "speedup": "base" if result.is_baseline else speedup,
        "peak": "" if result.ceiling_share is None else f"{result.ceiling_share:.0%}",
        "loss": f"{loss * 100:.2g}%" if loss else "",
        "check": check_text(result),
    }


def _path(result: Result) -> str:
    """The path that ran; for a case without a plan, the one that it asked for."""
    plan = result.plan
    chosen = plan or result.case.backend
    path = chosen.path or (plan.kernel if plan else "")
    if chosen.coop:
        path = f"{path} {columns.field_text('coop', chosen.coop)}".lstrip()
    return path + "*" if plan and plan.software else path


def _devices(results: Sequence[Result]) -> list[str]:
    users: dict[str, dict[str, None]] = {}
    for result in results:
        if plan := result.plan:
            device = plan.device
            if plan.software:
                device += " (* a software device)"
            elif plan.threads and not result.case.backend.threads:
                device += f", {units.count(plan.threads, 'thread')}"
            asked = result.case.backend
            users.setdefault(device, {})[str(Backend(asked.name, asked.device, asked.gpu))] = None
    return [f"{', '.join(backends)} on {device}" for device, backends in users.items()]
