import csv
import io
import json
import math
import random
import statistics

import pytest
from msgspec.structs import replace

from tests.cases import matmul
from tests.records import over_groups, record, result, untimed
from wdsl.base.errors import InputError
from wdsl.model import Backend, Target
from wdsl.model.record import Provenance
from wdsl.report.compare import inference
from wdsl.report.compare.pairing import pair
from wdsl.report.compare.records import compare
from wdsl.report.compare.text import render_comparison

STEADY = (1.0, 1.002, 0.998)
BUSY = "other processes kept the machine busy"


def timed(scale=1.0, rounds=STEADY, name="block", case=None, **fields):
    return result(name, case, [1e-3 * scale * each for each in rounds], **fields)


def change(old, new, **options):
    (only,) = compare(record(old), record(new), **options).results
    return only


def on(*backends):
    return [result(case=matmul(8, 8, 8, backend=backend)) for backend in backends]


def noisy(draw, scale, rounds, noise, cases=10):
    def times():
        return [draw.lognormvariate(0, noise) for _ in range(rounds)]

    return record(*(timed(scale, times(), f"case{number}") for number in range(cases)))


def with_baseline(machine, own):
    peer = timed(2 * machine, case=matmul(256, 256, 256, backend="numpy"), is_baseline=True)
    return record(peer, timed(machine * own, baseline_index=0))


@pytest.mark.parametrize(
    ("tails", "freedom", "t"),
    [
        (0.05, 1, 12.706),
        (0.05, 2, 4.303),
        (0.1, 4, 2.132),
        (0.005, 4, 5.598),
        (0.01, 7, 3.499),
        (0.05, 120, 1.980),
    ],
)
def test_student_quantiles_match_the_tables(tails, freedom, t):
    assert inference.student_quantile(tails, freedom) == pytest.approx(t, abs=1e-3)


def test_an_estimate_is_students_below_five_rounds():
    found = inference.estimate([1, 2, 3], [3, 4, 5])
    assert (found.gain, found.freedom) == (-2, 4)
    assert found.error == pytest.approx(math.sqrt(2 / 3))
    assert found.margin(1) < found.margin(10) < found.margin(1000)


@pytest.mark.parametrize("rounds", [(3, 3), (1, 3), (10, 10), (3, 10)])
def test_intervals_cover_the_truth_95_times_in_100(rounds):
    draw = random.Random(1)
    found = [inference.estimate(*([draw.gauss(0, 1) for _ in range(n)] for n in rounds)) for _ in range(2000)]
    assert 0.935 < sum(abs(each.gain) < each.margin(1) for each in found) / len(found) < 0.98


@pytest.mark.parametrize(
    ("scale", "verdict"),
    [(1.01, "same"), (1.04, "same"), (1.05, "inconclusive"), (1.25, "slower"), (0.8, "faster")],
)
def test_verdicts(scale, verdict):
    found = change(timed(), timed(scale))
    assert found.verdict == verdict
    assert found.speedup == pytest.approx(1 / scale)
    assert found.interval[0] < found.speedup < found.interval[1]


def test_the_tolerance_is_the_users():
    assert change(timed(), timed(1.25), tolerance=0.3).verdict == "same"
    with pytest.raises(InputError, match="tolerance"):
        change(timed(), timed(), tolerance=-0.1)


def test_tight_samples_do_not_make_up_for_scattered_rounds():
    found = change(timed(rounds=(0.9, 1.0, 1.1)), timed(1.25, (0.9, 1.0, 1.1)))
    assert found.verdict == "inconclusive"
    assert found.note == f"run both with --set rounds={found.rounds_needed}"
    assert found.rounds_needed > 3


def test_one_disturbed_round_of_five_is_set_aside():
    assert change(timed(rounds=(*STEADY, 1.0, 3.0)), timed(rounds=(*STEADY, 1.0, 1.001))).verdict == "same"


