"""Defines what the runner, its workers and MPI ranks say to one another, and the pipe that carries it."""

import queue
import threading
from collections.abc import Callable
from typing import IO

import msgspec
from msgspec import Struct

from wdsl.model import Backend, Job, Measurement, Target
from wdsl.runner.sampling import Lap


class Probe(Struct, frozen=True, tag=True):
    backend: Backend


class Measure(Struct, frozen=True, tag=True):
    job: Job
    exact: bool = True
    """If set, this round includes the exact pass."""
    store: str | None = None
    dump: str | None = None
    takes_turns: bool = False
    """If set, the worker verifies first, answers `Waiting`, and samples only once it has its `Turn`."""
    paired: bool = False
    """If set, the worker warms up, answers `Sampled`, and then obeys `Sample`, `Enough` and `Finish`."""


class Sample(Struct, frozen=True, tag=True):
    """A paired worker is to warm up again, for at least `warm_seconds`, and then take so many samples."""

    count: int
    warm_seconds: float


class Enough(Struct, frozen=True, tag=True):
    """The last `count` samples are the round's, unless it has some already."""

    count: int
    stopped: str
    other_cores: float


class Finish(Struct, frozen=True, tag=True):
    """A paired worker is to end its round. If it has not had `Enough`, it first samples alone."""


class Sampled(Struct, frozen=True, tag=True):
    """A paired worker waits for its next order."""

    laps: tuple[Lap, ...]
    inner: int
    """Each lap is of so many calls."""


class Waiting(Struct, frozen=True, tag=True):
    """The worker has verified its kernel, and waits for its `Turn` to sample."""


class Turn(Struct, frozen=True, tag=True):
    device_is_warm: bool
    """Another worker has just been sampling."""


class Peak(Struct, frozen=True, tag=True):
    target: Target


class Settle(Struct, frozen=True, tag=True):
    """Another worker's turn is coming. The answer is `Ready`, once this one's threads are idle."""


class Ready(Struct, frozen=True, tag=True):
    """The worker has started, or has settled."""


class Probed(Struct, frozen=True, tag=True):
    targets: tuple[Target, ...]


class Measured(Struct, frozen=True, tag=True):
    measurement: Measurement


class Peaked(Struct, frozen=True, tag=True):
    ceilings: dict[str, float]


class Refused(Struct, frozen=True, tag=True):
    """This answers a request that raised, or whose worker died."""

    reason: str
    skip: bool = False
    code: dict[str, str] = {}
    """These are the user's files that were read, as in `Measurement`."""


class CodeRead(Struct, frozen=True, tag=True):
    """A worker has read a file of the user's. This needs no reply, and comes before the request's answer."""

    path: str
    text: str


class Sync(Struct, frozen=True, tag=True):
    """A worker waits for the other ranks. `span` is a timed run's start and end, by `time.perf_counter`."""

    span: tuple[float, float] | None = None


class Synced(Struct, frozen=True, tag=True):
    group_seconds: float
    slowest_seconds: float
    start_at: float


Request = Probe | Measure | Peak
Answer = Probed | Measured | Peaked | Refused
Order = Sample | Enough | Finish
Message = Request | Answer | Order | Sampled | Settle | Ready | CodeRead | Sync | Synced | Waiting | Turn

_MARK = b"\x1ewdsl "
"""This starts each line, since a launcher shares the pipe and may put its own lines or prefixes there."""
_DECODER = msgspec.json.Decoder(Message)


class Channel:
    """A channel carries lines of JSON each way.

    A thread reads, so that a wait can time out on every system.
    """

    def __init__(
        self, incoming: IO[bytes], outgoing: IO[bytes], on_end: Callable[[], None] | None = None
    ) -> None:
        self._outgoing = outgoing
        self._received: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self.stray = b""
        """This keeps the end of whatever else came down the pipe."""
        threading.Thread(target=self._read, args=(incoming, on_end), daemon=True).start()

    def send(self, message: Message) -> None:
        self._outgoing.write(_MARK + msgspec.json.encode(message) + b"\n")
        self._outgoing.flush()

    def receive(self, timeout_seconds: float | None = None) -> Message:
        """Raises `TimeoutError`, or `EOFError` once the other side has gone."""
        if timeout_seconds is not None:
            timeout_seconds = min(max(timeout_seconds, 0), threading.TIMEOUT_MAX / 2)
        try:
            message = self._received.get(timeout=timeout_seconds)
        except queue.Empty:
            raise TimeoutError from None
        if message is None:
            raise EOFError
        return message

    def _read(self, incoming: IO[bytes], on_end: Callable[[], None] | None) -> None:
        try:
            with incoming:
                for line in incoming:
                    try:
                        self._received.put(_DECODER.decode(line.partition(_MARK)[2]))
                    except msgspec.DecodeError:
                        self.stray = (self.stray + line)[-2000:]
        finally:
            self._received.put(None)
            if on_end:
                on_end()
