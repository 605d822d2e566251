"""The verdicts of `ab` keep their error rates although they are looked at after every round."""

import math
import random
from collections import Counter

import pytest

from tests.records import result
from wdsl.model import Measurement
from wdsl.report.compare import sequential
from wdsl.runner.speedups import with_speedup


def first_verdicts(true_speedup, noise, trials=400, cases=1):
    found, draw = Counter(), random.Random(1)
    for _ in range(trials):
        speedups, verdict = [], "inconclusive"
        while verdict == "inconclusive" and len(speedups) < 30:
            speedups.append(true_speedup * math.exp(draw.gauss(0, noise)))
            verdict = sequential.finding(speedups, 0.05, cases)
        found[verdict] += 1 / trials
    return found


@pytest.mark.parametrize("noise", [0.005, 0.03, 0.2])
def test_a_change_of_just_the_tolerance_is_seldom_called_anything(noise):
    found = first_verdicts(1 / 1.05, noise)
    assert max(found["same"], found["slower"]) <= 0.04


@pytest.mark.parametrize("cases", [1, 100])
def test_usual_noise_settles(cases):
    assert first_verdicts(1, 0.02, cases=cases)["same"] >= 0.99
    assert first_verdicts(1 / 1.12, 0.02, cases=cases)["slower"] >= 0.99


def test_a_verdict_agrees_with_its_interval():
    draw = random.Random(2)
    for _ in range(300):
        speedups = [draw.gauss(0.96, 0.01) for _ in range(draw.randrange(3, 12))]
        low, high = sequential.interval(speedups, sum(speedups) / len(speedups))
        assert (sequential.finding(speedups, 0.05, 1) == "same") == (1 / 1.05 <= low <= high <= 1.05)


def test_a_slow_spell_that_falls_on_both_leaves_the_speedup():
    turns = Measurement(status="ok", samples=(1.0,), speedups=(2.0, 2.02, 1.98, 9.0, 2.0, 2.0))
    found = with_speedup(result(rounds=(1.0, 1.0, 3.0)), result(rounds=(2.0, 6.0, 6.0)), [turns] * 3)
    assert (found.speedup, found.paired) == (pytest.approx(2), True)


@pytest.mark.parametrize("rounds", [(1.0,), (1.0, 1.1, 0.9)])
def test_a_case_that_took_no_turns_has_an_interval_too(rounds):
    own, baseline = result(rounds=rounds), result(rounds=[2.0] * len(rounds))
    measured = [Measurement(status="ok", samples=samples[::-1]) for samples in own.samples]
    found = with_speedup(own, baseline, measured)
    assert not found.paired
    assert 1.5 < found.speedup_interval[0] <= found.speedup == 2 <= found.speedup_interval[1] < 2.7


def test_the_interval_of_three_rounds_holds_95_times_in_100_although_some_are_narrow():
    draw, own, baseline = random.Random(3), result(rounds=(1.0,) * 3), result(rounds=(2.0,) * 3)
    intervals = []
    for _ in range(2000):
        speedups = [2 * math.exp(draw.gauss(0, 0.05)) for _ in range(3)]
        rounds = [Measurement(status="ok", samples=(1.0,), speedups=(each,)) for each in speedups]
        intervals.append(with_speedup(own, baseline, rounds).speedup_interval)
    assert min(high / low for low, high in intervals) < 1.02
    assert 0.94 <= sum(low <= 2 <= high for low, high in intervals) / len(intervals) <= 0.96
