"""No run, comparison or reproduction exits 0 without having tested what it was asked to."""

import pytest

import wdsl as library
from tests.harness import target_of

REPEATED = """
import os, time
def mine(a, b):
    def run():
        until = time.perf_counter() + float(os.environ["SECONDS_A_CALL"])
        while time.perf_counter() < until:
            pass
        return a @ b
    return run
ref = mine
"""
ABSENT = 'vulkan(device = "Imaginary 9000")'


def block(text):
    return f"matmul x {{ shape = 32x32x32; {text} }}"


@pytest.mark.parametrize("baseline", ["none", 'python(call = "k.py:ref")'])
def test_a_gross_slowdown_fails_the_gate_in_one_round(wdsl, baseline):
    wdsl.write("k.py", REPEATED)
    file = wdsl.workload(block(f'backend = python(call = "k.py:mine"); baseline = {baseline}'))
    for name, seconds in (("old.json", "0"), ("new.json", "0.05")):
        wdsl.environment["SECONDS_A_CALL"] = seconds
        wdsl("run", file, "--allow-code", "-o", name)
    assert wdsl.json("compare", "old.json", "new.json", status=1)["results"][-1]["verdict"] == "slower"


def test_an_expect_that_applies_to_no_case_is_a_warning_and_fails_strict(wdsl):
    file = wdsl.workload(block("backend = numpy; expect time < 9s; expect time < 1ns where a == bf16"))
    assert "no case meets this `where`" in wdsl("check", file).stderr
    wdsl("check", file, "--strict", status=3)
    assert "applies to no case" in wdsl("run", file, "--strict", status=3).stderr


@pytest.mark.parametrize(
    ("text", "status", "shown"),
    [
        (f"backend = [numpy, {ABSENT}]; expect time < 9s", 3, "untested time < 9s skipped"),
        (f'backend = [numpy, {ABSENT}]; expect time < 9s on "Imaginary"', 0, "reported time < 9s"),
        (f"backend = numpy; baseline = {ABSENT}; expect speedup > 1", 3, "baseline has no time"),
        ("backend = [numpy, cpu]; baseline = numpy; expect speedup > 1e-9", 0, "met speedup"),
        ("backend = numpy; verify = off; expect error < 1%", 3, "untested error < 1% not measured"),
    ],
    ids=["case", "other device", "baseline", "own baseline", "unverified"],
)
def test_a_claim_that_could_not_be_tested_exits_3(wdsl, text, status, shown):
    assert shown in " ".join(wdsl("run", wdsl.workload(block(text)), status=status).stdout.split())


def test_a_claim_for_this_device_needs_its_baseline(wdsl):
    device = library.plan_rows(library.loads(block("backend = numpy")))[0].job.plan.device
    text = block(f'backend = numpy; baseline = {ABSENT}; expect speedup > 1 on "{device}"')
    wdsl("run", wdsl.workload(text), status=3)


@pytest.mark.parametrize(("words", "status"), [("generic", 1), ("{} generic", 1), ("avx512_vnni", 0)])
def test_a_claim_may_be_for_the_path_that_runs(wdsl, words, status):
    device = library.plan_rows(library.loads(block("backend = cpu")))[0].job.plan.device
    text = block(f'backend = cpu(path = generic); expect time < 1ns on "{words.format(device)}"')
    wdsl("run", wdsl.workload(text), status=status)


def test_without_its_baseline_a_file_runs_and_its_claim_is_untested(wdsl):
    file = wdsl.workload(block("backend = numpy; baseline = cpu; expect speedup > 1; expect time < 9s"))
    printed = wdsl("run", file, "--set", "baseline=none").stdout
    assert "untested speedup > 1 no baseline" in " ".join(printed.split())
    wdsl("run", file, "--set", "baseline=none", "--strict", status=3)


def test_reproduce_tests_the_claims_again(wdsl):
    wdsl("run", wdsl.workload(block("backend = numpy; expect time < 1ns")), "-o", "r.json", status=1)
    assert "MISSED time < 1ns" in " ".join(wdsl("reproduce", "r.json", status=1).stdout.split())
    (result,) = wdsl.json("compare", "r.json", "r.json")["results"]
    assert [claim["outcome"] for claim in result["expects"]] == ["missed"]


def test_expect_takes_error_and_loss(wdsl):
    claims = "expect loss <= 2%; expect error <= 1%; expect error > 50% where a == f32"
    text = block(f"backend = numpy; a = [f32, q8_0, q4_0]; {claims}")
    text += "\nmmt4d t { tile = 8x8x2; k = 4; a = i8; expect error <= 0% }"
    results = wdsl.results(wdsl.workload(text), "-o", "r.json", status=1)
    met = [[outcome["met"] for outcome in result["expects"]] for result in results]
    assert met == [[None, True, False], [True, True], [False, True], [True]]
    loss, error = (outcome["measured"] for outcome in results[2]["expects"])
    assert (loss, error) == (results[2]["quantization_loss"], results[2]["error"])
    assert f"MISSED loss <= 2% {loss * 100:.3g}%" in " ".join(wdsl("report", "r.json").stdout.split())


def test_a_dot4_result_that_is_right_has_no_error(wdsl):
    target_of("opencl")
    file = wdsl.workload("dot4 d { lanes = 256; steps = 8; variant = alu; expect error <= 0% }")
    assert wdsl.results(file)[0]["expects"][0]["met"]


@pytest.mark.parametrize(
    ("command", "backend"), [("run", 'ggml(lib = "typo")'), ("plan", 'python(call = "typo:mine")')]
)
def test_a_named_path_that_does_not_exist_is_bad_input(wdsl, command, backend):
    file = wdsl.workload(block(f"backend = {backend}; baseline = numpy"))
    assert "typo: No such file" in wdsl(command, file, "--allow-code", status=2).stderr


def test_a_path_on_the_command_line_starts_at_the_current_directory_and_reproduces(wdsl):
    wdsl.write("k.py", "def mine(a, b):\n    return lambda: a @ b\n")
    wdsl.write("bench/k.py", "def ref(a, b):\n    return lambda: a @ b\n")
    file = wdsl.workload(block('baseline = python(call = "k.py:ref")'), "bench/x.wl")
    wdsl("run", file, "--backend", 'python(call = "k.py:mine")', "--allow-code", "-o", "r.json")
    assert wdsl.directory.name not in str(wdsl.read("r.json"))
    for name in ("k.py", "bench/k.py"):
        (wdsl.directory / name).unlink()
    compared = wdsl.json("reproduce", "r.json", "--allow-code", status=None)
    assert [bool(each["speedup"]) for each in compared["results"]] == [True, True]
