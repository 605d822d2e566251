"""Lists how two runs differ in anything but their results, with the likeliest causes of a change first."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from wdsl.model import Record, Result, Target
from wdsl.model.record import Environment
from wdsl.report.compare.pairing import CHANGEABLE_FIELDS
from wdsl.report.text.columns import field_text

_CAUSES = (
    "device",
    "CPU name",
    "CPU model",
    "CPU cores",
    "driver",
    "backend",
    "path",
    "threads",
    "kernel",
    "library",
    "variable",
    "clocks",
    "CPU",
    "setting",
    "version",
    "system",
    "source",
)
"""Differences are listed in this order, by the start of their names."""

_SETTINGS = (*CHANGEABLE_FIELDS, "seed", "stat", "cache", "verify", "inner", "warmup", "baseline")
_LEAST_SHARE = Fraction(3, 100)
_LEAST_LOAD = 1.0

_Facts = dict[str, Any]


class Difference(Struct, frozen=True):
    what: str
    old: str
    new: str
    cases: int | None = None
    """The difference concerns so many cases. None means that it concerns the run as a whole."""


def differences(old: Record, new: Record, pairs: Sequence[tuple[Result, Result]]) -> list[Difference]:
    found = case_differences(pairs)
    found += [Difference(*change) for change in _changes(_run_facts(old), _run_facts(new))]
    found += [Difference(*change) for change in dict.fromkeys(_devices(old.environment, new.environment))]
    return sorted(found, key=_place_of_cause)


def case_differences(pairs: Sequence[tuple[Result, Result]]) -> list[Difference]:
    counts: Counter[tuple[str, str, str]] = Counter()
    for before, after in pairs:
        if "failed" in (before.status, after.status):  # The plan lacks what the worker would have added.
            before, after = replace(before, plan=None), replace(after, plan=None)
        counts.update(_changes(_result_facts(before), _result_facts(after)))
    return sorted((Difference(*change, cases) for change, cases in counts.items()), key=_place_of_cause)


def _place_of_cause(difference: Difference) -> int:
    return [*map(difference.what.startswith, _CAUSES)].index(True)


def host_differs(old: Environment, new: Environment) -> bool:
    """Say whether the CPUs differ. The model counts too, as virtual machines give many CPUs one name."""
    return any(old.cpu.get(fact) != new.cpu.get(fact) for fact in ("name", "model", "cores"))


def environment_facts(environment: Environment) -> _Facts:
    """Return the facts about the environment that belong to no one device."""
    return {
        **_named("CPU", environment.cpu),
        **_named("variable", environment.variables),
        **_named("version of", environment.versions),
        "system": environment.system,
    }


def fact_text(value: object) -> str:
    if isinstance(value, Mapping):
        value = [f"{key} = {fact_text(each)}" for key, each in value.items()]
    if isinstance(value, list | tuple):
        return ", ".join(map(fact_text, value)) or "none"
    if value is None or value == "":
        return "none"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _named(prefix: str, facts: Mapping[str, Any]) -> _Facts:
    return {f"{prefix} {name}": value for name, value in facts.items()}


def _run_facts(record: Record) -> _Facts:
    source = record.source
    commit = source.git_commit and source.git_commit[:12] + (" with changes" if source.git_dirty else "")
    hashes = {path: digest[:12] for path, digest in source.data.items()}
    code = {path: hashlib.sha256(text.encode()).hexdigest()[:12] for path, text in source.code.items()}
    facts = environment_facts(record.environment) | {"source commit": commit}
    return facts | _named("source code", code) | _named("source data", hashes)


def _result_facts(result: Result) -> _Facts:
    case, plan = result.case, result.plan
    facts: _Facts = {f"setting {name}": field_text(name, getattr(case, name, "")) for name in _SETTINGS}
    facts |= {"setting ranks": f"{case.ranks} in groups of {case.group}"}
    if plan is None:
        return facts
    return facts | {
        "device": plan.device,
        "backend": plan.backend,
        "path": plan.path,
        "threads": str(plan.threads or ""),
        "kernel": plan.kernel,
        "kernel source": (plan.kernel_sha256 or "")[:12],
        "kernel parameters": plan.params,
        "kernel coop shape": field_text("coop", plan.coop),
        "kernel precision": f"mul = {plan.mul}, acc = {plan.acc}",
        **_named("library's", plan.details),
        "clocks read": plan.clock,
    }


def _devices(old: Environment, new: Environment) -> Iterator[tuple[str, str, str]]:
    """Yield changes in which devices were used, and in the software and state of those in both runs."""
    old_names, new_names = (sorted({target.name for target in side.devices}) for side in (old, new))
    if old_names != new_names:
        yield "devices used", fact_text(old_names), fact_text(new_names)
    earlier = {(target.backend, target.family, target.type): target for target in old.devices}
    earlier_by_name = {(target.backend, target.name): target for target in old.devices}
    for target in new.devices:
        before = earlier_by_name.get((target.backend, target.name))
        if before := before or earlier.get((target.backend, target.family, target.type)):
            yield from _changes(_software(old, before), _software(new, target))
    for name in old.gpu_state:
        if name in new.gpu_state:
            yield from _changes(*(_named(f"clocks of {name}:", side.gpu_state[name]) for side in (old, new)))


def _software(environment: Environment, device: Target) -> _Facts:
    """Return a device's driver and libraries. One run may have used several builds of a library on it."""
    found: dict[str, set[str]] = {}
    for target in environment.devices:
        if (target.backend, target.name) == (device.backend, device.name):
            facts = {f"driver of {target.backend}": target.driver} | _named("library", target.versions)
            for what, value in facts.items():
                found.setdefault(what, set()).add(value)
    return {what: sorted(values) for what, values in found.items()}


def _changes(old: _Facts, new: _Facts) -> Iterator[tuple[str, str, str]]:
    for what in old | new:
        before, after = old.get(what), new.get(what)
        if not _close(what, before, after) and fact_text(before) != fact_text(after):
            yield what, fact_text(before), fact_text(after)


def _close(what: str, old: object, new: object) -> bool:
    """Say whether two values are nearly equal, as readings of clocks and load are never twice the same."""
    if isinstance(old, list | tuple) and isinstance(new, list | tuple) and len(old) == len(new):
        return all(_close(what, *pair) for pair in zip(old, new, strict=True))
    if isinstance(old, int | float) and isinstance(new, int | float) and what != "CPU cores":
        gap = abs(Fraction(old) - Fraction(new))  # A record's integers may be beyond any float.
        return gap <= (_LEAST_LOAD if "load" in what else _LEAST_SHARE * Fraction(max(abs(old), abs(new))))
    return old == new
