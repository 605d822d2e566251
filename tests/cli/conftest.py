import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.cli import forked

ROOT = Path(__file__).parents[2]
QUICK = "rounds = 1; reps = 3; inner = 1; warmup = 1\n"
TIMEOUT = 240


# A shell starts background jobs with Ctrl-C ignored, and children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Shell:
    """Runs wdsl as a user would, in a directory of the test's own."""

    def __init__(self, directory):
        self.directory = directory
        self.environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(None, (str(ROOT), os.environ.get("PYTHONPATH"))))
        }
        self._usual_environment = dict(self.environment)

    def write(self, name, text):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return name

    def workload(self, text, name="bench.wl"):
        """A file whose cases take few samples."""
        return self.write(name, QUICK + textwrap.dedent(text))

    def start(self, *arguments, prefix=(), **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.PIPE}
        defaults = {"cwd": self.directory, "env": self.environment, "text": True, **pipes}
        return subprocess.Popen(
            [*prefix, sys.executable, "-m", "wdsl", *map(str, arguments)], **defaults | options
        )

    def __call__(self, *arguments, status=0, **options):
        # A fork cannot see variables that Python reads as it starts, nor what a prefix would do.
        if forked.IS_AVAILABLE and options.keys() <= {"cwd"} and self.environment == self._usual_environment:
            directory = options.get("cwd", self.directory)
            code, stdout, stderr = forked.run(list(map(str, arguments)), directory, self.environment, TIMEOUT)
        else:
            code, stdout, stderr = self._in_new_process(arguments, **options)
        assert "Traceback" not in stderr, stderr
        assert status is None or code == status, f"{stdout}\n{stderr}"
        return subprocess.CompletedProcess(arguments, code, stdout, stderr)

    def _in_new_process(self, arguments, stdin="", **options):
        with self.start(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(stdin, timeout=TIMEOUT)
            finally:
                process.kill()
        return process.returncode, stdout, stderr

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--format", "json", **options).stdout)

    def results(self, *arguments, **options):
        return self.json("run", *arguments, **options)["results"]

    def read(self, name):
        return json.loads((self.directory / name).read_text())


@pytest.fixture
def wdsl(tmp_path):
    return Shell(tmp_path)
