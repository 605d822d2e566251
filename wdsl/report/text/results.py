"""Makes the table of a run, with a row for each result under a heading of what the rows share."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from wdsl.model import Backend, Case, Dot4, Result
from wdsl.report.text import columns, units
from wdsl.report.text.document import Lines, Part, by_column
from wdsl.report.text.fitting import Table, fit, fits
from wdsl.report.text.grid import WIDTH

_NEGLIGIBLE_ERROR = 1e-5
"""The error of f32 sums stays below this, in whatever order they are added."""


def tables(results: Sequence[Result], width: int = WIDTH) -> list[Part]:
    """Make a table for each kind, or for each block if the kind's table would be wider than `width`."""
    parts: list[Part] = []
    for of_kind in split(results, lambda result: result.kind):
        blocks = split(of_kind, lambda result: result.block)
        if len(blocks) > 1 and fits(columns.varying(*_shown(of_kind)) | figures_of(of_kind), width):
            blocks = [of_kind]
        parts += [part for rows in blocks for part in _table(rows, width)]
    return parts


def split(results: Sequence[Result], key: Callable[[Result], object]) -> list[list[Result]]:
    """Split the results into lists that share a key, in the order of first appearance."""
    lists: dict[object, list[Result]] = {}
    for result in results:
        lists.setdefault(key(result), []).append(result)
    return list(lists.values())


def labels(results: Sequence[Result]) -> list[str]:
    """Label each result so that it can be told from the others."""
    cases = [replace(result.case, baseline=None) for result in results]
    return columns.labels([result.name for result in results], cases)


def check_text(result: Result) -> str:
    """Give the status, and for a good result the strength of its weakest pass."""
    if result.status != "ok":
        return "skipped" if result.status == "skipped" else result.status.upper()
    strengths = {check.strength for check in (result.exact, result.bounded, result.fresh) if check}
    if result.case.verify == "off":
        return "off"
    if strengths <= {"none"}:
        return "none"
    if "weak" in strengths:
        return "ok weak"
    return "ok full" if strengths == {"full"} else "ok partial"


def heading_of(results: Sequence[Result]) -> list[str]:
    """Say what the results of one kind share, and which device each backend ran on."""
    names, cases = _shown(results)
    shared = columns.constant(cases)
    if baselines := dict.fromkeys(str(result.case.backend) for result in results if result.is_baseline):
        shared["baseline"] = " or ".join(baselines)
    title = results[0].kind if len(set(names)) > 1 else f"{results[0].kind} {names[0]}"
    return [f"{title}: {columns.stated(shared)}", *_devices(results)]


def _table(results: Sequence[Result], width: int) -> list[Part]:
    legend, grid = fit(*_shown(results), figures_of(results), width)
    return [Lines([*heading_of(results), *legend]), grid]


def _shown(results: Sequence[Result]) -> tuple[list[str], list[Case]]:
    """Give the names, and the cases without the options that other columns show."""
    return [result.name for result in results], [
        replace(result.case, backend=replace(result.case.backend, path=None, coop=None), baseline=None)
        for result in results
    ]


def figures_of(results: Sequence[Result]) -> Table:
    figures = by_column([_row(result) for result in results])
    if len(set(figures["error"]) - {""}) < 2:
        del figures["error"]
    return figures


def _row(result: Result) -> dict[str, str]:
    case, seconds, loss = result.case, result.seconds, result.quantization_loss
    loads = result.plan.loads if result.plan else ()
    speedup = units.ratio(result.speedup) if result.speedup else ""
    return {
        "path": _path(result),
        "touched": str(len(loads) - loads.count(0)) if loads else "",
        "busiest": str(max(loads)) if loads else "",
        "time": units.duration(seconds) if seconds else "",
        "rate": units.rate(result.rate, case) if result.rate else "",
        "GB/s": _gigabytes(result.bandwidth) if result.bandwidth and case.is_product else "",
        "ns/step": units.digits(seconds * 1e9 / case.steps) if seconds and isinstance(case, Dot4) else "",
        "spread": "" if result.spread is None else units.percent(result.spread),
        "speedup": "base" if result.is_baseline else speedup,
        "95% interval": units.interval(result.speedup_interval),
        "peak": "" if result.ceiling_share is None else f"{result.ceiling_share:.0%}",
        "loss": f"{loss * 100:.2g}%" if loss else "",
        "error": _error(result),
        "check": check_text(result),
    }


def _error(result: Result) -> str:
    if result.error is None or result.status != "ok":
        return ""
    return f"{result.error * 100:.2g}%" if result.error >= _NEGLIGIBLE_ERROR else f"<{_NEGLIGIBLE_ERROR:.3%}"


def _gigabytes(bytes_per_second: float) -> str:
    return f"{bytes_per_second / 1e9:.2f}" if bytes_per_second < 1e9 else units.digits(bytes_per_second / 1e9)


def _path(result: Result) -> str:
    """Give the path that ran or, for a case without a plan, the one that it asked for."""
    plan = result.plan
    chosen = plan or result.case.backend
    path = chosen.path or (plan.kernel if plan else "")
    if result.case.backend.coop and chosen.coop:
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
