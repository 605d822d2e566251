"""The trial of a Python function's CUDA graph, on a stand-in for the GPU."""

import numpy as np
import pytest

from wdsl.backends.peers.python import capture

IDS = np.array([[0, 1, -1], [3, 0, 2]], np.int32)
"""Each of two cold copies has a routing of its own."""


class Gpu:
    """A call copies its inputs and multiplies them. A graph misses the copying of those in `unseen`."""

    def __init__(self, unseen):
        self.unseen, self.kept, self.copy, self.returned = unseen, {}, 0, None
        self.inputs = {"b": np.ones(3, np.float32), "ids": IDS}

    def overwrite(self, **inputs):
        self.inputs = self.inputs | inputs

    def graph(self, calls):
        self.kept = {name: self.inputs[name] for name in self.unseen}
        return self.copy

    def launch(self, graph):
        seen = self.inputs | self.kept
        self.returned = seen["b"] * seen["ids"][graph]

    def run_uncaptured(self, calls):
        self.returned = self.inputs["b"] * self.inputs["ids"][self.copy]
        self.copy = (self.copy + calls) % len(IDS)


@pytest.mark.parametrize("unseen", [(), ("b",), ("ids",)])
def test_a_graph_must_hold_the_work_on_every_input(monkeypatch, unseen):
    monkeypatch.setattr(capture.driver, "synchronize", lambda: None)
    gpu = Gpu(unseen)
    reason = capture.obstacle(gpu, gpu.inputs, 4, gpu.overwrite)
    assert ("misses" in reason) if unseen else reason is None
    assert gpu.inputs["ids"] is IDS and gpu.inputs["b"].tolist() == [1, 1, 1]