def test_one_round_a_side_does_not_prove_a_change_that_drift_could_explain():
    slow = change(timed(rounds=[1]), timed(2, [1]))
    assert (slow.verdict, slow.interval, slow.rounds_needed) == ("inconclusive", None, 3)
    assert change(timed(rounds=[1]), timed(1.02, [1])).verdict == "same"
    assert change(timed(rounds=[1]), timed(2)).verdict == "slower"


def test_a_record_is_the_same_as_itself():
    assert change(timed(rounds=(1, 2, 3)), timed(rounds=(1, 2, 3))).verdict == "same"


@pytest.mark.parametrize("noise", [0.01, 0.05, 0.2])
def test_identical_runs_seldom_differ(noise):
    draw = random.Random(2)
    comparisons = [compare(noisy(draw, 1, 3, noise), noisy(draw, 1, 3, noise)) for _ in range(60)]
    verdicts = [each.verdict for comparison in comparisons for each in comparison.results]
    assert (verdicts.count("slower") + verdicts.count("faster")) / len(verdicts) <= 0.01


def test_the_rounds_asked_for_find_a_slowdown():
    draw = random.Random(3)
    verdicts = []
    for _ in range(20):
        first = compare(noisy(draw, 1, 3, 0.08), noisy(draw, 1.25, 3, 0.08)).results
        rounds = max(each.rounds_needed or 0 for each in first)
        second = compare(noisy(draw, 1, rounds, 0.08), noisy(draw, 1.25, rounds, 0.08)).results
        verdicts += [each.verdict for each in second]
    assert verdicts.count("slower") / len(verdicts) >= 0.9


def test_drift_is_inconclusive():
    old, drifted = timed(calibration_seconds=STEADY), {"calibration_seconds": (1.3, 1.3, 1.3)}
    found = change(old, timed(1.3, **drifted))
    assert (found.verdict, found.drift) == ("inconclusive", pytest.approx(1 / 1.3, abs=1e-3))
    assert "the machine itself ran slower" in found.note
    assert change(old, timed(1.001, **drifted)).verdict == "inconclusive"
    assert change(old, timed(2, **drifted)).verdict == "slower"
    assert change(old, timed(1.3, calibration_seconds=STEADY)).verdict == "slower"


def test_one_cases_stray_calibration_is_not_drift():
    def run(scale, stray):
        readings = [(stray,) * 3, *[STEADY] * 9]
        return record(
            *(timed(scale, name=f"b/{n}", calibration_seconds=each) for n, each in enumerate(readings))
        )

    assert {each.verdict for each in compare(run(1, 1), run(1.25, 1.3)).results} == {"slower"}


def test_the_hosts_drift_does_not_excuse_a_gpu():
    gpus = (Target(backend="vulkan", name="GPU", type="gpu"),)
    results = (timed(scale, calibration_seconds=(scale,) * 3, plan={"device": "GPU"}) for scale in (1, 1.3))
    assert compare(*(record(each, devices=gpus) for each in results)).results[0].verdict == "slower"


def test_a_baseline_cancels_drift():
    drifted = compare(with_baseline(1, 1), with_baseline(1.33, 1))
    assert [(each.verdict, each.basis) for each in drifted.results] == [
        ("inconclusive", "time"),
        ("same", "baseline"),
    ]
    assert drifted.geometric_mean == pytest.approx(1)
    assert drifted.exit_status(strict=True) == 0
    assert compare(with_baseline(1, 1), with_baseline(0.8, 1.25)).results[1].verdict == "slower"


def test_speedups_against_different_baselines_are_not_compared():
    peer, own = with_baseline(1, 1).results
    other = replace(peer, case=replace(peer.case, backend=Backend("mkl")))
    assert compare(record(peer, own), record(other, own)).results[1].basis == "time"


@pytest.mark.parametrize("rounds", [[1], (0.6, 1, 1.7), (0.3, 3)])
def test_a_change_beyond_any_drift_needs_no_rounds(rounds):
    old, new = timed(rounds=rounds), timed(4, rounds)
    assert (change(old, new).verdict, change(new, old).verdict) == ("slower", "faster")
    assert change(old, new, tolerance=9).verdict != "slower"


