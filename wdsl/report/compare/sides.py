"""Compares each case of one record with its own baseline. This gives the verdicts of `wdsl ab`."""

import hashlib
from collections.abc import Sequence

from msgspec.structs import replace

from wdsl.model import Record, Result
from wdsl.model.workload import Source, override_name
from wdsl.report.compare import sequential
from wdsl.report.compare.differences import case_differences
from wdsl.report.compare.records import Build, Comparison, geometric_mean, total_changes
from wdsl.report.compare.verdict import Change, unmeasured

_HASH_DIGITS = 12


def compare_sides(record: Record, tolerance: float) -> Comparison:
    results = [_as_typed(result, record.source.workloads) for result in record.results]
    pairs = [(results[new.baseline_index], new) for new in results if new.baseline_index is not None]
    changes = tuple(_change(old, new, tolerance, len(pairs)) for old, new in pairs)
    news = replace(record, results=tuple(new for _, new in pairs))
    timed = [(old, new) for old, new in pairs if new.speedup]
    return Comparison(
        results=changes,
        environment=tuple(case_differences([(old, new) for old, new in pairs if old.plan and new.plan])),
        tolerance=tolerance,
        geometric_mean=geometric_mean(changes),
        totals=tuple(total_changes(news, timed, by_turns=True)),
        hardware_differs=any(
            old.plan and new.plan and old.plan.device != new.plan.device for old, new in pairs
        ),
        warnings=tuple(_warnings(pairs)),
        incomplete=() if record.complete else ("new",),
        builds=(*_builds("old", [old for old, _ in pairs]), *_builds("new", news.results)),
    )


def _as_typed(result: Result, sources: Sequence[Source]) -> Result:
    """Spell a path as `--old` or `--new` did. A record has it as seen from the workload's directory."""
    backend, field = result.case.backend, "baseline" if result.is_baseline else "backend"
    for source in sources:
        stated = " ".join(each for each in source.overrides if override_name(each) == field)
        for option in ("call", "kernel", "lib"):
            path = getattr(backend, option) or ""
            typed = path.removeprefix(f"{source.overrides_directory}/")
            if typed != path and f'"{typed}"' in stated:
                return replace(result, case=replace(result.case, backend=replace(backend, **{option: typed})))
    return result


def _change(old: Result, new: Result, tolerance: float, cases: int) -> Change:
    change = unmeasured(old, new, skips_apart=True)
    if new.status == "ok" and old.status != "ok":
        return replace(change, verdict="inconclusive", note=f"the old side is {old.status}: {old.reason}")
    if not new.speedup:
        return change
    speedups = new.round_speedups
    verdict = sequential.finding(speedups, tolerance, cases)
    return replace(
        change,
        verdict=verdict,
        speedup=new.speedup,
        interval=sequential.interval(speedups, new.speedup),
        basis="rounds",
        rounds=len(speedups),
        note="the time ran out; raise --budget or --tolerance" if verdict == "inconclusive" else None,
    )


def _builds(side: str, results: Sequence[Result]) -> list[Build]:
    """Where a backend's cases ran different kernels, its hash is of all their hashes."""
    hashes: dict[str, set[str]] = {}
    for result in results:
        hashes.setdefault(str(result.case.backend), set()).update(filter(None, [result.build_sha256]))
    builds = []
    for backend, found in hashes.items():
        joined = "".join(sorted(found))
        digest = hashlib.sha256(joined.encode()).hexdigest() if len(found) > 1 else joined
        builds.append(Build(side, backend, digest[:_HASH_DIGITS] or None))
    return builds


def _warnings(pairs: Sequence[tuple[Result, Result]]) -> list[str]:
    timed = [new for _, new in pairs if new.speedup]
    warnings = {
        "some cases have verify = off": any(new.case.verify == "off" for new in timed),
        "some cases did not take turns, as the two sides were on different devices, had ranks, or were too "
        "large to be held together": not all(new.paired for new in timed),
        "a software device ran some cases, so their times are the CPU's": any(
            each.plan and each.plan.software for pair in pairs for each in pair
        ),
    }
    return [text for text, holds in warnings.items() if holds]
