"""Which graphs ggml is given and which are timed, seen by a stand-in for its library."""

from itertools import count, pairwise
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from tests.cases import matmul
from wdsl.backends.peers.ggml import graph as ggml_graph
from wdsl.backends.peers.ggml.matmul import fastest
from wdsl.backends.peers.ggml.placing import Placing
from wdsl.model import Timing


class Replaying:
    """Follows ggml's CUDA backend: a graph that stays the same is launched, then recorded, then replayed.

    Its clock moves by 1 for each call of a replay, and by 100 for any other call.
    """

    def __init__(self):
        self.nodes, self.computed, self.seen, self.clock = [], [], {}, 0

    def compute(self, *_):
        nodes, times = self.seen.get(self.nodes[0], (None, 0))
        times = times + 1 if nodes == self.nodes else 1
        self.seen[self.nodes[0]] = (self.nodes.copy(), times)
        self.computed += self.nodes
        self.clock += len(self.nodes) * (1 if times > 2 else 100)
        return 0


def graph_on(backend, copies, monkeypatch):
    library = MagicMock()
    library.ggml_graph_overhead_custom.return_value = library.ggml_tensor_overhead.return_value = 1
    library.ggml_mul_mat.side_effect = count()
    library.ggml_graph_clear = lambda _: backend.nodes.clear()
    library.ggml_graph_add_node = lambda _, node: backend.nodes.append(node)
    library.ggml_build_forward_expand = library.ggml_graph_add_node
    library.ggml_new_tensor_3d.side_effect = count()
    library.ggml_backend_buft_get_alignment.return_value = 1
    library.ggml_backend_buft_get_alloc_size.return_value = 1
    library.ggml_backend_buft_get_max_size.return_value = 3
    library.ggml_backend_graph_compute = backend.compute
    monkeypatch.setattr(ggml_graph, "time", SimpleNamespace(perf_counter=lambda: backend.clock))
    job = SimpleNamespace(case=matmul(8, 8, 32), plan=SimpleNamespace(copies=copies))
    return ggml_graph.Graph(
        SimpleNamespace(base=library), SimpleNamespace(backend=1, replays_graphs=True), job, Placing(1)
    )


@pytest.mark.parametrize("copies", [1, 2, 7, 50])
def test_every_sample_is_a_replay_whatever_came_before(copies, monkeypatch):
    graph = graph_on(Replaying(), copies, monkeypatch)
    for calls in (1, 30, 30, 14, 1, 1, 14, 1, 14, 30, 4096 + 5):
        seconds = graph.run(calls).host_seconds
        assert calls == 1 or seconds == calls


@pytest.mark.parametrize("copies", [2, 7, 50])
def test_the_rotation_through_cold_copies_is_never_broken(copies, monkeypatch):
    graph = graph_on(backend := Replaying(), copies, monkeypatch)
    for calls in (1, 30, 30, 14, 1, 1, 14):
        graph.run(calls)
    assert all(after == (before + 1) % copies for before, after in pairwise(backend.computed))


def test_a_graph_that_is_recorded_runs_once_a_sample(monkeypatch):
    graph = graph_on(backend := Replaying(), 1, monkeypatch)
    graph.run(30)
    backend.computed.clear()
    graph.run(30)
    assert len(backend.computed) == 30


@pytest.mark.parametrize(("seconds", "winner"), [((1e-5, 2e-5), 0), ((2e-5, 1e-5), 1), ((3.0, 2.0), 1)])
def test_the_faster_layout_wins_though_its_first_laps_are_disturbed(seconds, winner):
    def layout(index):
        delays = iter([10, 10] if index == winner else [])
        return SimpleNamespace(run=lambda calls: Timing(calls * seconds[index] * next(delays, 1)))

    assert fastest([layout(0), layout(1)]) == winner