@pytest.mark.parametrize(
    ("scale", "fields", "verdict"),
    [
        (5, {"calibration_seconds": (2,)}, "inconclusive"),
        (7, {"calibration_seconds": (2,)}, "slower"),
        (2, {"calibration_seconds": (0.5,)}, "inconclusive"),
        (9, {"samples": ((1.1e-3, 9e-3, 9e-3),)}, "inconclusive"),
        (5, {"warnings": (BUSY,)}, "inconclusive"),
        (10, {"warnings": (BUSY,)}, "slower"),
        (10, {"warnings": (BUSY,), "plan": {"threads": 2}}, "inconclusive"),
        (30, {"warnings": (BUSY,), "plan": {"threads": 2}}, "slower"),
    ],
)
def test_what_a_noisy_machine_can_explain_in_one_round(scale, fields, verdict):
    assert change(timed(rounds=[1], calibration_seconds=(1,)), timed(scale, [1], **fields)).verdict == verdict


def test_a_baseline_does_not_excuse_a_factor_of_three_that_the_calibration_loop_did_not_see():
    def run(machine, own=1, loop=1, cpu="A"):
        results = with_baseline(machine, own).results
        return record(*(replace(each, calibration_seconds=(loop,)) for each in results), cpu={"name": cpu})

    def verdict(new):
        own = compare(run(1), new).results[1]
        return own.verdict, own.basis

    assert verdict(run(3.5)) == verdict(run(2.95, 1.04)) == ("slower", "time")
    assert compare(run(1), run(10)).geometric_mean == pytest.approx(0.1)
    assert verdict(run(2.5)) == verdict(run(4, loop=2)) == verdict(run(10, cpu="B")) == ("same", "baseline")
    assert verdict(run(10, 0.1)) == ("same", "time")


def test_a_baseline_that_nothing_is_measured_against_is_judged():
    assert change(timed(is_baseline=True), timed(1.5, is_baseline=True)).verdict == "slower"


def test_the_figures_in_a_row_agree_and_say_what_they_are():
    text = " ".join(render_comparison(compare(with_baseline(1, 1), with_baseline(2, 0.4))).split())
    assert "cpu 1.00 ms 800 us 1.25x 2.50x 2.50 to 2.50 faster" in text
    assert "ratio: the old time over the new vs base: the new speedup over the old" in text
    scattered = change(timed(), timed(rounds=(1, 1, 2.5)))
    assert scattered.speedup == pytest.approx(scattered.old_seconds / scattered.new_seconds)


def test_too_little_to_judge_exits_3():
    whole, skipped = record(timed()), record(untimed("skipped", "why"))
    cut_short, peer = record(timed(), complete=False), with_baseline(1, 1).results[0]
    only_the_baseline = record(peer, untimed("skipped", "why", baseline_index=0))
    for old, new in (
        (skipped, skipped),
        (whole, skipped),
        (whole, record(timed(name="renamed"))),
        (whole, cut_short),
        (only_the_baseline, only_the_baseline),
    ):
        assert [compare(old, new).exit_status(strict) for strict in (False, True)] == [3, 3]
    assert [compare(cut_short, whole).exit_status(strict) for strict in (False, True)] == [0, 3]
    assert compare(whole, record(timed(2), complete=False)).exit_status() == 1


def ranks(*times, rounds=()):
    """A rank for each time. `samples` are the first one's, as in a real record."""
    found = over_groups([1e9 / time for time in times], size=1)
    groups = found.groups
    if rounds:
        groups = [replace(each, round_seconds=[each.seconds * share for share in rounds]) for each in groups]
    samples = tuple((times[0] * share,) for share in rounds or [1])
    return replace(found, groups=groups, samples=samples, seconds=statistics.median(times))


