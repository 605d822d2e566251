"""Implements `wdsl check`, `wdsl plan` and `wdsl examples`, which show what would run."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from wdsl.base.errors import InputError
from wdsl.cli import console, options
from wdsl.cli.options import Format

if TYPE_CHECKING:
    from wdsl.model import Entry, Row


def check(
    files: options.Files,
    format: options.Formatted = Format.table,
    only: options.Only = None,
    settings: options.Set = None,
    backend: options.BackendText = None,
    device: options.Device = None,
    strict: Annotated[bool, Option("--strict", help="Fail on an expect that applies to no case.")] = False,
) -> None:
    """Show a workload's errors, or its cases. Touches no device and runs no code."""
    from wdsl.model.block_names import with_distinct_blocks

    workloads = options.load_workloads(files, only, settings, {"--backend": backend})
    entries = [entry for workload in with_distinct_blocks(workloads) for entry in workload.entries]
    if format == Format.json:
        console.show_json({"cases": [_named(entry) for entry in entries]})
    else:
        _show_entries(entries, {}, format)
    if strict:
        options.enforce_strict(workloads)


def plan(
    files: options.Files,
    format: options.Formatted = Format.table,
    only: options.Only = None,
    settings: options.Set = None,
    backend: options.BackendText = None,
    device: options.Device = None,
    allow_code: options.AllowCode = False,
) -> None:
    """Show what would run on this machine: device, path, kernel, parameters, memory, or why not."""
    from wdsl.api.running import plan_rows

    workloads = options.load_workloads(files, only, settings, {"--backend": backend})
    rows = plan_rows(workloads, device=device, allow_code=allow_code)
    if format == Format.json:
        plans = [_named(row.entry) | {"plan": row.job and row.job.plan, "reason": row.reason} for row in rows]
        console.show_json({"plans": plans})
    elif format == Format.table:
        _show_plans(rows)
    else:
        facts = [_plan_facts(row) for row in rows]
        columns = {key: [each.get(key, "") for each in facts] for each in facts for key in each}
        _show_entries([row.entry for row in rows], columns, format)
    if not any(row.job for row in rows):
        raise Exit(console.NOTHING_RAN)


def examples(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Print this one's text.")] = None,
    copy: Annotated[
        Path | None, Option(metavar="DIR", help="Copy NAME here instead, with its kernel's files.")
    ] = None,
    format: options.Formatted = Format.table,
) -> None:
    """List the bundled workloads. example:NAME works wherever a file does."""
    from wdsl.language import sources

    if name is not None:
        _show_example(sources.EXAMPLE_PREFIX + name.removeprefix(sources.EXAMPLE_PREFIX), copy)
        return
    if copy:
        raise InputError("--copy needs an example's name; `wdsl examples` lists them")
    texts = {key: path.read_text("utf-8") for key, path in sources.examples().items()}
    if format == Format.json:
        console.show_json({"examples": [{"name": key, "about": _about(text)} for key, text in texts.items()]})
    else:
        console.show_grid(("name", "about"), [(key, _about(text)) for key, text in texts.items()], format)


def _show_example(example: str, directory: Path | None) -> None:
    from wdsl.api.examples import copy
    from wdsl.language.sources import locate

    if directory:
        console.show("\n".join(map(str, copy(example, directory))))
    else:
        console.show(locate(example).read_text("utf-8"))


def _about(text: str) -> str:
    """Return the first sentence of the opening comment."""
    lines = takewhile(lambda line: line.startswith("#"), text.splitlines())
    return " ".join(line.lstrip("# ") for line in lines).split(". ")[0].removesuffix(".")


def _named(entry: "Entry") -> dict[str, object]:
    return {"name": entry.name, "kind": entry.case.kind, "case": entry.case}


def _show_entries(entries: "Sequence[Entry]", more: dict[str, list[str]], format: Format) -> None:
    from wdsl.report.text.columns import varying_and_constant
    from wdsl.report.text.escape import for_terminal
    from wdsl.report.text.grid import WIDTH, wrap

    names, cases = [entry.name for entry in entries], [entry.case for entry in entries]
    varying, shared = varying_and_constant(names, cases)
    columns = {"name": names} | varying
    if format == Format.table:
        facts = "".join(f"; {field} = {value}" for field, value in shared.items())
        count = "1 case" if len(cases) == 1 else f"{len(cases):,} cases"
        console.show("\n".join(wrap(for_terminal(count + facts), WIDTH)))
    else:
        columns |= {field: [value] * len(cases) for field, value in shared.items()}
    columns |= more
    if entries:
        console.show_grid(list(columns), zip(*columns.values(), strict=True), format)


def _show_plans(rows: "Sequence[Row]") -> None:
    from wdsl.report.text.columns import labels
    from wdsl.report.text.escape import for_terminal
    from wdsl.report.text.grid import WIDTH, wrap

    titles = labels([row.entry.name for row in rows], [row.entry.case for row in rows])
    lines = []
    for title, row in zip(titles, rows, strict=True):
        facts = "; ".join(f"{key}: {value}" for key, value in _plan_facts(row).items() if value)
        lines.append(for_terminal(f"{title} (baseline)" if row.is_baseline else title))
        lines += ["    " + line for line in wrap(for_terminal(facts), WIDTH - 4)]
    console.show("\n".join(lines))


def _plan_facts(row: "Row") -> dict[str, str]:
    from wdsl.report.text.columns import stated

    if row.job is None:
        return {"skipped": row.reason or ""}
    plan = row.job.plan
    return {
        "device": f"{plan.device} (software)" if plan.software else plan.device,
        "path": plan.path or "",
        "kernel": plan.kernel,
        "regime": plan.regime or "",
        "arithmetic": f"{plan.mul} into {plan.acc}",
        "coop": "x".join(map(str, plan.coop or ())),
        "threads": str(plan.threads or ""),
        "params": stated(plan.params),
        "memory": f"{plan.memory_bytes / 2**20:,.1f} MiB",
    }
