"""Lists the faults, skips and warnings, which a table's cells cannot hold."""

from collections.abc import Iterator, Sequence

from msgspec import json
from msgspec.structs import replace

from wdsl.model import Backend, Result
from wdsl.report.text.document import Part, grouped

_CHOICES = ("backend", "baseline", "mul", "acc")
"""By these fields a file asks for one kernel or another."""


def remarks(results: Sequence[Result], labels: Sequence[str]) -> list[Part]:
    rows = list(zip(labels, results, strict=True))
    parts = []
    for status in ("wrong", "failed", "skipped"):
        reasons = ((label, _reason(result)) for label, result in rows if result.status == status)
        parts += grouped(status.capitalize(), reasons)
    warnings = [(label, warning) for label, result in rows for warning in _warnings(result)]
    return parts + grouped("Warnings", [*same_kernel(results, labels), *warnings])


def same_kernel(results: Sequence[Result], labels: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield labels and a warning wherever rows of one problem asked for different things but ran the same."""
    rivals: dict[tuple[bytes, str], list[str]] = {}
    for label, result in zip(labels, results, strict=True):
        if result.plan and result.status == "ok":
            case = result.case
            fields = [getattr(case, field) for field in case.__struct_fields__ if field not in _CHOICES]
            # A variable that a library ignores is how two rows come to be the same, so it does not count.
            plan = replace(result.plan, environment={})
            # Two GPUs of one model have one name.
            where = Backend(case.backend.code or "", case.backend.device, case.backend.gpu)
            key = json.encode([result.name, fields, plan, where], order="sorted")
            rivals.setdefault((key, plan.kernel), []).append(label)
    for (_, kernel), alike in rivals.items():
        if len(alike) > 1:
            warning = f"ran the same kernel ({kernel}), so any difference between them is noise"
            yield " and ".join(alike), warning


def _reason(result: Result) -> str:
    faults = (check.fault for check in (result.exact, result.bounded, result.fresh) if check and check.fault)
    return result.reason or next(faults, "no reason was recorded")


def _warnings(result: Result) -> list[str]:
    warnings = list(result.warnings)
    if result.status == "ok":
        if result.case.verify == "off":
            warnings.append("verify = off, so the result was not checked")
        for name, check in (("exact", result.exact), ("bounded", result.bounded), ("fresh", result.fresh)):
            if check and check.strength != "full" and check.note:
                warnings.append(f"{name} check {check.strength}: {check.note}")
    return list(dict.fromkeys(warnings))
