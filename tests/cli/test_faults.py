"""Kernels that misbehave, and runs that are cut short."""

import errno
import operator
import os
import signal
import threading
import time
from contextlib import suppress

import psutil
import pytest

import wdsl as library
from wdsl.api.running import NotSavedError

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals")

KERNELS = """
import ctypes, os, pathlib, signal, subprocess, time
import numpy

def good(a, b):
    print(len(a), file=open("ran", "a"))
    return lambda: a @ b

def segfault(a, b):
    return lambda: ctypes.string_at(0)

def hang(a, b):
    return lambda: time.sleep(1000)

def chatter(a, b):
    return lambda: (os.write(1, b'{"type": "noise"}\\n' * 5000), a @ b)[1]

def hog(a, b):
    return lambda: numpy.empty(1 << 60, numpy.uint8)

def killed(a, b):
    return lambda: os.kill(os.getpid(), signal.SIGKILL)

def quit(a, b):
    pathlib.Path("helper").write_text(str(subprocess.Popen(["sleep", "100"]).pid))
    print("giving up")
    os._exit(7)

def lost(a, b):
    raise RuntimeError("VK_ERROR_DEVICE_LOST")

def lost_once(a, b):
    print(os.getpid(), file=open("pids", "a"))
    return lost(a, b) if len(a) == 2 else good(a, b)

def stall(a, b):
    if len(a) == 2 and not os.path.exists("go"):
        pathlib.Path("stalled.tmp").write_text(str(os.getpid()))
        os.rename("stalled.tmp", "stalled")
        ctypes.PyDLL(None).sleep(1000)  # Holds the interpreter's lock.
    return good(a, b)
"""
STALLING = 'matmul x { shape = 1..3 x 2 x 2; verify = off; backend = python(call = "k.py:stall") }'


def stalled_run(wdsl, *arguments):
    """A run whose first case is done and whose second hangs, and its worker."""
    wdsl.write("k.py", KERNELS)
    process = wdsl.start("run", wdsl.workload(STALLING), "--allow-code", "-o", "r.json", *arguments)
    while not (wdsl.directory / "stalled").exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    return process, psutil.Process(int((wdsl.directory / "stalled").read_text()))


def assert_gone(process):
    for _ in range(200):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.05)
    process.kill()
    pytest.fail("the worker outlived its run")


def test_a_faulty_kernel_fails_its_case_with_the_cause_and_the_next_one_runs(wdsl):
    causes = {
        "segfault": "segmentation fault",
        "hang": "timeout",
        "hog": "memory",
        "killed": "memory runs out",
        "quit": "status 7; it last printed: giving up",
        "lost": "VK_ERROR_DEVICE_LOST",
        "chatter": None,
        "good": None,
    }
    wdsl.write("k.py", KERNELS)
    cases = "\n".join(f'case {name} {{ backend = python(call = "k.py:{name}") }}' for name in causes)
    cases = cases.replace("case hang {", "case hang { timeout = 1s;")
    results = wdsl.results(wdsl.workload(f"matmul x {{ shape = 4x4x4\n{cases}\n}}"), "--allow-code", status=1)
    for result, cause in zip(results, causes.values(), strict=True):
        assert result["status"] == ("failed" if cause else "ok"), result
        assert cause is None or cause in result["reason"]


def test_a_worker_that_has_lost_its_device_gets_no_further_case(wdsl):
    wdsl.write("k.py", KERNELS)
    results = wdsl.results(wdsl.workload(STALLING.replace("stall", "lost_once")), "--allow-code", status=1)
    assert [result["status"] for result in results] == ["ok", "failed", "ok"]
    first, second, third = (wdsl.directory / "pids").read_text().split()
    assert first == second != third


