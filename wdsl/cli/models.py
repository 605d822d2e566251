"""Implements `wdsl model`."""

from functools import partial
from typing import Annotated

from typer import Argument, Context, Exit, Option

from wdsl.base.errors import InputError
from wdsl.cli import console, options, running
from wdsl.cli.among_ranks import among_ranks, with_ranks
from wdsl.cli.options import Format


def model(
    context: Context,
    source: Annotated[
        str,
        Argument(metavar="MODEL", help="A folder, a GGUF or safetensors file, a config.json, or a hub name."),
    ],
    formats: Annotated[
        str, Option(metavar="LIST", help="The formats to compare. `stored` is the model as it is.")
    ] = "stored,q8_0,q4_K,q4_0",
    tokens: Annotated[
        str, Option(metavar="LIST", help="Batch sizes: 1 is text generation, and 512 is prompt processing.")
    ] = "1,512",
    only_print: Annotated[bool, Option("--print", help="Print the .wl file, and run nothing.")] = False,
    output: options.Output = None,
    format: options.Formatted = Format.table,
    only: options.Only = None,
    settings: options.Set = None,
    backend: options.BackendText = None,
    device: options.Device = None,
    allow_code: options.AllowCode = False,
    resume: options.Resume = False,
    strict: options.Strict = False,
    dump: options.Dump = None,
    launcher: options.Launcher = None,
    hostnames: options.Hostnames = False,
    verbose: options.Verbose = False,
) -> None:
    """Compare a model's formats by size, loss and tokens a second."""
    from wdsl.api import modeling
    from wdsl.api.running import run
    from wdsl.cli import shorthands
    from wdsl.language.load import loads
    from wdsl.report.text.formats import render

    with among_ranks() as ranks:
        running.refuse_standard_output(output)
        overrides = shorthands.overrides(with_ranks(settings or [], ranks), {"--backend": backend})
        with shorthands.errors_as_typed({"--backend": backend}):
            sweep = modeling.sweep(source, _words(formats), _counts(tokens), overrides, device, allow_code)
        if only_print:
            console.show(sweep.text)
            return
        workload = loads(sweep.text, only=only or (), name=modeling.NAME)
        record = running.watch(partial(run, workload), context, ranks)
    console.show(render(record, sweep.described, format))
    raise Exit(running.exit_status(record, [workload], strict))


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


def _counts(text: str) -> list[int]:
    words = _words(text)
    if not all(word.isdecimal() and len(word) < 10 and int(word) for word in words):
        raise InputError(f"--tokens takes positive counts with commas between, such as 1,512; not {text!r}")
    return list(dict.fromkeys(map(int, words)))
