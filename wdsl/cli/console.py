"""Prints data to standard output and all else to standard error, and names the exit statuses."""

import sys
from collections.abc import Iterable, Sequence

import msgspec

from wdsl.base.errors import InputError

FAILED = 1
BAD_INPUT = 2
NOTHING_RAN = 3
INTERRUPTED = 130


def show(text: str) -> None:
    try:
        print(text.removesuffix("\n"), flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write to standard output: {error.strerror}") from None


def show_json(data: object) -> None:
    show(msgspec.json.format(msgspec.json.encode(data), indent=1).decode())


def show_grid(header: Sequence[str], rows: Iterable[Sequence[object]], format: str) -> None:
    from wdsl.report.text.grid import WIDTH, render_grid

    show(render_grid(header, rows, format, WIDTH))


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def complain(error: InputError) -> None:
    text = str(error)
    say(text if "error:" in text else f"error: {text}")
