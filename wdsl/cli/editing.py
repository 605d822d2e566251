"""Implements `wdsl fmt` and `wdsl lsp`, which help to write files."""

import os
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from wdsl.base.errors import InputError
from wdsl.cli import console, options


def fmt(
    files: options.Files,
    check: Annotated[
        bool, Option("--check", help="Change nothing; list what would change, and exit 1.")
    ] = False,
) -> None:
    """Format .wl files in place, keeping their comments."""
    status = 0
    for name in files:
        try:
            if _format(name, check) and check:
                console.show(name)
                status = status or console.FAILED
        except InputError as error:
            console.complain(error)
            status = console.BAD_INPUT
    raise Exit(status)


def lsp() -> None:
    """Start the language server, on standard input and output. Your editor runs this command."""
    from wdsl.lsp.server import serve

    serve()


def _format(name: str, check: bool) -> bool:
    """Format a file and say whether it was not canonical. A bundled example is never rewritten."""
    from wdsl.base.files import write_atomically
    from wdsl.language.sources import locate
    from wdsl.language.syntax.format import format_text
    from wdsl.language.syntax.text import read_text

    path = locate(name)
    formatted = format_text(read_text(path, name), name).encode()
    changed = formatted != path.read_bytes()
    if changed and not check and path == Path(name):
        if not os.access(path, os.W_OK):
            raise InputError(f"cannot write {name}: it is read-only")
        try:
            write_atomically(path, formatted)
        except OSError as error:
            raise InputError(f"cannot write {name}: {error.strerror}") from None
        console.say(f"formatted {name}")
    return changed
