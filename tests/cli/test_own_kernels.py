"""A user's kernel from end to end: wrong, mended, swept, reproduced and tuned."""

import shutil

import pytest

from tests.harness import target_of
from wdsl.base.resources import bundled

QUICK = ("--allow-code", "--set", "rounds=1", "--set", "reps=2", "--set", "warmup=1", "--set", "inner=1")
ALONE = ("--set", "baseline=none")  # CLBlast takes seconds to build its kernels.
STORE = "*c = p->alpha"


@pytest.fixture(autouse=True)
def examples(wdsl):
    shutil.copytree(bundled("workloads", "own-kernel"), wdsl.directory, dirs_exist_ok=True)


def edit(wdsl, name, old, new):
    text = (wdsl.directory / name).read_text()
    assert old in text
    wdsl.write(name, text.replace(old, new))


def test_an_off_by_one_is_placed_and_the_mended_kernel_is_swept_and_reproduced(wdsl):
    target_of("clblast")
    edit(wdsl, "opencl.cl", "if (row < M && column < N)", "if (row < M - 1 && column < N)")
    wrong = wdsl.results("opencl.wl", *QUICK, *ALONE, status=1)
    assert [(each["status"], "last row" in each["reason"]) for each in wrong] == [("wrong", True)] * 2

    edit(wdsl, "opencl.cl", "M - 1", "M")
    baseline, *swept = wdsl.results("opencl.wl", *QUICK, "-o", "r.json")
    assert baseline["plan"]["backend"] == "clblast"
    assert [(each["plan"]["params"], each["speedup"] > 0) for each in swept] == [
        ({"tile": 8}, True),
        ({"tile": 16}, True),
    ]

    for path in wdsl.directory.glob("opencl.*"):
        path.unlink()
    wdsl("reproduce", "r.json", "--allow-code", *ALONE, "-o", "again.json")
    hashes = [(each["status"], each["plan"]["kernel_sha256"]) for each in wdsl.read("again.json")["results"]]
    assert hashes == [("ok", each["plan"]["kernel_sha256"]) for each in swept]


def test_a_write_outside_the_output_is_caught(wdsl):
    edit(wdsl, "cpu.c", STORE, "if (TILE == 16) ((float *)p->c.data)[-1] = 0;\n" + STORE)
    _, outside, next_one = wdsl.results("cpu.wl", *QUICK, status=1)
    assert (outside["status"], next_one["status"]) == ("wrong", "ok")
    assert "guard band" in outside["reason"]


def test_a_compile_error_points_into_the_users_file(wdsl):
    edit(wdsl, "cpu.c", "{0};", "{0}")
    assert "cpu.c:15" in wdsl("run", "cpu.wl", *QUICK, status=1).stdout


def test_tune_rejects_what_is_wrong_crashes_hangs_or_does_not_build(wdsl):
    faults = """
        if (TILE == 1) *(volatile int *)0 = 0;
        if (TILE == 2) for (volatile int stop = 0; !stop;) {}
        if (TILE == 3) sums[0] += 1;
        _Static_assert(TILE != 4, "no");
        if (TILE != 5) for (volatile int wait = 0; wait < 20000; wait++) {}
    """
    edit(wdsl, "cpu.c", STORE, faults + STORE)
    edit(wdsl, "cpu.toml", "[64, 16, 32]", "[6, 1, 2, 3, 4, 5]")
    file = wdsl.write("t.wl", 'matmul x { shape = 9x2x8; timeout = 6s; backend = cpu(kernel = "cpu.toml") }')
    (result,) = wdsl.json("tune", file, "--allow-code")["results"]
    assert {trial["params"]["tile"] for trial in result["trials"] if trial["reason"]} == {1, 2, 3, 4}
    assert result["best"]["params"] == {"tile": 5}


def test_what_tune_prints_goes_into_a_workload(wdsl):
    file = wdsl.write("t.wl", "matmul x { shape = 64x64x256; a = q8_0 }")
    line = wdsl("tune", file, "--budget", "0.1s").stdout
    assert "params(" in line
    (tuned,) = wdsl.json("plan", wdsl.write("u.wl", line + "matmul x { shape = 64x64x256; a = q8_0 }"))[
        "plans"
    ]
    assert tuned["plan"]["params"] == tuned["case"]["backend"]["params"]
    header, default, *_ = wdsl("tune", file, "--budget", "0.1s", "--format", "csv").stdout.splitlines()
    assert header.startswith("case,params,")
    assert "tile_m = " in default


def test_a_bad_manifest_is_bad_input(wdsl):
    edit(wdsl, "cpu.toml", "source =", "sorce =")
    assert "sorce" in wdsl("run", "cpu.wl", *QUICK, status=2).stderr
