import itertools

import pytest

from tests.cases import matmul
from wdsl.model.case import Best, Duration, Until
from wdsl.model.measurement import headline
from wdsl.runner import sampling
from wdsl.runner.sampling import Lap


class Device:
    """A made-up device whose time a call depends on how long it has been working."""

    def __init__(self, seconds_a_call):
        self.seconds_a_call, self.elapsed, self.calls = seconds_a_call, 0.0, []

    def __call__(self, calls):
        seconds = calls * self.seconds_a_call(self.elapsed)
        self.elapsed += seconds
        self.calls.append(calls)
        return Lap(seconds, seconds, seconds)


def sample(rule, times):
    laps = []
    for seconds in times:
        laps.append(Lap(seconds, seconds, seconds))
        if reason := sampling.stop_reason(rule, laps):
            return len(laps), reason
    return None


@pytest.mark.parametrize(
    ("rule", "times", "expected"),
    [
        (7, itertools.repeat(1.0), (7, "count")),
        (Until(), itertools.repeat(0.001), (5, "noise")),
        (Until(), itertools.cycle([0.01, 0.03]), (26, "time")),
        (Until(), itertools.cycle([10.0, 30.0]), (5, "time")),
        (Until(), itertools.cycle([1e-6, 3e-6]), (sampling.MOST_SAMPLES, "max")),
        (Best(patience=3), [5, 4, 6, 3, 3, 4, 5, 1], (7, "patience")),
        (Best(patience=3, max=6), range(100, 0, -1), (6, "max")),
    ],
)
def test_stopping_rules(rule, times, expected):
    assert sample(rule, times) == expected


@pytest.mark.parametrize("warmup", ["auto", 0, 3, Duration(0.01)])
@pytest.mark.parametrize("seconds", [3e-8, 4e-5, 0.3])
def test_a_sample_takes_a_millisecond(warmup, seconds):
    inner = sampling.warm_up(Device(lambda _: seconds), matmul(1, 1, 1, warmup=warmup), 0)
    assert 0.8e-3 <= inner * seconds <= max(1.1e-3, seconds)


def test_auto_warms_until_the_time_stops_falling():
    device = Device(lambda elapsed: 1e-3 * max(1.0, 4 - 20 * elapsed))
    sampling.warm_up(device, matmul(1, 1, 1), 0)
    assert 0.15 <= device.elapsed < 0.2


def test_an_idle_gpu_is_warmed_through_a_plateau():
    device = Device(lambda elapsed: 3.5e-4 if elapsed < 0.3 else 1e-4)
    assert sampling.warm_up(device, matmul(1, 1, 1), 0.5) in (10, 11)
    assert device.elapsed >= 0.5


@pytest.mark.parametrize("first_laps", [[3.0], [0.002, 0.3], [0.002, 3.0]])
def test_a_stall_does_not_shorten_the_samples(first_laps):
    times = itertools.chain(first_laps, itertools.repeat(2e-5))
    assert sampling.warm_up(Device(lambda _: next(times)), matmul(1, 1, 1), 0) in (50, 51)


def test_stated_counts_make_no_other_calls():
    device = Device(lambda _: 1e-6)
    assert sampling.warm_up(device, matmul(1, 1, 1, warmup=4, inner=2), 0.5) == 2
    assert device.calls == [4]


def test_statistics():
    samples = [1.0, 2.0, 3.0, 4.0, 10.0]
    assert [headline(stat, samples) for stat in ("min", "median", "mean")] == [1, 3, 4]
    assert sampling.spread(samples) == pytest.approx(2 / 3)
    assert sampling.spread([1.0]) is None