@pytest.mark.parametrize(
    ("old", "new", "rounds", "verdict", "named"),
    [
        ((1, 1, 1, 1), (1, 1, 2, 1), (), "slower", "rank 2 ("),
        ((1, 1), (2, 1), (), "slower", "rank 0 ("),
        ((1, 1, 3, 1), (1, 2, 3, 1), (), "slower", "rank 1 ("),
        ((1, 1, 1, 1), (1, 2, 1, 2.1), (), "slower", "rank 3 (GPU 3 on node0); rank 1 ("),
        ((1, 1, 1, 1), (1, 1, 1.2, 1), STEADY, "slower", "rank 2 ("),
        ((1, 1, 1, 1), (1, 1, 1.2, 1), (), "inconclusive", "rank 2 ("),
        ((1, 1, 1, 1), (1, 1, 1.6, 1), (0.5, 1, 2), "inconclusive", "rank 2 ("),
        ((1, 1, 1, 1), (1, 2, 2, 2), STEADY, "slower", ""),
        ((1, 1, 1, 1), (2, 2, 2, 2), (), "inconclusive", "one round"),
        ((1, 2, 1, 1), (1, 1, 2, 1), STEADY, "same", ""),
        ((1, 1, 1, 1), (1, 1.03, 1, 0.5), STEADY, "same", ""),
    ],
)
def test_a_rank_that_falls_behind_is_named(old, new, rounds, verdict, named):
    found = change(ranks(*old, rounds=rounds), ranks(*new, rounds=rounds))
    assert found.verdict == verdict
    assert named in (found.note or "")
    assert found.speedup == pytest.approx(found.old_seconds / found.new_seconds)


def test_any_other_build_of_a_library_or_of_the_users_code_is_a_difference():
    def run(*hashes, code="pass"):
        builds = (
            Target(backend="ggml", name="CPU", type="cpu", versions={"libggml": each}) for each in hashes
        )
        return record(timed(), devices=tuple(builds), source=Provenance(code={"k.py": code}))

    def differing(old, new):
        return [(each.what, each.old, each.new) for each in compare(old, new).environment]

    assert differing(run("aa"), run("bb")) == [("library libggml", "aa", "bb")]
    assert differing(run("aa", "bb"), run("bb")) == [("library libggml", "aa, bb", "bb")]
    assert differing(run("aa", "bb"), run("bb", "aa")) == []
    assert differing(run("aa"), run("aa", code="import os"))[0][0] == "source code k.py"


def test_a_crash_is_no_change_of_kernel():
    old = timed()
    crashed = untimed("failed", "SIGILL", case=old.case, plan=replace(old.plan, kernel="not yet known"))
    assert list(compare(record(old), record(crashed)).environment) == []
    assert "not yet known" in str(compare(record(old), record(replace(old, plan=crashed.plan))).environment)


def test_pairing():
    assert pair(on("cpu", "numpy"), on("numpy", "cpu")) == [(1, 0), (0, 1)]
    assert pair(on("cpu"), on("vulkan")) == [(0, 0)]
    assert pair(on("cpu", "numpy"), on("cpu", "vulkan")) == [(0, 0), (None, 1), (1, None)]
    assert pair(on("cpu", "numpy"), on("numpy", Backend("cpu", threads=1))) == [(1, 0), (0, 1)]
    tiles = on(*(Backend("cpu", params={"tile_m": size}) for size in (8, 16)))
    longer = [replace(each, case=replace(each.case, rounds=9)) for each in reversed(tiles)]
    assert pair(tiles, longer) == [(1, 0), (0, 1)]
    assert pair(on("cpu"), [result(case=matmul(8, 9, 8))]) == [(None, 0), (0, None)]


