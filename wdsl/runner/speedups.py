"""Finds a case's speedup over its baseline, and the interval around it."""

import math
import statistics
from collections.abc import Sequence

from msgspec.structs import replace

from wdsl.model import Measurement, Result
from wdsl.model.measurement import headline
from wdsl.report.compare import inference

_PARTS_OF_A_ROUND = 5


def with_speedup(result: Result, baseline: Result, rounds: Sequence[Measurement]) -> Result:
    """Each round counts as one observation. A lone round is cut into parts, which stand in for rounds."""
    if not (result.seconds and baseline.seconds):
        return result
    stat, paired = result.case.stat, all(each.speedups for each in rounds)
    by_round = [of_round(stat, own, theirs) for own, theirs in zip(rounds, baseline.samples, strict=False)]
    observed = by_round
    if len(by_round) == 1 and paired:
        observed = list(map(statistics.median, _parts(rounds[0].speedups)))
    elif len(by_round) == 1:
        both = zip(_parts(baseline.samples[0]), _parts(result.samples[0]), strict=False)
        observed = [headline(stat, theirs) / headline(stat, own) for theirs, own in both]
    speedup, found = baseline.seconds / result.seconds, inference.estimate_of_pairs(observed)
    if paired and stat == "median":
        speedup = math.exp(inference.estimate_of_pairs(by_round).gain)
    interval = found.interval(speedup, found.margin(1))
    return replace(
        result, speedup=speedup, speedup_interval=interval, round_speedups=tuple(by_round), paired=paired
    )


def of_round(stat: str, measured: Measurement, baseline_samples: Sequence[float]) -> float:
    if measured.speedups and stat == "median":
        return statistics.median(measured.speedups)
    return float(f"{headline(stat, baseline_samples) / headline(stat, measured.samples):.6g}")


def _parts(values: Sequence[float]) -> list[Sequence[float]]:
    count = min(len(values), _PARTS_OF_A_ROUND)
    return [values[len(values) * part // count : len(values) * (part + 1) // count] for part in range(count)]
