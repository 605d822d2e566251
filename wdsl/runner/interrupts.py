"""Ctrl-C stops a run once. A second one, or one at its very end, must not cost the record."""

import signal
import threading
import time
from typing import Self

SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name))
_PATIENCE_SECONDS = 10.0
"""After so long the clean-up is taken to be stuck, and a further signal ends it."""


class Interrupts:
    """Stands in for Python's own handler, wherever that is installed, for the length of a `with`."""

    def __init__(self) -> None:
        self._first_at: float | None = None
        self._held = False
        self._numbers: list[int] = []

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._numbers = [each for each in SIGNALS if signal.getsignal(each) is signal.default_int_handler]
        for number in self._numbers:
            signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        for number in self._numbers:
            signal.signal(number, signal.default_int_handler)

    @property
    def seen(self) -> bool:
        return self._first_at is not None

    def hold(self) -> None:
        """From here on a signal is only noted."""
        self._held = True

    def _handle(self, *_: object) -> None:
        if self._first_at is None:
            self._first_at = time.monotonic()
        if not self._held or time.monotonic() - self._first_at > _PATIENCE_SECONDS:
            self._held = True
            raise KeyboardInterrupt
