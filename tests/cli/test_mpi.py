"""Four real ranks in groups of two, started by wdsl and started around it."""

import importlib.util
import os
import shutil
import signal
import time

import numpy as np
import psutil
import pytest

from tests.cli.test_faults import assert_gone
from tests.harness import missing

KERNELS = """
import ctypes, os, time
RANK = int(os.environ["WDSL_RANK"])

def slow(a, b):
    return lambda: (time.sleep(0.15 if RANK == 2 else 0.002), a @ b)[1]

def wrong(a, b):
    return lambda: a @ b + (RANK == 1)

def dies(a, b):
    return lambda: ctypes.string_at(0) if RANK == 3 else a @ b

def uses_mpi(a, b):
    from mpi4py import MPI
    assert MPI.COMM_WORLD.size == 1
    return lambda: a @ b

def spins(a, b):
    def call():
        end = time.perf_counter() + 0.05
        while time.perf_counter() < end:
            pass
        return a @ b
    return call

def hangs(a, b):
    open(f"pid-{os.getpid()}", "w").close()
    return lambda: time.sleep(1000) if RANK == 0 else a @ b
"""
ONE_CORE = """
import time, types, psutil

def cpu_times():
    run = psutil.Process({runner}).children(recursive=True)
    seconds = sum(sum(each.cpu_times()[:2]) for each in run)
    return types.SimpleNamespace(user=seconds, system={stranger} * time.monotonic())

psutil.cpu_times, psutil.cpu_count = cpu_times, lambda logical=True: 1
"""
"""This makes a machine of one core, on which only this test's processes and so many busy strangers run."""
WORKLOAD = """
matmul x {
  shape = 8x8x8; ranks = 4; group = 2
  case slow  { backend = python(call = "k.py:slow"); expect time <= 100ms; expect balance >= 90% }
  case wrong { backend = python(call = "k.py:wrong") }
  case dies  { backend = python(call = "k.py:dies") }
  case hangs { backend = python(call = "k.py:hangs"); timeout = 5s }
  case ours  { backend = cpu; reps = until(time = 20ms); warmup = auto; rounds = 2 }
}
"""


@pytest.fixture(autouse=True)
def mpi(wdsl):
    if not (shutil.which("mpiexec") and importlib.util.find_spec("mpi4py")):
        missing("mpi", "needs mpi4py and mpiexec")
    wdsl.environment |= {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }
    wdsl.write("k.py", KERNELS)


@pytest.mark.parametrize("prefix", [(), ("mpiexec", "-n", "4")], ids=["by wdsl", "by mpiexec"])
def test_the_slow_the_wrong_the_dead_and_the_hung_rank_are_found(wdsl, prefix):
    done = wdsl("run", wdsl.workload(WORKLOAD), "--allow-code", "-o", "r.json", prefix=prefix, status=1)
    slow, wrong, dies, hangs, ours = wdsl.read("r.json")["results"]

    assert [group["ranks"] for group in slow["groups"]] == [[0, 1], [2, 3]]
    quick, late = slow["groups"]
    assert late["seconds"] >= 0.15 > quick["seconds"]
    assert late["rate"] == pytest.approx(2 * 2 * 8**3 / late["seconds"])
    assert slow["rate"] == pytest.approx((quick["rate"] + late["rate"]) / 2)
    assert [outcome["met"] for outcome in slow["expects"]] == [False, False]
    assert slow["expects"][1]["measured"] == pytest.approx(late["rate"] / slow["rate"])
    assert "host" not in late
    assert late["node"] == 0
    assert "ranks 2, 3" in done.stdout.partition("Hosts (1 of 1 stand out)")[2]

    assert (wrong["status"], [group["status"] for group in wrong["groups"]]) == ("wrong", ["wrong", "ok"])
    assert wrong["reason"].startswith("rank 1 ")
    assert dies["status"] == hangs["status"] == "failed"
    assert dies["reason"].startswith("rank 3 ") and "segmentation" in dies["reason"]
    assert hangs["reason"].startswith("rank 0 ") and "timeout" in hangs["reason"]
    assert (ours["status"], len(ours["samples"]), ours["plan"]["clock"]) == ("ok", 2, "host")
    assert done.stdout.count("rank 1 ") == 1


def test_a_launcher_of_ones_own_and_hostnames(wdsl):
    file = wdsl.workload("matmul x { shape = 8x8x8; backend = numpy; ranks = 2 }")
    (result,) = wdsl.results(file, "--launcher", "env mpiexec -np {ranks}", "--hostnames")
    assert [bool(group["host"]) for group in result["groups"]] == [True, True]
    (result,) = wdsl.results(file, "--launcher", "mpiexec -n 1", status=1)
    assert "started 1 MPI ranks, not 2" in result["reason"]