def test_a_run_with_faults_leaves_no_process_thread_or_handle(tmp_path, monkeypatch):
    def held():
        return len(psutil.Process().children()), threading.active_count(), psutil.Process().num_fds()

    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.py").write_text(KERNELS)
    workload = library.loads(
        'matmul x { shape = 4x4x4; rounds = 1; backend = python(call = ["k.py:quit", "k.py:good"]) }'
    )
    before = held()
    printed = []
    record = library.run(workload, allow_code=True, output="r.json", on_output=printed.append)
    assert printed == ["giving up\n"]
    with suppress(psutil.NoSuchProcess):
        assert_gone(psutil.Process(int((tmp_path / "helper").read_text())))
    assert [result.status for result in record.results] == ["failed", "ok"]
    for _ in range(100):  # A pipe's reader ends just after its worker.
        if all(map(operator.le, held(), before)):
            return
        time.sleep(0.05)
    pytest.fail(f"processes, threads and handles went from {before} to {held()}")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_an_incomplete_record_that_resumes(wdsl, number):
    process, worker = stalled_run(wdsl)
    assert os.getpgid(worker.pid) != os.getpgid(process.pid), "a terminal's Ctrl-C would kill the worker"
    process.send_signal(number)
    _, stderr = process.communicate(timeout=60)
    assert process.returncode == 130, stderr
    assert_gone(worker)
    record = library.read_record(wdsl.directory / "r.json")
    assert (record.complete, [each.status for each in record.results]) == (
        False,
        ["ok", "skipped", "skipped"],
    )

    wdsl.write("go", "")
    resumed = wdsl.json("run", "bench.wl", "--allow-code", "-o", "r.json", "--resume")
    assert resumed["complete"]
    assert resumed["results"][0]["seconds"] == record.results[0].seconds
    assert wdsl.json("run", "bench.wl", "--allow-code", "-o", "r.json", "--resume") == resumed
    assert (wdsl.directory / "ran").read_text().split() == ["1", "2", "3"]


def test_after_kill_9_and_a_torn_line_resume_runs_only_what_is_missing(wdsl):
    process, worker = stalled_run(wdsl)
    process.kill()
    process.communicate()
    assert_gone(worker)
    with (wdsl.directory / "r.json.journal").open("ab") as journal:
        journal.write(b'{"row":1,"round":0,"measurement":{"sta')
    wdsl.write("go", "")
    arguments = ("run", "bench.wl", "--allow-code", "-o", "r.json", "--resume")
    assert "changed" in wdsl(*arguments, "--set", "seed=2", status=2).stderr
    assert [each["status"] for each in wdsl.json(*arguments)["results"]] == ["ok"] * 3
    assert (wdsl.directory / "ran").read_text().split() == ["1", "2", "3"]


def test_a_whole_record_is_never_replaced_by_less(wdsl):
    wdsl("run", wdsl.workload("matmul old { shape = 2x2x2; backend = numpy }"), "-o", "r.json")
    before = wdsl.read("r.json")
    process, _ = stalled_run(wdsl)
    process.send_signal(signal.SIGINT)
    assert "r.incomplete.json" in process.communicate(timeout=60)[1]
    assert wdsl.read("r.json") == before
    assert wdsl.read("r.incomplete.json")["complete"] is False


def test_a_full_disk_loses_nothing(tmp_path, monkeypatch):
    workload = library.loads("matmul x { shape = 1..3 x 2 x 2; backend = numpy; rounds = 1; reps = 1 }")
    path, steps = tmp_path / "r.json", []
    monkeypatch.setattr("wdsl.runner.journal._SYNC_SECONDS", 0)

    def full(descriptor):
        os.ftruncate(descriptor, max(0, os.fstat(descriptor).st_size - 20))
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(NotSavedError, match="No space") as caught:
        library.run(
            workload, output=path, on_step=lambda step: step.done and patch.setattr(os, "fsync", full)
        )
    assert caught.value.record.complete
    assert [each.name for each in tmp_path.iterdir()] == ["r.json.journal"]
    assert library.run(workload, output=path, resume=True, on_step=steps.append).complete
    assert [step.row.entry.case.m for step in steps] == [2, 3]


def test_a_case_too_large_for_memory_is_skipped_beforehand(wdsl):
    (result,) = wdsl.results(wdsl.workload("matmul x { shape = 4e6 x 4e6 x 4e6; backend = numpy }"), status=3)
    assert result["reason"].count("MiB") == 2


def test_two_runs_share_a_cache_that_is_new_then_damaged_then_unwritable(wdsl):
    cache = wdsl.directory / "cache"
    wdsl.environment["WDSL_CACHE"] = str(cache)
    file = wdsl.workload("matmul x { shape = 8x8x8; backend = cpu(path = generic) }")  # It builds soonest.
    for process in [wdsl.start("run", file) for _ in range(2)]:
        assert process.communicate(timeout=200)
        assert process.returncode == 0
    libraries = list(cache.glob("*/*.so"))
    assert libraries
    for path in libraries:
        path.write_bytes(path.read_bytes()[:1000])
    wdsl("run", file)
    wdsl.environment["WDSL_CACHE"] = str(wdsl.directory / file / "not-a-directory")
    wdsl("run", file)
