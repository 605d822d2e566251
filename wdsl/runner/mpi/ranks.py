"""Keeps MPI ranks in step. Each supervises a worker, so a kernel that crashes or hangs is named, not fatal.

Rank 0 broadcasts a request; every timed run is bracketed by reductions of a few numbers; at the end one
short report a rank is gathered. Nothing grows faster than the number of ranks.
"""

import os
import signal
import socket
import sys
import time
import traceback
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from wdsl.base.errors import InputError, UnavailableError
from wdsl.model import Job, Measurement
from wdsl.planning.lower import lower, manifest_for
from wdsl.planning.rows import choose_target, probe_options
from wdsl.runner import interrupts, privacy
from wdsl.runner.mpi import groups
from wdsl.runner.other_load import BUSY, OtherLoad, is_busy
from wdsl.runner.workers import child
from wdsl.runner.workers.messages import (
    Measure,
    Measured,
    Message,
    Probe,
    Ready,
    Refused,
    Request,
    Sync,
    Synced,
)
from wdsl.runner.workers.pool import Prober, Workers, as_measurement

_POLL_SECONDS = 1e-4
_START_MARGIN_SECONDS = 2e-3
"""A start is set this far ahead, so that word of it reaches all of a group's workers in time."""
_NOTHING = -1e300
_NEW_ROUND = "new round"
_INTERRUPTED = 130


