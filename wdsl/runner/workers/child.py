"""Gives a worker or a rank a private pipe, and ends it when its parent ends."""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Callable

from wdsl.runner.workers.messages import Channel

_PR_SET_PDEATHSIG = 1
_WATCH_SECONDS = 0.5
_SAVING_SECONDS = 2.0
"""The parent may be a script that died of the same signal on which this process is saving a record."""


def connect(on_end: Callable[[], None]) -> Channel:
    """Take standard input and output for messages. Whatever a kernel prints goes to standard error.

    `on_end` is called, on another thread, when the parent closes the pipe or dies.
    """
    if sys.platform == "linux":
        # No Python runs while native code hangs holding the interpreter's lock.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return Channel(incoming, outgoing, on_end)


def end_with_parent() -> None:
    """Poll for the parent's end.

    Linux's own signal comes when the parent's thread ends, and a launcher's threads may.
    """
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        time.sleep(_SAVING_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
