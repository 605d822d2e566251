"""Implements `wdsl tune`."""

import time
from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Argument, Exit, Option

from wdsl.cli import console, options
from wdsl.cli.options import Format

if TYPE_CHECKING:
    from wdsl.api.tuning import Tuning
    from wdsl.model import Job


def tune(
    file: Annotated[str, Argument(metavar="FILE", help="A .wl file, or example:NAME.")],
    budget: Annotated[
        str, Option(metavar="TIME", help="The time for all cases together, such as 5min.")
    ] = "60s",
    toml: Annotated[bool, Option("--toml", help="Print [[tuned]] rows for a kernel's manifest.")] = False,
    format: options.Formatted = Format.table,
    only: options.Only = None,
    settings: options.Set = None,
    backend: options.BackendText = None,
    device: options.Device = None,
    allow_code: options.AllowCode = False,
) -> None:
    """Search kernel parameters on this device, verifying each, and print the best as .wl text."""
    from wdsl.api import tuning
    from wdsl.cli.progress import describe, progress

    budget_seconds, started = options.budget_seconds(budget), time.monotonic()
    (workload,) = options.load_workloads([file], only, settings, {"--backend": backend})
    try:
        with progress() as update:
            tunings = tuning.tune(
                workload,
                budget_seconds=budget_seconds,
                device=device,
                allow_code=allow_code,
                on_trial=lambda entry, trial: update(
                    f"{describe(entry.name, entry.case)} {list(trial.params.values())}: "
                    + (f"{trial.seconds * 1e6:.1f} us" if trial.seconds else (trial.reason or "")[:80]),
                    min(time.monotonic() - started, budget_seconds),
                    budget_seconds,
                ),
            )
    except tuning.TuningInterrupted as interrupted:
        _show(interrupted.tunings, format, toml)
        raise Exit(console.INTERRUPTED) from None
    _show(tunings, format, toml)
    if any(each.job and not each.best for each in tunings):
        raise Exit(console.FAILED)
    raise Exit(0 if any(each.best for each in tunings) else console.NOTHING_RAN)


def _show(tunings: "list[Tuning]", format: Format, toml: bool) -> None:
    from wdsl.cli.progress import describe
    from wdsl.report.text.columns import stated

    if toml or format == Format.table:
        console.show("\n\n".join(_as_text(each, toml) for each in tunings))
    elif format == Format.json:
        console.show_json({"results": [_as_data(each) for each in tunings]})
    else:
        rows = [
            (describe(each.entry.name, each.entry.case), stated(trial.params), trial.seconds, trial.reason)
            for each in tunings
            for trial in each.trials
        ]
        console.show_grid(("case", "params", "seconds", "reason"), rows, format)


def _as_data(tuning: "Tuning") -> dict[str, object]:
    entry, plan = tuning.entry, tuning.job and tuning.job.plan
    found = {"best": tuning.best, "trials": tuning.trials, "reason": tuning.reason}
    return {"name": entry.name, "case": entry.case, "plan": plan, **found}


def _as_text(tuning: "Tuning", toml: bool) -> str:
    from wdsl.cli.progress import describe
    from wdsl.report.text.escape import for_terminal

    title = f"# {describe(tuning.entry.name, tuning.entry.case)}"
    job, best = tuning.job, tuning.best
    if not (job and best and best.seconds):
        return f"{title}\n# not tuned: {for_terminal(tuning.reason or '')}"
    default, rejected = tuning.trials[0], sum(trial.seconds is None for trial in tuning.trials)
    if not default.seconds:
        gain = "the default fails"
    elif best == default:
        gain = "the default: no gain was confirmed"
    else:
        gain = f"{default.seconds / best.seconds:.2f} times the default's speed"
    verdict = f"# {best.seconds * 1e6:.1f} us, {gain}; {len(tuning.trials)} tried, {rejected} rejected"
    if toml and not job.case.backend.call:
        return "\n".join([title, verdict, *([_tuned_row(job, tuning.changes)] if tuning.changes else [])])
    backend = msgspec.structs.replace(
        job.case.backend, path=job.plan.path, coop=job.plan.coop, params=best.params
    )
    comment = "# A function has no manifest, so write " if toml else ""
    return f"{title}\n{verdict}\n{comment}backend = {backend}"


def _tuned_row(job: "Job", params: dict[str, int]) -> str:
    """Write a manifest's `[[tuned]]` row for this device, these types and this class of shapes."""
    from wdsl.report.text.columns import stated

    case = job.case.problem()
    when = [f"{name} == {case[name]!r}" for name in ("a", "layout", "variant") if name in case]
    if case.get("experts"):
        when += [f"{name} == {case[name]!r}" for name in ("experts", "used", "b_per")]
    if job.plan.regime:
        when += [f"mul == {job.plan.mul!r}", f"acc == {job.plan.acc!r}"]
        when += [_size_class(name, getattr(job.case, name)) for name in ("m", "n", "k", "batch")]
    when = [" and ".join(when)] if when else []
    row = {"kernel": job.plan.kernel, "device": job.plan.device, "when": when}
    lines = [f"{key} = {msgspec.json.encode(value).decode()}" for key, value in row.items()]
    return "\n".join(["[[tuned]]", *lines, f"params = {{ {stated(params)} }}"])


def _size_class(name: str, size: int) -> str:
    """Classes end at 1, 2, 3, 4, 6, 8, 12 and so on. Wider ones would mix sizes that want other tiles."""
    power = 1 << (size - 1).bit_length()
    middle = 3 * power // 4
    above, most = (middle, power) if size > middle else (power // 2, middle)
    return f"{name} == {size}" if most - above == 1 else f"{above} < {name} <= {most}"
