import csv
import io
import statistics

import numpy as np
import pytest

import wdsl as library

PRODUCT = "def product(a, b):\n    return lambda: a @ b\n"


def test_quickstart_gives_a_verified_table(wdsl):
    done = wdsl("run", "example:quickstart", "--set", "rounds=1", "--set", "reps=3")
    assert max(map(len, done.stdout.splitlines())) <= 100
    assert sum(" ok" in line for line in done.stdout.splitlines()) >= 6
    assert "round 1 of 1" in done.stderr


def test_the_record_has_its_fixed_keys_and_figures(wdsl):
    file = wdsl.workload("matmul x { shape = 33x17x64; a = q8_0; baseline = numpy; rounds = 2 }")
    printed = wdsl.json("run", file, "-o", "r.json")
    assert printed == wdsl.read("r.json")
    assert (printed["version"], printed["complete"]) == (1, True)
    assert "33x17x64" in printed["source"]["workloads"][0]["files"][file]
    baseline, ours = printed["results"]
    assert (ours["name"], ours["kind"], ours["status"], ours["reason"]) == ("x", "matmul", "ok", None)
    assert ours["case"]["backend"] == {"name": "cpu"}
    assert {"backend", "device", "path", "mul", "acc"} <= ours["plan"].keys()
    assert [len(samples) for samples in ours["samples"]] == [3, 3]
    assert ours["seconds"] == statistics.median(ours["samples"][0] + ours["samples"][1])
    assert ours["rate"] == pytest.approx(2 * 33 * 17 * 64 / ours["seconds"])
    assert len(ours["round_speedups"]) == 2
    assert ours["speedup"] == pytest.approx(statistics.geometric_mean(ours["round_speedups"]))
    assert (baseline["speedup"], ours["groups"], ours["dump"]) == (None, None, None)
    assert ours["inputs_sha256"] == baseline["inputs_sha256"]
    assert ours["exact"]["strength"] == ours["bounded"]["strength"] == "full"
    assert not list(wdsl.directory.glob("*.journal"))


def test_dump_holds_the_timed_arrays(wdsl):
    (result,) = wdsl.results(wdsl.workload("matmul x { shape = 5x7x9 }"), "--dump", "out")
    with np.load(wdsl.directory / result["dump"]) as arrays:
        assert (arrays["a"].shape, arrays["b"].shape) == ((5, 9), (9, 7))
        np.testing.assert_allclose(arrays["c"], arrays["a"] @ arrays["b"], atol=1e-5)


@pytest.mark.parametrize(
    ("expect", "flags", "status"),
    [
        ("time <= 10s", ["--strict"], 0),
        ("rate >= 1000000 TFLOPS", [], 1),
        ('rate >= 1000000 TFLOPS on "Imaginary 9000"', [], 0),
        ('rate >= 1000000 TFLOPS on "Imaginary 9000"', ["--strict"], 3),
    ],
)
def test_expect_sets_the_exit_status(wdsl, expect, flags, status):
    file = wdsl.workload(f"matmul x {{ shape = 8x8x8; backend = numpy; expect {expect} }}")
    assert expect.split()[0] in wdsl("run", file, *flags, status=status).stdout


def test_a_missing_driver_is_a_skip_that_says_what_to_do(wdsl):
    wdsl.environment |= {"VK_DRIVER_FILES": "/nonexistent.json", "VK_ICD_FILENAMES": "/nonexistent.json"}
    file = wdsl.workload("matmul x { shape = 8x8x8; backend = [vulkan, numpy] }")
    skipped, ran = wdsl.results(file)
    assert (skipped["status"], skipped["seconds"], ran["status"]) == ("skipped", None, "ok")
    assert "install" in skipped["reason"].lower()
    wdsl("run", file, "--strict", status=3)
    wdsl("run", file, "--backend", "vulkan", status=3)


def test_code_runs_only_when_allowed(wdsl):
    wdsl.write("mine.py", "open('loaded', 'w').close()\n" + PRODUCT)
    file = wdsl.workload(
        'matmul x { shape = 8x8x8; backend = numpy; baseline = python(call = "mine.py:product") }'
    )
    wdsl("check", file)
    for command in ("run", "plan", "tune"):
        assert "--allow-code" in wdsl(command, file, status=2).stderr
    assert not (wdsl.directory / "loaded").exists()
    assert [result["status"] for result in wdsl.results(file, "--allow-code")] == ["ok", "ok"]


def test_a_worker_does_not_import_from_the_current_directory(wdsl, monkeypatch):
    wdsl.write("threadpoolctl.py", "raise SystemExit('a stranger')")
    monkeypatch.chdir(wdsl.directory)
    record = library.run(library.loads("matmul x { shape = 8x8x8; backend = numpy; rounds = 1; reps = 1 }"))
    assert record.results[0].status == "ok"


