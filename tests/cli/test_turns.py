"""A case and its baseline take turns. The kernels here write down who ran when; no test times anything."""

import os
import re
from contextlib import closing
from itertools import groupby

import psutil
import pytest
from msgspec.structs import replace

from tests.cases import matmul
from tests.harness import job_for
from wdsl.runner.pairs import can_pair
from wdsl.runner.workers.messages import Ready, Refused, Settle
from wdsl.runner.workers.process import Process, python_command

KERNELS = """
import os, threading, time
import psutil

def logged(a, b, side):
    log = os.open("log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    return lambda: (os.write(log, b"%d" % side), a @ b)[1]

def spins(a, b):
    def spin():
        while True:
            time.sleep(0)
    threading.Thread(target=spin, daemon=True).start()
    open("spinner", "w").write(str(os.getpid()))
    return lambda: a @ b

def watches(a, b):
    other = psutil.Process(int(open("spinner").read()))
    return lambda: (print(other.status(), file=open("seen", "a")), a @ b)[1]

def dies(a, b, after):
    calls = iter(range(after))
    return lambda: os._exit(7) if next(calls, None) is None else a @ b

def goes_wrong(a, b):
    calls = iter(range(20))
    return lambda: a @ b + (next(calls, None) is None)
"""


def python(function, **params):
    stated = ", ".join(f"{name} = {value}" for name, value in params.items())
    return f'python(call = "k.py:{function}"{f", params({stated})" if params else ""})'


def results(wdsl, backend, baseline, *settings, status=0):
    wdsl.write("k.py", KERNELS)
    file = wdsl.workload(f"matmul x {{ shape = 4x4x4; backend = {backend}; baseline = {baseline} }}")
    stated = [word for setting in settings for word in ("--set", setting)]
    return wdsl.results(file, "--allow-code", *stated, status=status)


def test_they_alternate_in_random_order_and_each_turn_starts_with_an_untimed_call(wdsl):
    base, case = results(wdsl, python("logged", side=1), python("logged", side=0), "reps=200", "verify=off")
    assert [len(each["samples"][0]) for each in (base, case)] == [200, 200]
    log = (wdsl.directory / "log").read_text()
    turns = [len(list(calls)) for _, calls in groupby(log)][2:]
    assert len(turns) >= 5
    assert min(turns) >= 2
    assert log.count("0") == log.count("1") > 205
    low, high = case["speedup_interval"]
    assert case["paired"]
    assert low <= case["speedup"] <= high


def test_the_order_within_a_pair_is_not_always_the_same(wdsl):
    sides = python("logged", side=1), python("logged", side=0)
    results(wdsl, *sides, "reps=40", "inner=4000", "verify=off")
    assert re.search(r"10{16000}1|01{16000}0", (wdsl.directory / "log").read_text())


def test_the_one_that_waits_is_stopped(wdsl):
    results(wdsl, python("watches"), python("spins"))
    assert set((wdsl.directory / "seen").read_text().split()) == {"stopped"}


@pytest.fixture
def worker():
    others = set(psutil.Process().children())
    with closing(Process(python_command("wdsl.runner.workers.main"), os.environ)) as process:
        (handle,) = set(psutil.Process().children()) - others
        yield process, handle


def test_a_worker_has_stopped_by_the_time_that_its_pause_returns(worker):
    process, handle = worker
    for _ in range(200):
        assert process.ask(Settle(), 60) == Ready()
        process.pause()
        assert handle.status() == psutil.STATUS_STOPPED


def test_a_worker_that_dies_before_its_pause_is_reported_when_it_is_next_asked(worker):
    process, handle = worker
    assert process.ask(Settle(), 60) == Ready()
    handle.kill()
    process.pause()
    answer = process.ask(Settle(), 60)
    assert isinstance(answer, Refused) and answer.reason.startswith("the worker")


def test_one_baseline_serves_several_cases_and_keeps_its_count_of_samples(wdsl):
    base, *cases = results(wdsl, f"[numpy, {python('logged', side=1)}]", "cpu", "rounds=2")
    assert [list(map(len, each["samples"])) for each in (base, *cases)] == [[3, 3]] * 3
    assert [(each["paired"], len(each["round_speedups"])) for each in cases] == [(True, 2)] * 2


@pytest.mark.parametrize("after", [0, 12], ids=["at once", "in its turns"])
def test_either_goes_on_alone_when_the_other_dies(wdsl, after):
    dying, settings = python("dies", after=after), ("reps=30", "verify=off")
    for sides, statuses in (((dying, "numpy"), ["ok", "failed"]), (("numpy", dying), ["failed", "ok"])):
        found = results(wdsl, *sides, *settings, status=1)
        assert [each["status"] for each in found] == statuses
        assert [len(each["samples"][0]) for each in found if each["samples"]] == [30]
        assert found[1]["speedup"] is None


def test_a_baseline_that_goes_wrong_in_its_turns_gives_no_speedup(wdsl):
    base, case = results(wdsl, "numpy", python("goes_wrong"), "reps=30", "warmup=0", status=1)
    assert (base["status"], case["status"], case["speedup"]) == ("wrong", "ok", None)


def test_only_cases_that_fit_on_one_device_together_are_paired():
    job = job_for(matmul(4, 4, 4, backend="numpy"))

    def on(uuid, memory_bytes=1 << 30):
        return replace(job, target=replace(job.target, type="gpu", uuid=uuid, memory_bytes=memory_bytes))

    assert can_pair(job, job) and can_pair(on("a"), on("a")) and can_pair(on("a"), on(""))
    assert not can_pair(on("a"), job)
    assert not can_pair(on("a"), on("b"))
    assert not can_pair(on("a", 4 * job.plan.memory_bytes), on("a"))
    assert not can_pair(replace(job, case=replace(job.case, ranks=2)), job)