@pytest.mark.parametrize(("stranger", "warns"), [(0, False), (100, True)])
def test_strangers_make_a_node_busy_and_its_own_ranks_do_not(wdsl, stranger, warns):
    wdsl.write("site/sitecustomize.py", ONE_CORE.format(stranger=stranger, runner=os.getpid()))
    wdsl.environment["PYTHONPATH"] += os.pathsep + str(wdsl.directory / "site")
    text = 'matmul x { shape = 8x8x8; ranks = 2; backend = python(call = "k.py:spins") }'
    (result,) = wdsl.results(wdsl.workload(text), "--allow-code")
    assert ("other processes kept the machine busy" in result["warnings"]) == warns


def test_a_launchers_framed_error_is_quoted_from_its_start(wdsl):
    rule = "-" * 74
    wdsl.write(
        "launch.sh", f"printf '%s\\n' {rule} 'Too few' slots. '' Try this. Or that. {rule} >&2; exit 1"
    )
    file = wdsl.workload("matmul x { shape = 8x8x8; backend = numpy; ranks = 2 }")
    (result,) = wdsl.results(file, "--launcher", "sh launch.sh", status=3)
    assert result["reason"].endswith("the launcher exited with status 1; it said: Too few slots.")


def test_a_kernel_may_start_an_mpi_of_its_own(wdsl):
    text = 'matmul x { shape = 8x8x8; ranks = 2; timeout = 60s; backend = python(call = "k.py:uses_mpi") }'
    assert wdsl.results(wdsl.workload(text), "--allow-code")[0]["status"] == "ok"


def test_the_record_holds_what_any_rank_imported(wdsl):
    wdsl.write("each.py", "import os\nproduct = __import__('for_' + os.environ['WDSL_RANK']).product")
    for rank in range(3):
        wdsl.write(f"for_{rank}.py", "def product(a, b):\n    return lambda: a @ b")
    file = wdsl.workload('matmul x { shape = 8x8x8; ranks = 2; backend = python(call = "each.py:product") }')
    assert wdsl.json("run", file, "--allow-code")["source"]["code"].keys() == {
        "each.py",
        "for_0.py",
        "for_1.py",
    }


def hanging_run(wdsl, ranks, *arguments, **options):
    """A run whose every rank has a worker that has begun x/hangs, and all the processes that it started."""
    arguments += ("--allow-code", "--only", "x/hangs", "--set", "timeout=5min", "--set", f"ranks={ranks}")
    process = wdsl.start("run", wdsl.workload(WORKLOAD), *arguments, **options)
    while len(list(wdsl.directory.glob("pid-*"))) < ranks:
        assert process.poll() is None, process.communicate()
        time.sleep(0.1)
    descendants = psutil.Process(process.pid).children(recursive=True)
    assert len(descendants) >= 2 * ranks
    return process, descendants


def assert_all_end(process, descendants):
    try:
        process.wait(60)
    finally:
        process.kill()
        for each in descendants:
            assert_gone(each)
    process.communicate()


def test_ctrl_c_under_mpiexec_saves_the_record_and_ends_every_rank(wdsl):
    launcher, descendants = hanging_run(wdsl, 2, "-o", "r.json", prefix=("mpiexec", "-n", "2"))
    launcher.send_signal(signal.SIGINT)
    assert_all_end(launcher, descendants)
    assert launcher.returncode != 0
    assert wdsl.read("r.json")["complete"] is False


@pytest.mark.parametrize("prefix", [(), ("mpiexec", "-n", "2")], ids=["runner", "mpiexec"])
def test_no_rank_outlives_a_kill_of_what_started_it(wdsl, prefix):
    process, descendants = hanging_run(wdsl, 2, prefix=prefix)
    process.kill()
    assert_all_end(process, descendants)


def test_a_killed_launcher_fails_its_case_and_leaves_no_rank(wdsl):
    runner, descendants = hanging_run(wdsl, 2, "-o", "r.json")
    next(each for each in descendants if each.name() in ("mpiexec", "prterun")).kill()
    assert_all_end(runner, descendants)
    (result,) = wdsl.read("r.json")["results"]
    assert (runner.returncode, result["status"]) == (1, "failed")
    assert "launcher" in result["reason"]


def test_ranks_plan_a_case_as_one_process_does(wdsl):
    """A function's parameters and a routing file are both found from the workload's folder."""
    wdsl.write("sub/tiled.py", "def f(a, b, tile):\n    return lambda: a @ b\n")
    np.save(wdsl.directory / "sub" / "ids.npy", np.array([[0], [1], [1], [0]], np.int32))
    wdsl.write(
        "sub/x.wl",
        """rounds = 1; reps = 2; ranks = 2; shape = 8x4x8
        matmul p { backend = python(call = "tiled.py:f", params(tile = 2)) }
        matmul r { experts = 2; used = 1; routing = file("ids.npy"); backend = numpy }""",
    )
    wdsl("run", "sub/x.wl", "--allow-code", "-o", "r.json")
    assert [result["status"] for result in wdsl.read("r.json")["results"]] == ["ok", "ok"]
