"""Keeps the live workers of one round."""

from collections.abc import Callable, Hashable, Mapping

from wdsl.base.errors import UnavailableError
from wdsl.base.resources import cache_directory
from wdsl.model import Backend, Measurement, Target
from wdsl.runner import variables
from wdsl.runner.workers.messages import (
    Measure,
    Measured,
    Message,
    Peak,
    Probe,
    Probed,
    Refused,
    Request,
    Sampled,
    Settle,
    Sync,
    Waiting,
)
from wdsl.runner.workers.process import Process, python_command

PROBE_TIMEOUT_SECONDS = 120.0


class Workers:
    """Keeps a process for each backend, device, thread count and environment: libraries read theirs once."""

    def __init__(self, more_variables: Mapping[str, str] | None = None, most_workers: int = 8) -> None:
        # Where the user's cache cannot be written, workers share this process's stand-in for it.
        cache = {"WDSL_CACHE": str(cache_directory(""))}
        self._environment = variables.outside_mpi() | variables.library_search() | cache
        self._environment |= more_variables or {}
        self._processes: dict[Hashable, Process] = {}
        self._most_workers = most_workers
        self._seconds_left = 0.0
        self.on_output: Callable[[str], None] | None = None

    def ask(self, request: Request) -> Message:
        self.begin(request)
        return self.answer(request)

    def begin(self, request: Request) -> None:
        """Send a request without waiting, so that the worker can get on with it. `answer` then waits."""
        self._seconds_left = timeout_seconds(request)
        self._worker_for(request).send(request)

    def tell(self, request: Request, message: Message) -> Message:
        """Go on with the request last asked. Only waiting for its worker uses up the timeout."""
        self._processes[_identity(request)[0]].send(message)
        return self.answer(request)

    def answer(self, request: Request, worked_seconds: float = 0.0) -> Message:
        """The worker may have been at it for `worked_seconds` already, which shortens this wait alone."""
        key, _ = _identity(request)
        process = self._processes[key]
        answer = process.answer(self._seconds_left - worked_seconds)
        self._seconds_left -= process.answered_in_seconds
        if (printed := process.output()) and self.on_output:
            self.on_output(printed)
        if _spent(answer):
            self._processes.pop(key).close()
        elif isinstance(answer, Sampled):
            process.pause()
        return answer

    def renew_timeout(self, request: Request) -> None:
        self._seconds_left = timeout_seconds(request)

    def settle(self) -> None:
        """Wait for the threads of the worker that was last asked to sleep."""
        if latest := next(reversed(self._processes.values()), None):
            latest.ask(Settle(), PROBE_TIMEOUT_SECONDS)

    def cpu_seconds(self) -> float:
        return sum(process.cpu_seconds() for process in self._processes.values())

    def close(self) -> None:
        for key in list(self._processes):
            self._processes[key].close()
            del self._processes[key]

    def _worker_for(self, request: Request) -> Process:
        key, environment = _identity(request)
        if next(reversed(self._processes), key) != key:
            self.settle()
        process = self._processes.pop(key, None)
        if process and not process.alive:
            process.close()
            process = None
        if len(self._processes) >= self._most_workers:
            self._processes.pop(next(iter(self._processes))).close()
        if process is None:
            process = Process(python_command("wdsl.runner.workers.main"), self._environment | environment)
        self._processes[key] = process
        return process


def timeout_seconds(request: Request) -> float:
    return request.job.case.timeout if isinstance(request, Measure) else PROBE_TIMEOUT_SECONDS


def as_measurement(answer: Message) -> Measurement:
    if isinstance(answer, Measured):
        return answer.measurement
    if isinstance(answer, Refused):
        return Measurement(
            status="skipped" if answer.skip else "failed", reason=answer.reason, code=answer.code
        )
    return Measurement(status="failed", reason=f"the worker answered {type(answer).__name__}")


def _spent(answer: Message) -> bool:
    """After a fault a worker cannot be trusted: its device may be lost, its heap overwritten."""
    if isinstance(answer, Measured):
        return answer.measurement.status != "ok"
    return not (isinstance(answer, Sync | Waiting | Sampled) or (isinstance(answer, Refused) and answer.skip))


def _identity(request: Request) -> tuple[Hashable, dict[str, str]]:
    if isinstance(request, Probe):
        return (request.backend.name, request.backend.lib, request.backend.arrays), {}
    if isinstance(request, Peak):
        return request.target.backend, {}
    plan, target, backend = request.job.plan, request.job.target, request.job.case.backend
    device = (target.backend, target.family, target.index)
    return (device, plan.threads, backend.code, *sorted(plan.environment.items())), plan.environment


class Prober:
    """Asks about each backend once. A driver that crashes on being asked counts as missing."""

    def __init__(self, ask: Callable[[Request], Message]) -> None:
        self._ask = ask
        self._answers: dict[Backend, Message] = {}

    def __call__(self, backend: Backend) -> tuple[Target, ...]:
        if backend not in self._answers:
            self._answers[backend] = self._ask(Probe(backend))
        answer = self._answers[backend]
        if isinstance(answer, Probed):
            return answer.targets
        assert isinstance(answer, Refused)
        reason = answer.reason if answer.skip else f"{backend.name} does not start: {answer.reason}"
        raise UnavailableError(reason)
