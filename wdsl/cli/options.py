"""Declares and reads the arguments that several commands share."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from wdsl.base.errors import InputError
from wdsl.cli import console

if TYPE_CHECKING:
    from wdsl.model import Workload


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    md = "md"


class PageFormat(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    md = "md"
    html = "html"


Files = Annotated[list[str], Argument(metavar="FILE...", help="A .wl file, or example:NAME.")]
Formatted = Annotated[Format, Option("--format", case_sensitive=False, help="The format of the output.")]
FormattedOrPage = Annotated[
    PageFormat, Option("--format", case_sensitive=False, help="The format of the output.")
]
Only = Annotated[list[str] | None, Option(metavar="GLOB", help="Keep only matching cases, as in layer/ffn*.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Override a field or a let, as in n=512.")
]
BackendText = Annotated[
    str | None, Option("--backend", metavar="VALUE", help="Short for --set backend=VALUE.")
]
Device = Annotated[
    str | None, Option(metavar="VALUE", help="The GPU to use: its index, or a word of its name.")
]
AllowCode = Annotated[
    bool, Option("--allow-code", help="Allow the file to load its own kernels and libraries.")
]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="RECORD", help="Save the results here, as JSON.")
]
Resume = Annotated[bool, Option("--resume", help="Continue the interrupted run that -o names.")]
Strict = Annotated[
    bool,
    Option(
        "--strict",
        help="Also fail if a case is skipped, an expect is untested, "
        "or no expect of a block applies to this device.",
    ),
]
Dump = Annotated[Path | None, Option(metavar="DIR", help="Save each case's inputs and output here.")]
Launcher = Annotated[
    str | None, Option(metavar="COMMAND", help='How to start MPI ranks, such as "srun -n {ranks}".')
]
Hostnames = Annotated[bool, Option("--hostnames", help="Save the MPI ranks' host names in the record.")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Show what kernels and libraries print.")]
Tolerance = Annotated[str, Option(metavar="PERCENT", help="A change up to this size counts as `same`.")]
StrictVerdicts = Annotated[bool, Option("--strict", help="Also fail on inconclusive and removed cases.")]


def load_workloads(
    files: Sequence[str],
    only: Sequence[str] | None,
    settings: Sequence[str] | None,
    flags: Mapping[str, str | None],
) -> "list[Workload]":
    """Show every file's warnings, and raise every file's errors together. `flags` are short for `--set`s."""
    from wdsl.cli import shorthands
    from wdsl.language.load import compile_file, select

    workloads, errors = [], []
    for file in files:
        try:
            with shorthands.errors_as_typed(flags):
                workloads.append(compile_file(file, shorthands.overrides(settings, flags), only or ()))
        except InputError as error:
            errors.append(str(error))
    for warning in (warning for workload in workloads for warning in workload.warnings):
        console.say(warning)
    if errors:
        raise InputError("\n\n".join(errors))
    return select(workloads, only or ())


def enforce_strict(workloads: "Sequence[Workload]", shortfalls: Sequence[str] = ()) -> None:
    """Exit if there is a shortfall, or an `expect` that applies to no case."""
    unmet = [
        f"an expect of {each.source.main} applies to no case" for each in workloads if each.unused_expects
    ]
    unmet += shortfalls
    for line in unmet:
        console.say(f"--strict: {line}")
    if unmet:
        raise Exit(console.NOTHING_RAN)


def share(text: str) -> float:
    """Read a tolerance that is written as `5%` or as `0.05`."""
    try:
        value = float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
    except ValueError:
        value = -1.0
    if not 0 < value < 1:
        raise InputError(f"--tolerance takes a share above 0 and below 100%, such as 5%; not {text!r}")
    return value


def budget_seconds(text: str) -> float:
    number, scale = (text[:-3], 60) if text.endswith("min") else (text.removesuffix("s"), 1)
    with suppress(ValueError):
        if 0 < (seconds := float(number) * scale) < 1e9:
            return seconds
    raise InputError(f"--budget takes a time such as 90s or 5min, not {text!r}")
