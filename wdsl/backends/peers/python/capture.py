"""Finds out whether a CUDA graph holds all the work of the user's callable.

Work on a stream that the graph does not see runs at once, during the capture, and never in a replay. So b
is spoilt while a call is captured. A replay on the true b is then right only if it does all the work.
"""

from collections.abc import Callable

import numpy as np

from wdsl.backends.peers.python.returned import on_host
from wdsl.base.arrays import Array
from wdsl.hardware.cuda import driver
from wdsl.hardware.cuda.graphs import Replay

_ALIKE = 0.02
"""Two results of one kernel differ by far less than this share of the largest value."""


def obstacle(replay: Replay, b: Array, write_b: Callable[[Array], None]) -> str | None:
    """Say why the calls cannot be replayed, or give None if they can."""
    replay.run_uncaptured(1)
    expected = on_host(replay.returned).astype(np.float32)
    write_b(np.full(b.nbytes, 0xFF, np.uint8).view(b.dtype))  # These bits are a NaN in every float type.
    try:
        graph = replay.graph(1)
    except Exception as error:  # The function has just run, so the capture is the cause, whatever is raised.
        first_line, _, _ = str(error).partition("\n")
        return f"a CUDA graph cannot capture it ({first_line})"
    finally:
        driver.synchronize()
        write_b(b)
    replay.launch(graph)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    if np.allclose(
        on_host(replay.returned).astype(np.float32), expected, 0, _ALIKE * largest, equal_nan=True
    ):
        return None
    return "a CUDA graph misses some of its work, which may be on another stream"
