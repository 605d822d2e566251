"""Works out how each `expect` of a result fared, and makes the table of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from wdsl.formats import QUANTIZED
from wdsl.model import Case, Matmul, Result
from wdsl.model.record import Outcome
from wdsl.model.workload import Expectation
from wdsl.report.text import units
from wdsl.report.text.document import Grid, Part, by_column, some

_ORDER = ("missed", "untested", "met", "reported")


class Claim(Struct, frozen=True):
    """Holds the outcome of one `expect` for one result."""

    expect: Expectation
    outcome: Literal["missed", "untested", "met", "reported"]
    is_required: bool
    """This is true if a run has to meet it on this machine."""
    measured: float | None = None
    reason: str | None = None
    """This says why there is no figure."""
    published: float | None = None
    """In a comparison, the old record measured this for the same `expect`."""


def claims_of(result: Result, published: Result | None = None) -> tuple[Claim, ...]:
    earlier = {outcome.expect: outcome.measured for outcome in published.expects} if published else {}
    return tuple(replace(_claim(result, each), published=earlier.get(each.expect)) for each in result.expects)


def claims_status(claims: Iterable[Claim]) -> int:
    """Give the exit status: 1 if a claim was missed, else 3 if a required one was untested, else 0."""
    outcomes = {claim.outcome for claim in claims if claim.is_required}
    if "missed" in outcomes:
        return 1
    return 3 if "untested" in outcomes else 0


def expectations_table(cases: Iterable[tuple[str, Case, Sequence[Claim]]]) -> list[Part]:
    """Tabulate each labelled case's claims. A miss has its own row, and the rest share their `expect`'s."""
    gathered: dict[tuple[str, str, str | None, int | None], list[tuple[str, Case, Claim]]] = {}
    counts: Counter[str] = Counter()
    for place, (label, case, claims) in enumerate(cases):
        for claim in claims:
            counts[claim.outcome] += 1
            apart = place if claim.outcome == "missed" else None
            key = claim.outcome, claim.expect.text, claim.reason, apart
            gathered.setdefault(key, []).append((label, case, claim))
    rows = []
    for outcome, text, reason, apart in sorted(gathered, key=lambda key: _ORDER.index(key[0])):
        alike = gathered[outcome, text, reason, apart]
        figures = sorted(
            (claim.measured, _figure(claim.expect, claim.measured, case))
            for _, case, claim in alike
            if claim.measured is not None
        )
        ends = " to ".join(dict.fromkeys(figure for _, figure in figures[:1] + figures[-1:]))
        shown = outcome.upper() if outcome == "missed" else outcome
        claims = [claim for _, _, claim in alike]
        rows.append(
            {
                "outcome": shown,
                "expect": text,
                "measured": ends or reason or "",
                "of limit": _shares((each.measured, each.expect.limit) for each in claims),
                "of published": _shares((each.measured, each.published) for each in claims),
                "case": some([label for label, _, _ in alike]),
            }
        )
    title = f"Expectations ({counts['met']:,} met, {counts['missed']:,} missed"
    if counts["untested"]:
        title += f", {counts['untested']:,} untested"
    if counts["reported"]:
        title += f", {counts['reported']:,} only reported"
    return [Grid.of(by_column(rows), title + ")")] if rows else []


def _shares(pairs: Iterable[tuple[float | None, float | None]]) -> str:
    """Give the range of the measured figures, each over the figure beside it."""
    shares = sorted(measured / whole for measured, whole in pairs if measured is not None and whole)
    return " to ".join(dict.fromkeys(f"{share:.0%}" for share in shares[:1] + shares[-1:]))


def _claim(result: Result, outcome: Outcome) -> Claim:
    expect, case = outcome.expect, result.case
    if outcome.binds:
        return Claim(expect, "missed" if outcome.is_missed else "met", True, outcome.measured)
    if outcome.measured is not None:
        return Claim(expect, "reported", False, outcome.measured)
    if expect.subject == "speedup" and result.is_baseline:
        return Claim(expect, "reported", False, reason="is the baseline")
    if expect.subject == "speedup" and case.baseline is None:
        return Claim(expect, "untested", False, reason="no baseline")
    if expect.subject == "loss" and not (isinstance(case, Matmul) and case.a in QUANTIZED):
        return Claim(expect, "untested", False, reason="no block format")
    if expect.subject == "balance" and case.ranks == case.group:
        return Claim(expect, "reported", False, reason="only one group")
    lacking = "baseline has no time" if expect.subject == "speedup" else "not measured"
    plan = result.plan
    is_for_this_device = expect.is_for(plan.device, plan.path) if plan else expect.is_for("", None)
    reason = lacking if result.status == "ok" else result.status
    return Claim(expect, "untested" if is_for_this_device else "reported", is_for_this_device, reason=reason)


def _figure(expect: Expectation, measured: float, case: Case) -> str:
    if expect.subject == "rate":
        return units.rate(measured, case)
    if expect.subject in ("error", "loss", "balance"):
        return f"{measured * 100:.3g}%"
    as_text = {"time": units.duration, "bandwidth": units.bandwidth, "speedup": units.ratio}
    return as_text[expect.subject](measured)
