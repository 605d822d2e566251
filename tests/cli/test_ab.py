"""`wdsl ab`, on kernels that sleep: a sleep's length hardly depends on the machine."""

import re
import subprocess
import sys

import pytest

from wdsl import InputError
from wdsl.cli.options import load_workloads
from wdsl.cli.records import titles_of

KERNEL = """
import time

def product(a, b):
    return lambda: (time.sleep({seconds}), a @ b + {error})[1]
"""
SIDES = (
    "--old",
    'python(call = "old.py:product")',
    "--new",
    'python(call = "new.py:product")',
    "--allow-code",
)


def write(wdsl, new_seconds=0.002, error=0):
    wdsl.write("old.py", KERNEL.format(seconds=0.002, error=0))
    wdsl.write("new.py", KERNEL.format(seconds=new_seconds, error=error))
    return wdsl.workload("matmul x { shape = 4x4x4; reps = 7; expect speedup >= 100 }")


def test_the_markdown_has_a_row_a_case_and_each_builds_hash(wdsl):
    arguments = ("ab", write(wdsl, 0.03), *SIDES, "--set", "n=[1, 2]", "-o", "ab.json")
    text = wdsl(*arguments, "--format", "md", status=1).stdout
    assert "| n | before | after | ratio | 95% interval | rounds | verdict |" in text
    assert len(re.findall(r"^\| [12] \|.* to .*\| SLOWER \|$", text, re.MULTILINE)) == 2
    assert len(set(re.findall(r"^(?:old|new): python.*, build (\w{12})", text, re.MULTILINE))) == 2
    assert "xpectation" not in text
    assert wdsl(*arguments, "--format", "md", "--resume", status=1).stdout == text
    assert "base" in wdsl("report", "ab.json").stdout


def test_one_backend_can_be_set_against_itself(wdsl):
    old = SIDES[1]
    compared = wdsl.json("ab", write(wdsl), "--old", old, "--new", old, "--allow-code", "--tolerance", "90%")
    [change] = compared["results"]
    assert (change["verdict"], change["basis"]) == ("same", "rounds")
    assert 1 / 1.9 <= change["interval"][0] <= change["speedup"] <= change["interval"][1] <= 1.9
    assert change["rounds"] >= 3
    assert len({build["sha256"] for build in compared["builds"]}) == 1


def test_a_case_without_a_verdict_when_the_time_is_up_cannot_be_tested(wdsl):
    arguments = ("ab", write(wdsl), *SIDES, "--budget", "0.01s")
    assert "raise --budget" in wdsl(*arguments, status=125).stdout
    wdsl(*arguments, "--strict", status=1)


@pytest.mark.parametrize(("error", "status"), [(1, 1), ("no_such_name", 125)], ids=["wrong", "crashes"])
def test_a_wrong_result_is_bad_and_a_crash_cannot_be_tested(wdsl, error, status):
    assert "FAILED" in wdsl("ab", write(wdsl, error=error), *SIDES, status=status).stdout


def test_an_old_side_that_is_wrong_judges_nothing(wdsl):
    swapped = ("--old", SIDES[3], "--new", SIDES[1], "--allow-code")
    assert "the old side is wrong" in wdsl("ab", write(wdsl, error=1), *swapped, status=125).stdout


def test_git_bisect_finds_the_commit(wdsl):
    def git(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
        options = {"cwd": wdsl.directory, "env": wdsl.environment, "capture_output": True, "text": True}
        return subprocess.run(command, check=True, **options).stdout

    git("init")
    for number in range(4):
        file = write(wdsl, 0.03 if number >= 2 else 0.002)
        git("add", "new.py")
        git("commit", "--allow-empty", "-m", f"change {number}")
    git("bisect", "start", "HEAD", "HEAD~3")
    git("bisect", "run", sys.executable, "-B", "-m", "wdsl", "ab", file, *SIDES, "--tolerance", "90%")
    assert git("log", "-1", "--format=%s", "refs/bisect/bad") == "change 2\n"


@pytest.mark.parametrize(
    ("flags", "shown"),
    [
        ({"--old": "all", "--new": "cpu"}, r"--old:1:1: error: .*\n  1 \| all\n    \| \^\^\^"),
        ({"--old": "cpu", "--new": "cpu(threads = 0)"}, r"--new:1:15: .*\n  1 \| cpu\(threads = 0\)\n"),
        ({"--old": "", "--new": "cpu"}, "--old:1:1: "),
        ({"--backend": "cpu; n = 1"}, "--backend:1:1: error: --backend takes one value"),
    ],
)
def test_an_error_names_the_flag_that_was_typed(flags, shown):
    with pytest.raises(InputError, match=shown) as raised:
        load_workloads(["example:quickstart"], None, None, flags)
    assert "--set" not in str(raised.value)


def test_a_page_names_no_home_directory(wdsl, monkeypatch):
    home = wdsl.directory / "zebulon"
    wdsl.environment |= {"HOME": str(home)}
    wdsl.write("zebulon/k.py", KERNEL.format(seconds=0, error=0))
    sides = ("--old", f'python(call = "{home}/k.py:product")', "--new", "numpy", "--allow-code")
    page = wdsl("ab", write(wdsl), *sides, "--budget", "0.01s", "--format", "html", status=125).stdout
    assert re.search("<h1>From python.*~/k.py.* to numpy", page)
    assert "zebulon" not in page
    monkeypatch.setenv("HOME", str(home))
    assert titles_of([home / "a/r.json", home / "b/r.json"]) == ["~/a/r.json", "~/b/r.json"]
