"""Runs a command in a fork of a process that has imported wdsl, to save most of a short command's time."""

import io
import multiprocessing
import os
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import wdsl.api.reproducing
import wdsl.report.compare.text
import wdsl.report.text.summary  # noqa: F401 (these three are here to be loaded)
from wdsl.cli import app, main

IS_AVAILABLE = sys.platform == "linux"

with redirect_stdout(io.StringIO()):  # The parser, the catalog and much of typer load on first use.
    app(["check", "example:quickstart"], standalone_mode=False)


def run(arguments, directory, environment, timeout):
    """Give the exit status, standard output and standard error, as `python -m wdsl` would."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with tempfile.TemporaryDirectory() as scratch:
        outputs = [Path(scratch, name) for name in ("stdout", "stderr")]
        process = context.Process(target=_command, args=(arguments, directory, environment, outputs))
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise TimeoutError(arguments)
        return process.exitcode, *(path.read_text("utf-8") for path in outputs)


def _command(arguments, directory, environment, outputs):
    for descriptor, path in enumerate(outputs, 1):
        with path.open("wb") as file:
            os.dup2(file.fileno(), descriptor)
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = arguments
    sys.path.insert(0, str(directory))
    main()
