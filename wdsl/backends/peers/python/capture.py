"""Finds out whether a CUDA graph holds all the work of the user's callable.

Work on a stream that the graph does not see runs at once, during the capture, and never in a replay. So the
inputs are spoilt while a call is captured. A replay on the true ones is then right only if it does all the
work.
"""

from collections.abc import Callable

import numpy as np

from wdsl.backends.peers.python.returned import on_host
from wdsl.base.arrays import Array
from wdsl.hardware.cuda import driver
from wdsl.hardware.cuda.graphs import Replay
from wdsl.model import Operands
from wdsl.model.routing import UNUSED

_ALIKE = 0.02
"""Two results of one kernel differ by far less than this share of the largest value."""


def obstacle(replay: Replay, inputs: Operands, experts: int, overwrite: Callable[..., None]) -> str | None:
    """Say why the calls cannot be replayed, or give None if they can."""
    overwrite(**_spoilt(inputs, experts))
    try:
        graph = replay.graph(1)
    except Exception as error:  # The function has run before, so the capture is the cause of any error.
        first_line, _, _ = str(error).partition("\n")
        return f"a CUDA graph cannot capture it ({first_line})"
    finally:
        driver.synchronize()
        overwrite(**inputs)
    replay.launch(graph)
    replayed = on_host(replay.returned).astype(np.float32)
    replay.run_uncaptured(1)  # This takes the graph's copy, and so its routing.
    expected = on_host(replay.returned).astype(np.float32)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    if np.allclose(replayed, expected, 0, _ALIKE * largest, equal_nan=True):
        return None
    return "a CUDA graph misses some of its work, which may be on another stream"


def _spoilt(inputs: Operands, experts: int) -> dict[str, Array]:
    """Fill b with bits that are a NaN in every float type, and send each slot to the next expert."""
    spoilt = {"b": np.full(inputs["b"].nbytes, 0xFF, np.uint8).view(inputs["b"].dtype)}
    if (ids := inputs.get("ids")) is not None:
        spoilt["ids"] = np.where(ids == UNUSED, ids, (ids + 1) % experts)
    return spoilt