@pytest.mark.parametrize(
    ("old", "new", "verdict", "statuses"),
    [
        ("ok", "wrong", "failed", (1, 1)),
        ("failed", "failed", "failed", (1, 1)),
        (None, "failed", "failed", (1, 1)),
        (None, "ok", "added", (0, 0)),
        ("wrong", "ok", "added", (0, 0)),
        ("ok", "skipped", "removed", (0, 1)),
        ("ok", None, "removed", (0, 1)),
        ("skipped", "skipped", "same", (0, 0)),
    ],
)
def test_cases_without_a_time(old, new, verdict, statuses):
    def one(status):
        results = [] if status is None else [timed() if status == "ok" else untimed(status, "why")]
        return record(*results, timed(name="steady"))

    comparison = compare(one(old), one(new))
    assert {each.name: each.verdict for each in comparison.results} == {"block": verdict, "steady": "same"}
    assert (comparison.exit_status(), comparison.exit_status(strict=True)) == statuses
    assert verdict in render_comparison(comparison)


def test_on_other_hardware_only_a_fault_fails_a_reproduction():
    old = record(timed(plan={"device": "H100"}))
    comparison = compare(old, record(timed(50)))
    assert (comparison.exit_status(), comparison.exit_status(strict=True, reproducing=True)) == (1, 0)
    assert "The hardware differs" in render_comparison(comparison)
    assert compare(old, record(timed(50, plan={"device": "H100"}))).exit_status(reproducing=True) == 1
    assert compare(old, record(untimed("wrong", "why"), cpu={"name": "B"})).exit_status(reproducing=True) == 1


def test_the_mean_and_the_totals():
    def run(first, second):
        qkv, ffn = matmul(8, 8, 8, calls=3), matmul(16, 8, 8)
        return record(timed(first, name="b/qkv", case=qkv), timed(second, name="b/ffn", case=ffn))

    comparison = compare(run(1, 1), run(2, 0.125))
    assert comparison.geometric_mean == pytest.approx(2)
    (total,) = comparison.totals
    assert (total.old_seconds, total.new_seconds) == pytest.approx((4e-3, 6.125e-3))


def test_differences_come_with_likely_causes_first():
    def run(version, path, load, clock):
        gpu = Target(backend="vulkan", name="GPU", type="gpu", driver=version, versions={"loader": version})
        return record(
            timed(plan={"path": path, "threads": len(path)}),
            cpu={"name": "A", "load": load},
            devices=(gpu,),
            versions={"wdsl": version},
            gpu_state={"GPU": {"clock_mhz": clock}},
        )

    found = compare(run("1", "avx2", 0.1, 1980), run("2", "generic", 3.0, 1200)).environment
    assert [each.what for each in found] == [
        *("driver of vulkan", "path", "threads", "library loader"),
        *("clocks of GPU: clock_mhz", "CPU load", "version of wdsl"),
    ]
    assert compare(run("1", "avx2", 0.1, 1980), run("1", "avx2", 0.6, 1965)).environment == ()


def test_a_csv_has_each_column_once_and_in_its_released_place():
    text = render_comparison(compare(record(timed()), record(timed(1.25))), "csv")
    header, row = csv.reader(io.StringIO(text))
    assert len(set(header)) == len(header)
    assert row[header.index("rounds")] == str(timed().case.rounds)
    assert [header.index(name) for name in ("backend", "verdict", "inputs_differ")] == [23, 38, 48]


def test_every_format_says_what_happened():
    old = record(timed(name="=<b>"), *on("cpu", Backend("cpu", threads=2)), complete=False)
    comparison = compare(old, record(timed(1.25, name="=<b>", inputs_sha256="1" * 64)))
    text = " ".join(render_comparison(comparison).split())
    assert "1.00 ms 1.25 ms 0.80x 0.80 to 0.80 SLOWER" in text
    assert "The inputs differ" in text
    assert "ran the same kernel" in text
    assert "the old record is incomplete" in text
    markdown = render_comparison(comparison, "md")
    assert markdown.startswith("3 cases, 5% tolerance: 2 removed, 1 slower")
    assert "<b>" not in markdown
    row = next(csv.DictReader(io.StringIO(render_comparison(comparison, "csv"))))
    assert (row["name"], row["verdict"], row["inputs_differ"]) == ("'=<b>", "slower", "true")
    data = json.loads(render_comparison(comparison, "json"))
    assert {"name", "case", "verdict", "speedup"} <= data["results"][0].keys()
    assert data["environment"] == []
