"""Reads the `wdsl` command's arguments, prints, and sets the exit status.

Each command imports what it needs when it runs, to start quickly. A command's docstring is its help text.

    wdsl run example:quickstart -o record.json    # calls running.run
    wdsl report record.json                       # calls records.report

running       `run`
rerunning     `ab` and `reproduce`
inspecting    `check`, `plan` and `examples`
records       `report`, `compare` and `history`
devices       `devices`
tuning        `tune`
importing     `import`
models        `model`
editing       `fmt` and `lsp`
options       the arguments that several commands share
shorthands    `--backend`, `--old` and `--new`, which stand for `--set`
console       standard output, standard error and the exit statuses
progress      the progress bar
among_ranks   lets only rank 0 go on under `mpiexec` or `srun`
"""

import atexit
import gc
import io
import signal
import sys
from typing import Annotated

import typer

from wdsl.base.errors import InputError
from wdsl.base.version import __version__
from wdsl.cli import (
    console,
    devices,
    editing,
    importing,
    inspecting,
    models,
    records,
    rerunning,
    running,
    tuning,
)
from wdsl.runner.interrupts import SIGNALS

app = typer.Typer(
    help="Verified matmul benchmarks from .wl files. Start with: wdsl run example:quickstart",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(running.run)
app.command()(inspecting.check)
app.command()(inspecting.plan)
app.command()(devices.devices)
app.command()(records.report)
app.command()(records.compare)
app.command()(rerunning.ab)
app.command()(records.history)
app.command()(rerunning.reproduce)
app.command("import")(importing.import_)
app.command()(models.model)
app.command()(tuning.tune)
app.command()(editing.fmt)
app.command()(editing.lsp)
app.command()(inspecting.examples)


def _show_version(wanted: bool) -> None:
    if wanted:
        console.show(f"wdsl {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Collecting cycles among modules, as they load and again at exit, is a seventh of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for number in SIGNALS:
        if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` ignores SIGHUP, and that stands.
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        # Saved output is UTF-8 with `\n`, whatever the platform and the locale: JSON, a page, a workload.
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="wdsl")
    except InputError as error:
        console.complain(error)
        sys.exit(console.BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(console.INTERRUPTED)
