"""The search, on made-up times, and the workers that take turns."""

import math
import random
import time
from contextlib import closing

import msgspec
import psutil
import pytest
import tomli
from msgspec.structs import replace

import wdsl
from tests.cases import matmul
from tests.harness import job_for
from wdsl import catalog
from wdsl.api.search import _patience_seconds
from wdsl.api.tuning import TuningInterrupted
from wdsl.catalog import Kernel, Manifest, Tuned, Types
from wdsl.cli.tuning import _as_text, _size_class
from wdsl.hardware.host_target import host_target
from wdsl.model import Measurement
from wdsl.planning.lower import lower
from wdsl.planning.rows import Planner
from wdsl.runner.machine import Machine
from wdsl.runner.turns import Turns
from wdsl.runner.workers.messages import Measure, Turn, Waiting
from wdsl.runner.workers.pool import Workers


@pytest.fixture
def tuned_for(monkeypatch):
    """Tunes a CPU case whose time is a function of its parameters."""

    def tune(seconds_of, text="matmul x { shape = 500x100x512 }", budget_seconds=0.5):
        def measure(self, requests):
            return (
                Measurement(status="ok", samples=(seconds_of(each.job.plan.params),)) for each in requests
            )

        monkeypatch.setattr(Machine, "probe", lambda self, backend, ranks=1: (host_target("cpu"),))
        monkeypatch.setattr(Turns, "measure", measure)
        return wdsl.tune(wdsl.loads(text), budget_seconds=budget_seconds)[0]

    return tune


def test_a_printed_row_gives_the_winner_in_its_class_of_shapes_alone(tuned_for):
    tuning = tuned_for(lambda params: 1 + abs(math.log2(params["block_n"] / 768)))
    (row,) = msgspec.convert(tomli.loads(_as_text(tuning, toml=True))["tuned"], list[Tuned])
    assert row.params["block_n"] == 768
    assert len(row.params) < len(tuning.best.params)

    manifest = replace(catalog.manifest("cpu"), tuned=(row,))
    assert lower(tuning.job.case, tuning.job.target, manifest).params == tuning.best.params
    planned = [lower(matmul(m, 100, 512), tuning.job.target, manifest) for m in (384, 385, 512, 513)]
    assert [plan.params["block_n"] for plan in planned] == [512, 768, 768, 512]


@pytest.mark.parametrize("order", [("rows", "depth"), ("depth", "rows")])
def test_a_row_gives_the_winner_where_the_defaults_alone_would_break_a_constraint(
    tuned_for, monkeypatch, order
):
    kernel = Kernel(
        name="mine",
        types=(Types("f32", "f32"),),
        params=dict.fromkeys(order, (1, 2, 4)),
        defaults={"depth": "2 * rows"},
        constraints=("rows * depth <= 4",),
    )
    monkeypatch.setattr(catalog, "manifest", lambda name: Manifest((kernel,)))
    tuning = tuned_for(lambda params: 1 if params == {"rows": 2, "depth": 2} else 2)
    rows = msgspec.convert(tomli.loads(_as_text(tuning, toml=True))["tuned"], tuple[Tuned, ...])
    planned = lower(tuning.job.case, tuning.job.target, Manifest((kernel,), rows))
    assert planned.params == {"rows": 2, "depth": 2}


def test_ctrl_c_while_the_next_case_is_planned_keeps_the_finished_ones(tuned_for, monkeypatch):
    row = Planner.row

    def interrupted(self, entry):
        if entry.case.m == 9:
            raise KeyboardInterrupt
        return row(self, entry)

    monkeypatch.setattr(Planner, "row", interrupted)
    with pytest.raises(KeyboardInterrupt) as caught:
        tuned_for(lambda params: 1.0, "matmul x { shape = [8, 9] x 8 x 8 }")
    assert isinstance(caught.value, TuningInterrupted)
    assert [each.best.seconds for each in caught.value.tunings] == [1.0]


def test_a_lucky_time_does_not_unseat_the_default(tuned_for):
    times = iter([1.0, 0.5])
    tuning = tuned_for(lambda params: next(times, 1.0))
    assert tuning.best == tuning.trials[0]
    assert tomli.loads(_as_text(tuning, toml=True)) == {}


@pytest.fixture
def scripted(tuned_for, monkeypatch):
    """Tunes a kernel of one parameter, whose default is 1, on four cores."""
    kernel = Kernel(name="mine", types=(Types("f32", "f32"),), params={"tile": (1, 2, 3, 4, 5, 6)})
    monkeypatch.setattr(catalog, "manifest", lambda name: Manifest((kernel,)))
    monkeypatch.setattr(wdsl.base.host, "usable_cores", lambda: 4)
    workload = "matmul x { shape = 8x8x8 }"
    return lambda seconds_of: tuned_for(lambda params: 1e-3 * seconds_of(params["tile"]), workload, 600)


def steady_noise(rng):
    while True:
        yield rng.lognormvariate(0, 0.1)


def neighbours_now_and_then(rng):
    while True:
        yield rng.choice([1, 1.9]) * rng.lognormvariate(0, 0.005)


def neighbours_in_spells(rng):
    while True:
        slowdown = rng.choice([1, 2, 3])
        yield from (slowdown * rng.lognormvariate(0, 0.02) for _ in range(rng.randint(1, 8)))


def warming_up(rng):
    return (0.97**count for count in range(1000))


