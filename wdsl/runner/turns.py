"""Measures several jobs in little more than the time of one: only their sampling is one after another."""

import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from wdsl.model import Measurement
from wdsl.runner.workers.messages import Measure, Measured, Turn, Waiting
from wdsl.runner.workers.pool import Workers, as_measurement


class Turns:
    """Each request has a worker. All build and verify at once; then each samples while the rest sleep."""

    def __init__(self) -> None:
        self._seats: list[Workers] = []

    def measure(self, requests: Sequence[Measure]) -> Iterator[Measurement]:
        """Yield the measurements in the requests' order. To stop before the last, call `close`."""
        self._seats += [Workers(most_workers=1) for _ in requests[len(self._seats) :]]
        seated = [
            (seat, replace(request, takes_turns=True))
            for seat, request in zip(self._seats, requests, strict=False)
        ]
        for seat, request in seated:
            seat.begin(request)
        begun = time.monotonic()
        answers = [seat.answer(request, time.monotonic() - begun) for seat, request in seated]
        device_is_warm = False
        for (seat, request), answer in zip(seated, answers, strict=True):
            if isinstance(answer, Waiting):
                answer = seat.tell(request, Turn(device_is_warm))
                device_is_warm = isinstance(answer, Measured)
            yield as_measurement(answer)

    def close(self) -> None:
        while self._seats:
            self._seats.pop().close()
