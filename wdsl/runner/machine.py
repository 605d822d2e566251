"""Sends each request to a worker, to ranks that a launcher starts, or to the ranks that we are among."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from wdsl.base.errors import InputError
from wdsl.model import Backend, Measurement, Target
from wdsl.runner import variables
from wdsl.runner.pairs import Side
from wdsl.runner.workers.messages import Measure, Message, Refused, Request
from wdsl.runner.workers.pool import Prober, Workers, as_measurement, timeout_seconds
from wdsl.runner.workers.process import Process, python_command

if TYPE_CHECKING:
    from wdsl.runner.mpi.ranks import Ranks

_RANKS_GRACE_SECONDS = 60.0
"""The ranks keep the timeout themselves; this is for when they cannot."""


class Machine:
    def __init__(
        self,
        launcher: str | None = None,
        ranks: "Ranks | None" = None,
        on_output: Callable[[str], None] | None = None,
    ) -> None:
        self._launcher = _parse_launcher(launcher)
        self._ranks = ranks
        self._workers, self._baseline_workers = Workers(), Workers()
        self._workers.on_output = self._baseline_workers.on_output = on_output
        self._launched: dict[int, Process] = {}
        self._probers: dict[int, Prober] = {}

    def probe(self, backend: Backend, ranks: int = 1) -> tuple[Target, ...]:
        if ranks not in self._probers:
            self._probers[ranks] = Prober(partial(self.ask, ranks=ranks))
        return self._probers[ranks](backend)

    def measure(self, request: Measure) -> Measurement:
        return as_measurement(self.ask(request, request.job.case.ranks))

    def side(self, request: Measure, is_baseline: bool) -> Side:
        """Start a round that takes turns. A baseline has other workers than the cases that it faces."""
        if is_baseline:
            self._workers.settle()
        return Side(self._baseline_workers if is_baseline else self._workers, request)

    def ask(self, request: Request, ranks: int = 1) -> Message:
        if ranks == 1:
            return self._workers.ask(request)
        if self._ranks:
            return self._ranks.ask(request)
        if ranks not in self._launched:
            self._close_launched()
            command = [word.replace("{ranks}", str(ranks)) for word in self._launcher]
            if not shutil.which(command[0]):
                return Refused(
                    "ranks need mpiexec: install an MPI (pip install mpich) or give --launcher", True
                )
            command += [*python_command("wdsl.runner.mpi.ranks"), *variables.for_ranks()]
            self._launched[ranks] = Process(command, os.environ, "launcher")
        answer = self._launched[ranks].ask(request, timeout_seconds(request) + _RANKS_GRACE_SECONDS)
        if isinstance(answer, Refused):
            self._close_launched()
        return answer

    def end_round(self) -> None:
        """Whatever is asked next runs in fresh processes."""
        self.close()
        if self._ranks:
            self._ranks.close()

    def close(self) -> None:
        self._workers.close()
        self._baseline_workers.close()
        self._close_launched()

    def _close_launched(self) -> None:
        while self._launched:
            self._launched.popitem()[1].close()


def _parse_launcher(launcher: str | None) -> list[str]:
    if launcher is None:
        # The `mpich` wheel is only installed where there is no other MPI, and mpi4py then loads its library.
        beside_python = shutil.which("mpiexec", path=Path(sys.executable).parent)
        return [beside_python or "mpiexec", "-n", "{ranks}"]
    try:
        words = shlex.split(launcher.replace("\\", "/") if os.name == "nt" else launcher)
    except ValueError as error:
        raise InputError(f"--launcher: {error}") from None
    if not words or not shutil.which(words[0]):
        raise InputError(
            f'--launcher must start with a program on PATH, as in "srun -n {{ranks}}": {launcher!r}'
        )
    return words