@pytest.mark.parametrize("noise", [steady_noise, neighbours_now_and_then, neighbours_in_spells, warming_up])
def test_a_parameter_that_does_nothing_keeps_its_default(scripted, noise):
    for seed in range(25):
        times = noise(random.Random(seed))
        tuning = scripted(lambda tile, times=times: next(times))
        assert tuning.best == tuning.trials[0], seed
        assert "the default: no gain was confirmed" in _as_text(tuning, toml=False)


def test_a_gain_of_a_few_percent_on_a_quiet_device_is_found_in_few_timings(scripted):
    for seed in range(25):
        rng, timed = random.Random(seed), []

        def seconds(tile, rng=rng, timed=timed):
            timed.append(tile)
            return (0.96 if tile == 4 else 1) * rng.lognormvariate(0, 0.004)

        tuning = scripted(seconds)
        assert tuning.best.params == {"tile": 4}
        assert tuning.best.seconds / tuning.trials[0].seconds == pytest.approx(0.96, abs=0.01)
        assert len(timed) == 6 + 2 + 14


def test_one_disturbed_time_does_not_cost_a_real_gain(scripted):
    winners_times = iter([0.96, 0.96, 0.96, 3.0])
    assert scripted(lambda tile: next(winners_times, 0.96) if tile == 4 else 1).best.params == {"tile": 4}


def test_a_challenger_that_fails_when_it_is_timed_again_does_not_win(scripted):
    winners_times = iter([0.5, 0.5, 0.5, 0.5, 0])
    assert scripted(lambda tile: next(winners_times, 0.5) if tile == 4 else 1).best.params == {"tile": 1}


def test_ctrl_c_reports_no_gain_that_was_timed_only_once(scripted):
    def seconds(tile):
        if tile == 6:
            raise KeyboardInterrupt
        return 1 / tile

    with pytest.raises(TuningInterrupted) as caught:
        scripted(seconds)
    (tuning,) = caught.value.tunings
    assert tuning.best.params == {"tile": 1}
    assert len(tuning.trials) > 1


def test_every_size_is_in_its_own_class_and_no_other():
    classes = {_size_class("m", size) for size in range(1, 200)}
    for size in range(1, 200):
        assert [each for each in classes if eval(each, {"m": size})] == [_size_class("m", size)]


def measured_in_turns(directory, settings, module):
    """Three cases, whose m is 2, 3 and 4, on the module's `prepare`."""
    (directory / "x.wl").write_text(
        f'{settings}\nmatmul x {{ shape = [2, 3, 4] x 5 x 6; backend = python(call = "{module}:prepare") }}'
    )
    rows = wdsl.plan_rows(wdsl.load(directory / "x.wl"), allow_code=True)
    with closing(Turns()) as turns:
        return list(turns.measure([Measure(row.job) for row in rows]))


def test_workers_sample_one_at_a_time_after_all_have_verified(tmp_path):
    log = tmp_path / "calls"
    (tmp_path / "logged.py").write_text(
        "import time\n"
        "def product(a, b):\n"
        f"    with open({str(log)!r}, 'a') as file:\n"
        "        file.write(str(len(a)))\n"
        "    time.sleep(0.002)\n"
        "    return a @ b + (len(a) == 3)\n"
        "def prepare(a, b):\n"
        "    return lambda: product(a, b)\n"
    )
    measured = measured_in_turns(tmp_path, "reps = 20; warmup = 0; inner = 1", "logged.py")
    assert [each.status for each in measured] == ["ok", "wrong", "ok"]
    assert measured[0].exact and measured[0].bounded
    assert log.read_text().endswith(20 * "2" + 20 * "4")


def test_workers_that_build_at_once_use_up_their_timeouts_at_once(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time\n"
        "def prepare(a, b):\n"
        "    time.sleep({2: 600, 3: 7}.get(len(a), 0))\n"
        "    return lambda: a @ b\n"
    )
    measured = measured_in_turns(tmp_path, "reps = 1; warmup = 0; timeout = 4s; verify = off", "slow.py")
    assert [each.status for each in measured] == ["failed", "failed", "ok"]


@pytest.mark.parametrize(
    ("default", "budget", "patience"), [(1, 5, 10), (12, 10, 18), (12, 60, 24), (12, 600, 60)]
)
def test_a_hung_candidate_costs_less_of_a_small_budget(default, budget, patience):
    assert _patience_seconds(default, budget) == patience


def small_request(threads=1, **options):
    job = job_for(matmul(2, 2, 2, backend="numpy", reps=1, warmup=0, verify="off"))
    return Measure(replace(job, plan=replace(job.plan, threads=threads)), **options)


def new_children(before):
    return set(psutil.Process().children()) - set(before)


def test_a_worker_that_dies_while_it_waits_is_reported_as_dead():
    request, before = small_request(takes_turns=True), psutil.Process().children()
    with closing(Workers()) as workers:
        assert workers.ask(request) == Waiting()
        (worker,) = new_children(before)
        worker.kill()
        while worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.01)
        time.sleep(0.1)  # Its other threads end later than its first.
        assert workers.tell(request, Turn(False)).reason.startswith("the worker ")


def test_a_seat_keeps_no_worker_of_an_earlier_case():
    before = psutil.Process().children()
    with closing(Turns()) as turns:
        for threads in (1, 2):
            assert [each.status for each in turns.measure([small_request(threads)])] == ["ok"]
        assert len(new_children(before)) == 1
    assert not new_children(before)