def test_each_round_has_fresh_processes_and_cases_take_turns(wdsl):
    wdsl.write(
        "mine.py",
        """
        import os
        def product(a, b):
            print(os.getpid(), len(a), file=open("log", "a"))
            return lambda: a @ b
        """,
    )
    file = wdsl.workload(
        "matmul x { shape = [3, 4] x 2 x 2; rounds = 2; verify = off"
        '; backend = python(call = "mine.py:product") }'
    )
    assert "off" in wdsl("run", file, "--allow-code").stdout
    pids, sizes = zip(*map(str.split, (wdsl.directory / "log").read_text().splitlines()), strict=True)
    assert sizes == ("3", "4", "3", "4")
    assert pids[0] == pids[1] != pids[2] == pids[3]


def test_a_fault_that_comes_and_goes_is_caught_by_verify_each(wdsl):
    wdsl.write(
        "mine.py",
        """
        import itertools
        def product(a, b):
            count = itertools.count()
            def call():
                c = a @ b
                c[40, 41] += next(count) == 5
                return c
            return call
        """,
    )
    file = wdsl.workload(
        'matmul x { shape = 64x64x64; reps = 9; verify = each; backend = python(call = "mine.py:product") }'
    )
    (result,) = wdsl.results(file, "--allow-code", status=1)
    assert (result["status"], result["seconds"], result["rate"]) == ("wrong", None, None)
    assert "in sample" in result["reason"]


def test_weights_in_cache_draw_a_warning_and_a_cold_cache_does_not(wdsl):
    warm, cold = wdsl.results(
        wdsl.workload("matmul x { shape = 1024x1x2048; a = q8_0; cache = [warm, cold] }")
    )
    assert any("cache = cold" in warning for warning in warm["warnings"])
    assert not any("cache = cold" in warning for warning in cold["warnings"])
    assert cold["status"] == "ok"
    assert cold["plan"]["copies"] > warm["plan"]["copies"] == 1


def test_check_plan_devices_and_examples_print_each_format(wdsl):
    file = wdsl.workload("matmul x { shape = 8 x [1, 8] x 256; a = q6_K }")
    for command in (["check", file], ["plan", file], ["examples"]):
        assert len(list(csv.DictReader(io.StringIO(wdsl(*command, "--format", "csv").stdout)))) >= 2
        assert wdsl(*command, "--format", "md").stdout.startswith("|")
        assert max(map(len, wdsl(*command).stdout.splitlines())) <= 100
    assert [each["plan"]["regime"] for each in wdsl.json("plan", file)["plans"]] == ["decode", "small_batch"]
    assert [each["case"]["n"] for each in wdsl.json("check", file, "--set", "n=5")["cases"]] == [5]
    listed = wdsl.json("devices")
    assert {"cpu", "numpy"} <= {device["backend"] for device in listed["devices"]}
    assert all(each["reason"] for each in listed["missing"])


def test_check_names_a_block_of_two_files_as_a_plan_does(wdsl):
    files = [wdsl.write(f"{name}.wl", "matmul x { shape = 8x8x8; backend = numpy }") for name in "pq"]
    for command, key in (("check", "cases"), ("plan", "plans")):
        assert [each["name"] for each in wdsl.json(command, *files)[key]] == ["p:x", "q:x"]


def test_bad_input_exits_2_with_nothing_on_stdout(wdsl):
    good, bad = wdsl.workload("matmul x { shape = 8x8x8 }"), wdsl.write("bad.wl", "matmul x { m = }")
    for arguments in (
        ["run", bad],
        ["check", "absent.wl"],
        ["run", "example:absent"],
        ["run", good, "--set", "absent=1"],
        ["run", good, "-o", "absent/r.json"],
        ["run", good, "-o", good],
        ["run", good, "-o", "."],
        ["run", good, "-o", "/dev/stdout"],
        ["run", good, "--resume"],
        ["run", good, "--launcher", "absent -n {ranks}"],
        ["run", good, "--format", "html"],
        ["report", good],
    ):
        done = wdsl(*arguments, status=2)
        assert not done.stdout
        assert "round" not in done.stderr


def test_check_loads_no_numpy_or_driver(wdsl):
    wdsl.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = {
        line.rpartition("|")[2].strip() for line in wdsl("check", "example:ggml-prefill").stderr.splitlines()
    }
    assert "lark" in imported
    assert not imported & {"numpy", "vulkan", "pyopencl", "wdsl.backends", "mpi4py"}


def test_the_python_api_is_silent(tmp_path, capfd):
    (tmp_path / "x.wl").write_text("matmul x { shape = 8x8x8; backend = numpy; rounds = 2; reps = 2 }")
    record = library.run(library.load(tmp_path / "x.wl"), output=tmp_path / "r.json")
    assert library.read_record(tmp_path / "r.json") == record
    assert [each.verdict for each in library.compare(record, record).results] in (["same"], ["inconclusive"])
    with pytest.raises(library.InputError, match="backend"):
        library.loads("matmul x { shape = 8x8x8; backned = cpu }")
    assert capfd.readouterr() == ("", "")
