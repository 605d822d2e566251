"""Says who won a run and by how much, what was verified, and what a reader should distrust."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from wdsl.model import Backend, Record, Result
from wdsl.report.html.sweeps import brief_labels, series
from wdsl.report.text import units
from wdsl.report.text.document import Bullets, Lines, Part
from wdsl.report.text.expectations import claims_of
from wdsl.report.text.remarks import same_kernel
from wdsl.report.text.results import check_text, split

_MOST_LISTED = 5
_MOST_BLOCKS = 3
_CHECKS = {
    "ok full": "verified in full",
    "ok partial": "verified in part",
    "ok weak": "verified only weakly",
    "off": "not checked",
    "none": "not checked",
    "WRONG": "wrong",
    "FAILED": "failed",
    "skipped": "skipped",
}


def answer(record: Record) -> list[Part]:
    results, named = record.results, brief_labels(record.results)
    verdicts = [*_against_baselines(results), *_among_backends(results)] or _extremes(results, named)
    checks = Counter(_CHECKS[check_text(result)] for result in results)
    verified = ", ".join(
        f"{checks[words]:,} {words}" for words in dict.fromkeys(_CHECKS.values()) if checks[words]
    )
    parts: list[Part] = [
        Lines(_cut(verdicts)),
        Lines([f"{units.count(len(results), 'case')}: {verified or 'none'}."]),
    ]
    lists = {
        "Slower than the baseline": _losses(results, named),
        "What to distrust": list(_warnings(record, named)),
    }
    return parts + [Bullets(title, _cut(items)) for title, items in lists.items() if items]


def _against_baselines(results: Sequence[Result]) -> Iterator[str]:
    def sides(result: Result) -> tuple[str, str]:
        return series(result), series(results[result.baseline_index or 0])

    for rows in split([result for result in results if result.speedup], sides):
        close = sum(low <= 1 <= high for low, high in filter(None, (each.speedup_interval for each in rows)))
        contest = _contest(*sides(rows[0]), [each.speedup or 1 for each in rows], close)
        yield f"In {_where(rows, results)}, {contest}"


def _among_backends(results: Sequence[Result]) -> Iterator[str]:
    """Where several backends ran the same problems without a baseline, set the best against the next."""
    timed = [result for result in results if result.seconds and not (result.speedup or result.is_baseline)]
    fields: dict[frozenset[str], list[dict[str, float]]] = {}
    rows: dict[frozenset[str], list[Result]] = {}
    for rivals in split(timed, lambda result: (result.name, replace(result.case, backend=Backend("")))):
        if len(times := {series(each): each.seconds or 0 for each in rivals}) > 1:
            fields.setdefault(frozenset(times), []).append(times)
            rows.setdefault(frozenset(times), []).extend(rivals)
    for field, problems in fields.items():
        means = {name: statistics.geometric_mean(times[name] for times in problems) for name in problems[0]}
        best, second, *others = sorted(means, key=means.__getitem__)
        contest = _contest(best, second, [times[second] / times[best] for times in problems], 0)
        rest = f" These are the fastest two of {len(means)}." if others else ""
        yield f"In {_where(rows[field], results)}, {contest}{rest}"


def _where(rows: Sequence[Result], results: Sequence[Result]) -> str:
    """Name the blocks that these rows are in, or the inner blocks where they are only a part of one."""
    names = {row.name for row in rows}
    in_part = {result.block for result in results if result.name not in names}
    *first, last = dict.fromkeys(row.name if row.block in in_part else row.block for row in rows)
    if len(first) >= _MOST_BLOCKS:
        first, last = first[: _MOST_BLOCKS - 1], f"{len(first) - _MOST_BLOCKS + 2:,} more blocks"
    return f"{', '.join(first)} and {last}" if first else last


def _contest(one: str, other: str, ratios: Sequence[float], too_close: int) -> str:
    if statistics.geometric_mean(ratios) < 1:
        one, other, ratios = other, one, [1 / ratio for ratio in ratios]
    lead = f"{one} is {units.ratio(statistics.geometric_mean(ratios))} as fast as {other}"
    if len(ratios) == 1:
        return f"{lead}, which is within the noise." if too_close else f"{lead}."
    wins = sum(ratio > 1 for ratio in ratios)
    noise = f"; in {too_close:,} the gap is within the noise" if too_close else ""
    ends = f"{units.ratio(min(ratios))} to {units.ratio(max(ratios))}"
    return f"{lead} (geometric mean; {ends}). It leads in {wins:,} of {len(ratios):,} cases{noise}."


def _extremes(results: Sequence[Result], named: Sequence[str]) -> list[str]:
    timed = [
        (each.rate, units.rate(each.rate, each.case), name)
        for each, name in zip(results, named, strict=True)
        if each.rate
    ]
    if not timed:
        return ["No case has a time."]
    (_, best, fastest), (_, worst, slowest) = max(timed), min(timed)
    if len(timed) == 1:
        return [f"{fastest} ran at {best}."]
    return [f"The highest rate is {best}, in {fastest}. The lowest is {worst}, in {slowest}."]


def _losses(results: Sequence[Result], named: Sequence[str]) -> list[str]:
    behind = [
        (each.speedup, name)
        for each, name in zip(results, named, strict=True)
        if each.speedup and each.speedup < 1
    ]
    return [f"{name}: {units.ratio(speedup)}" for speedup, name in sorted(behind)]


def _warnings(record: Record, named: Sequence[str]) -> Iterator[str]:
    """The gravest come first. The sections below the table name the cases."""
    results = record.results
    if not record.complete:
        yield "The run stopped early, so cases or rounds are missing."
    found = Counter(_CHECKS[check_text(result)] for result in results)
    outcomes = Counter(claim.outcome for result in results for claim in claims_of(result))
    counts = {
        "the result was wrong, so there is no time": found["wrong"],
        "the run failed": found["failed"],
        "the result was not checked": found["not checked"],
        "the check's bound is about as large as the result": found["verified only weakly"],
    }
    yield from (f"In {units.count(count, 'case')}, {words}." for words, count in counts.items() if count)
    yield from (
        f"{units.count(outcomes[each], 'expectation')} {each}."
        for each in ("missed", "untested")
        if outcomes[each]
    )
    if twins := len(list(same_kernel(results, named))):
        yield f"In {units.count(twins, 'problem')}, different backends ran the same kernel."
    for warning, count in Counter(warning for result in results for warning in result.warnings).most_common():
        yield f"In {units.count(count, 'case')}, {warning.removeprefix('noisy: ')}."


def _cut(items: Sequence[str]) -> list[str]:
    rest = len(items) - _MOST_LISTED
    return [*items[:_MOST_LISTED], f"and {rest:,} more, in the tables below"] if rest > 1 else list(items)
