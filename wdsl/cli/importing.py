"""Implements `wdsl import`."""

import sys
from typing import Annotated

from typer import Argument, Option

from wdsl.base.errors import InputError
from wdsl.cli import console

SOURCE_NAMES = (
    "vulkan-perf, test-backend-ops, onednn, mkl, tunableop, rocblas, cublaslt, cutlass, torch-trace, "
    "huggingface, benchdnn, csv, gguf"
)


def import_(
    file: Annotated[
        str | None,
        Argument(
            metavar="FILE", help="A file, or a model's folder or hub name. Standard input if - or absent."
        ),
    ] = None,
    source: Annotated[
        str | None, Option("--from", metavar="SOURCE", help=f"What the file is: one of {SOURCE_NAMES}.")
    ] = None,
    top: Annotated[
        int | None, Option("--top", metavar="N", min=1, help="Keep only the N most costly cases.")
    ] = None,
    row_major: Annotated[
        bool, Option("--row-major", help="Read a CSV's sizes as row-major, where M counts tokens.")
    ] = False,
) -> None:
    """Turn another tool's log, a list of shapes or a model into .wl text."""
    from wdsl.importers import import_file

    path = None if file == "-" else file
    if not path and (sys.stdin is None or (file is None and sys.stdin.isatty())):
        raise InputError("name a file to import, or pipe one in")
    imported = import_file(path or sys.stdin.buffer, source, top, row_major)
    console.show(imported.text)
    for note in imported.notes:
        console.say(note)