class Ranks:
    """Rank 0 calls `ask`, `close` and at last `finish`; the others call `follow`."""

    def __init__(self) -> None:
        child.end_with_parent()  # Open MPI's ranks go on when their launcher is killed.
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            raise UnavailableError(
                f"ranks need mpi4py and an MPI library: pip install mpi4py, and mpich too if the system has "
                f"no MPI ({str(error).splitlines()[0]})"
            ) from None
        self._mpi, self._world = MPI, MPI.COMM_WORLD
        self._node = self._world.Split_type(MPI.COMM_TYPE_SHARED, key=self._world.rank)
        self.rank: int = self._world.rank
        self.size: int = self._world.size
        affinity = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
        self._sharing_cores = self._node.allgather(affinity).count(affinity)
        place = {"WDSL_RANK": str(self.rank), "WDSL_LOCAL_RANK": str(self._node.rank)}
        self._workers = Workers(place)
        self._in_step = True
        self._probe = Prober(self._workers.ask)

    def ask(self, request: Request) -> Message:
        if not isinstance(request, Measure):
            return self._workers.ask(request)
        if request.job.case.ranks != self.size:
            return Refused(f"the launcher started {self.size} MPI ranks, not {request.job.case.ranks}")
        with self._together():
            return Measured(groups.combine(*self._measure(self._broadcast(request))))

    def close(self) -> None:
        """End the round, so that every rank's next case gets a fresh worker."""
        with self._together():
            self._broadcast(_NEW_ROUND)
        self._workers.close()

    def finish(self) -> None:
        """Let the others go. If an interrupt left them in the middle of a case, end the job instead."""
        self._workers.close()
        if not self._in_step:
            self.abort(_INTERRUPTED)
        self._broadcast(None)

    def abort(self, status: int) -> None:
        """End every rank. Some launchers leave the others running when one merely exits."""
        if not self._mpi.Is_thread_main() and self._mpi.Query_thread() < self._mpi.THREAD_MULTIPLE:
            os._exit(status)  # Such an MPI allows no other call beside the main thread's.
        self._world.Abort(status)

    def follow(self) -> None:
        # A launcher passes Ctrl-C to every rank. Rank 0 must save the record before any of them ends.
        for number in interrupts.SIGNALS:
            signal.signal(number, lambda *_: None)
        with self.aborting_on_error():
            while (order := self._broadcast(None)) is not None:
                if order == _NEW_ROUND:
                    self._workers.close()
                else:
                    self._measure(order)
        self._workers.close()

    @contextmanager
    def aborting_on_error(self) -> Iterator[None]:
        """End the job on an exception. A rank that just exited would hang with the others in MPI_Finalize."""
        try:
            yield
        except Exception:
            traceback.print_exc()
            self.abort(1)

    @contextmanager
    def _together(self) -> Iterator[None]:
        self._in_step = False
        yield
        self._in_step = True

    def _measure(self, request: Measure) -> tuple[Measurement, list[groups.RankReport]]:
        case = request.job.case
        group = self._node.Split(self._node.rank // case.group, self._node.rank)
        try:
            if self._node.size % case.group:
                raise UnavailableError(
                    f"group = {case.group} does not divide a node's {self._node.size} ranks"
                )
            job = self._own_job(request.job)
        except (UnavailableError, InputError) as error:
            job, own = request.job, None
            answer: Message = Refused(str(error), skip=isinstance(error, UnavailableError))
        else:
            # Each rank makes its own operands; only rank 0's are dumped.
            own = replace(request, job=job, store=None, dump=request.dump if self.rank == 0 else None)
            answer = self._workers.ask(own)
        # A compiler would count as another process, so the count starts once every worker has its kernel.
        self._wait(self._node.Ibarrier())
        load = OtherLoad(self._node_cpu_seconds)
        measurement = as_measurement(self._supervise(own, answer, group))
        if is_busy(measurement.plan or job.plan, load.cores(), self._node.size):
            measurement = replace(measurement, warnings=(*measurement.warnings, BUSY))
        if measurement.reason:  # Only this rank knows the name of its host.
            measurement = replace(measurement, reason=privacy.scrub_message(measurement.reason))
        first_code = self._world.bcast(measurement.code)
        if self.rank:
            measurement = replace(measurement, code=dict(measurement.code.items() - first_code.items()))
        report = groups.report(
            case, measurement, self.rank, group.bcast(self.rank), job.target.name, socket.gethostname()
        )
        group.Free()
        return measurement, self._world.gather(report) or []

    def _own_job(self, job: Job) -> Job:
        """Plan rank 0's job for this rank's device, and for its share of the node's cores and memory."""
        backend = job.case.backend
        targets = self._probe(probe_options(backend, job.locate))
        target = choose_target(backend, targets, self._node.rank)
        if target.type == "cpu":
            cores = max(1, target.limits["cores"] // self._sharing_cores)
            target = replace(target, limits=target.limits | {"cores": cores})
        if target.type != "gpu":
            target = replace(target, memory_bytes=target.memory_bytes // self._node.size)
        manifest = manifest_for(backend, job.locate)
        return replace(job, target=target, plan=lower(job.case, target, manifest, job.locate))

    def _supervise(self, request: Measure | None, message: Message, group: Any) -> Message:
        """Relay between the worker and the other ranks. A rank that is done goes on meeting until all are."""
        while True:
            if request and isinstance(message, Synced):
                message = self._workers.tell(request, message)
            waiting = isinstance(message, Sync)
            start, end = message.span if isinstance(message, Sync) and message.span else (-_NOTHING, _NOTHING)
            minus_earliest, latest = self._maximum(group, -start, end)
            seconds = max(latest + minus_earliest, 0.0)
            slowest, any_waiting, any_refused = self._maximum(
                self._world, seconds, waiting, isinstance(message, Refused)
            )
            if any_refused and waiting:
                self._workers.close()
                return Refused("", skip=True)
            if any_refused or not any_waiting:
                return message
            (now,) = self._maximum(group, time.perf_counter())
            if waiting:
                message = Synced(seconds, slowest, now + _START_MARGIN_SECONDS)

    def _node_cpu_seconds(self) -> float:
        """Add up the CPU time of this node's ranks and their workers. All of them must call this together."""
        mine, total = array("d", [time.process_time() + self._workers.cpu_seconds()]), array("d", [0])
        self._wait(self._node.Iallreduce(mine, total, self._mpi.SUM))
        return total[0]

    def _maximum(self, communicator: Any, *values: float) -> list[float]:
        mine, most = array("d", values), array("d", values)
        self._wait(communicator.Iallreduce(mine, most, self._mpi.MAX))
        return list(most)

    def _broadcast(self, order: Any) -> Any:
        self._wait(self._world.Ibarrier())
        return self._world.bcast(order)

    @staticmethod
    def _wait(request: Any) -> None:
        """Sleep until a request is done. MPI's own waits spin, which would take a core from the kernel."""
        started = time.monotonic()
        while not request.Test():
            time.sleep(min(max(_POLL_SECONDS, (time.monotonic() - started) / 20), 2e-3))


def main() -> None:
    """Run as one of the ranks that a launcher started. Rank 0 speaks to the runner, as a worker would."""
    for name, _, value in (setting.partition("=") for setting in sys.argv[1:]):
        os.environ.setdefault(name, value)
    idle = True

    def on_end() -> None:
        if not idle:
            ranks.abort(1)  # The runner has gone.

    try:
        ranks = Ranks()
    except UnavailableError as error:
        child.connect(on_end).send(Refused(str(error), skip=True))
        return
    if ranks.rank:
        ranks.follow()
        return
    channel = child.connect(on_end)
    channel.send(Ready())
    while True:
        try:
            request = channel.receive()
        except EOFError:
            ranks.finish()
            return
        assert isinstance(request, Probe | Measure)
        idle = False
        with ranks.aborting_on_error():
            answer = ranks.ask(request)
        idle = True
        channel.send(answer)


if __name__ == "__main__":
    main()
