"""`wdsl history`, on made-up records."""

import csv
import math
import random
import subprocess

import pytest
from msgspec.structs import replace

import wdsl as library
from tests.cases import matmul
from tests.records import record, result, untimed
from wdsl.model import Backend
from wdsl.model.record import Provenance
from wdsl.report.history import series, text
from wdsl.report.history.text import render_history

NUMPY = matmul(256, 256, 256, backend="numpy")


def run(number, *results, cpu="Test CPU", **source):
    started = f"2026-01-{1 + number // 1440:02}T{number // 60 % 24:02}:{number % 60:02}:00+00:00"
    source = Provenance(**{"git_commit": f"{number:010}"} | source)
    return record(*results, source=source, started=started, cpu={"name": cpu})


def timed(seconds, draw, **fields):
    seconds *= math.exp(draw.gauss(0, 0.02))
    return result(rounds=[seconds * math.exp(draw.gauss(0, 0.01)) for _ in range(3)], **fields)


def history_of(records):
    return series.history(series.run_of(each, f"r{at}.json") for at, each in enumerate(records))


def changes(records):
    found = history_of(records)
    return [[(int(change.commit), change.verdict) for change in each.changes] for each in found.cases]


def changes_of(times, seed=0):
    draw = random.Random(seed)
    return changes([run(number, timed(seconds, draw)) for number, seconds in enumerate(times)])[0]


@pytest.mark.parametrize("planted", range(1, 20))
def test_one_slowdown_is_found_wherever_it_lies_among_20(planted):
    assert changes_of([1.0] * planted + [1.25] * (20 - planted), planted) == [(planted, "slower")]


def test_noise_alone_is_no_change():
    assert not [seed for seed in range(100) if changes_of([1.0] * 20, seed)]
    assert not changes_of([1.0] * 1000)


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([1], []),
        ([1, 2], [(1, "slower")]),
        ([2, 2, 1], [(2, "faster")]),
        ([1] * 6 + [1.3] * 6 + [1] * 6, [(6, "slower"), (12, "faster")]),
        ([1, 1.2, 1], []),
        ([1, 1.2, 1, 1], []),
        ([1, 1, 1.2, 1], []),
        ([1.12, 1, 1, 1], []),
        ([1, 1, 1.3, 1.3], [(2, "slower")]),
        ([1, 10, 1], [(1, "slower"), (2, "faster")]),
        ([1] * 6 + [1.5] + [1] * 6, []),
        ([1] * 6 + [10] + [1] * 6, [(6, "slower"), (7, "faster")]),
    ],
)
def test_steps_and_lone_records(times, expected):
    assert changes_of(times) == expected


def test_a_record_halfway_up_a_step_leaves_two_commits_open():
    draw = random.Random(1)
    runs = [
        series.run_of(run(at, timed(each, draw)), "")
        for at, each in enumerate([1] * 9 + [1.06] + [1.125] * 9)
    ]
    [change] = series.history(runs).cases[0].changes
    assert {change.point, change.other_point} == {9, 10}


def test_the_machines_own_drift_is_no_change():
    draw, speeds = random.Random(1), [1.0] * 10 + [1.4] * 10
    assert changes(
        run(at, timed(slow, draw, calibration_seconds=(slow,))) for at, slow in enumerate(speeds)
    ) == [[]]
    with_baseline = [
        run(
            at,
            timed(slow, draw, case=NUMPY, is_baseline=True),
            timed(slow * (1.2 if at >= 15 else 1), draw, baseline_index=0, speedup=1.0),
        )
        for at, slow in enumerate(speeds)
    ]
    assert changes(with_baseline) == [[], [(15, "slower")]]


def test_other_hardware_starts_a_series_and_a_wrong_result_is_a_change():
    draw = random.Random(1)
    records = [run(at, timed(1 + (at > 5), draw), cpu="new" if at > 5 else "old") for at in range(12)]
    records[9] = replace(records[9], results=(untimed("wrong", "no", plan=records[0].results[0].plan),))
    assert changes(records) == [[], [(9, "failed")]]


def test_records_go_by_the_dates_of_their_commits(wdsl):
    draw = random.Random(1)
    for number in range(8):
        date = f"2025-01-0{number + 1}T00:00:00+02:00"
        measured = run(8 - number, timed(1 + (number > 4), draw), git_commit=f"c{number}", git_date=date)
        library.write_record(measured, wdsl.directory / f"{number * 3 % 8}.json")
    paths = [f"{number}.json" for number in range(8)]
    [case] = wdsl.json("history", *paths)["cases"]
    assert [point["commit"] for point in case["points"]] == [f"c{number}" for number in range(8)]
    assert [
        (change["commit"], change["verdict"], round(change["speedup"], 1)) for change in case["changes"]
    ] == [("c5", "slower", 0.5)]
    assert "c5" in wdsl("history", *paths).stdout
    rows = list(csv.DictReader(wdsl("history", *paths, "--format", "csv").stdout.splitlines()))
    assert [(row["commit"], row["date"][:4]) for row in rows if row["change"]] == [("c5", "2026")]
    assert {row["dirty"] for row in rows} == {"false"}
    assert "matches no case" in wdsl("history", *paths, "--only", "nothing", status=2).stderr


def test_the_commits_of_one_record_are_followed_through_a_rename_and_damage(wdsl):
    def git(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
        return subprocess.run(command, cwd=wdsl.directory, check=True, capture_output=True, text=True).stdout

    git("init")
    draw, commits, path = random.Random(1), [], wdsl.directory / "old name.json"
    for number in range(20):
        if number == 5:
            (wdsl.directory / "runs").mkdir()
            path = path.rename(wdsl.directory / "runs" / "[é].json")
        library.write_record(run(number, timed(1.2 if number >= 13 else 1, draw)), path)
        if number == 8:
            path.write_text("<<<<<<<")
        git("add", "-A")
        git("commit", "-m", "Measure")
        commits.append(git("rev-parse", "HEAD").strip())
    found = wdsl.json("history", "--git", "runs/[é].json")
    assert [point["commit"] for point in found["cases"][0]["points"]] == commits[:8] + commits[9:]
    assert [change["commit"] for change in found["cases"][0]["changes"]] == [commits[13]]
    assert commits[8][:10] in found["warnings"][0]
    assert "git has no commit" in wdsl("history", "--git", "other.json", status=2).stderr
    assert "either" in wdsl("history", status=2).stderr


def tuned(block_k, lib=None, **fields):
    """The time in seconds is `block_k`, so that a series shows which results went into it."""
    case = matmul(256, 256, 256, backend=Backend("cpu", lib=lib, params={"block_k": block_k}))
    return result(case=case, rounds=[block_k] * 3, **fields)


def skipped(block_k):
    return untimed("skipped", "no", case=tuned(block_k).case)


def with_rounds(rounds):
    return result(case=matmul(256, 256, 256, rounds=rounds), rounds=[rounds] * rounds)


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([[tuned(1), tuned(2), tuned(3)], [tuned(2), tuned(3)]], [[1], [2, 2], [3, 3]]),
        ([[tuned(1), tuned(2)], [tuned(2), tuned(1)]], [[1, 1], [2, 2]]),
        ([[tuned(1), tuned(2)], [tuned(2), tuned(3)]], [[1], [2, 2], [3]]),
        ([[tuned(1), tuned(2)], [tuned(1)], [tuned(2)]], [[1, 1], [2, 2]]),
        ([[tuned(1), skipped(2)], [skipped(1), tuned(2)]], [[1], [2]]),
        ([[tuned(1)], [tuned(2)], [tuned(3, "new")]], [[1, 2, 3]]),
        ([[tuned(1, "a"), tuned(2, "b")], [tuned(2, "b")]], [[1], [2, 2]]),
        ([[tuned(1, "a"), tuned(2, "a")], [tuned(2, "b")], [tuned(2, "c")]], [[1], [2, 2, 2]]),
        ([[tuned(1, is_baseline=True), tuned(2)], [tuned(3), tuned(1, is_baseline=True)]], [[1, 1], [2, 3]]),
        ([[with_rounds(1), with_rounds(2)], [with_rounds(2)], [with_rounds(3)]], [[1], [2, 2, 3]]),
    ],
)
def test_cases_are_matched_by_what_they_are_and_not_by_their_places(records, expected):
    found = history_of(run(at, *results) for at, results in enumerate(records))
    assert [[point.seconds for point in each.points] for each in found.cases] == expected


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("u:t", ["u:t/one"]),
        ("t/one", ["t:t/one", "u:t/one"]),
        ("t", ["t:t/one", "t:t/two", "u:t/one"]),
        ("t:t/tw*", ["t:t/two"]),
    ],
)
def test_only_takes_a_shared_block_with_or_without_its_file(tmp_path, glob, expected):
    library.write_record(run(0, *map(result, ["t:t/one", "t:t/two", "u:t/one", "v"])), tmp_path / "r.json")
    assert [each.name for each in library.history([tmp_path / "r.json"], only=[glob]).cases] == expected


def beside_baseline(own, theirs):
    draw, records = random.Random(1), []
    for at, times in enumerate(zip(own, theirs, strict=True)):
        case, base = timed(times[0], draw), timed(times[1], draw, case=NUMPY, is_baseline=True)
        records.append(run(at, base, replace(case, baseline_index=0, speedup=base.seconds / case.seconds)))
    return history_of(records)


@pytest.mark.parametrize(
    ("own", "theirs", "expected"),
    [
        ([1] * 2, [1, 0.1], []),
        ([1] * 20, [1] * 10 + [0.1] * 10, []),
        ([1] * 20, [1] * 10 + [10] + [1] * 9, []),
        ([1] * 10 + [1.3] * 10, [1] * 10 + [10] * 10, [(10, "slower", "time")]),
        ([1] * 10 + [10] * 10, [1] * 10 + [10] * 10, [(10, "slower", "time")]),
        ([1] * 14 + [1.3] * 6, [1] * 7 + [0.1] * 13, [(14, "slower", "baseline")]),
        ([1] * 20, [1] * 10 + [0.5] * 10, [(10, "slower", "baseline")]),
    ],
)
def test_where_either_time_moves_by_a_factor_of_3_the_case_is_judged_by_its_own(own, theirs, expected):
    found = beside_baseline(own, theirs)
    assert [(each.point, each.verdict, each.basis) for each in found.cases[1].changes] == expected


def test_the_heading_says_what_the_ratios_are_of():
    by_speedup = render_history(beside_baseline([1, 1], [1, 0.5]))
    assert "Changes (ratio: the speedup since over the speedup before):" in by_speedup
    by_time = render_history(beside_baseline([1, 1], [1, 0.1]))
    assert "Changes (ratio: the time before over the time since):" in by_time


@pytest.mark.parametrize(
    ("times", "rounds", "words"),
    [
        ([1], 3, "1 with too few rounds or records to judge"),
        ([1, 2.5], 1, "1 with too few rounds or records to judge"),
        ([1, 1.02, 0.99, 1.01, 0.98, 1, 1.02, 0.99, 1.1], 1, "1 with too few rounds or records to judge"),
        ([1, 2.5], 3, "1 slower"),
        ([1, 1, 1, 2.5, 2.5], 1, "1 slower"),
        ([1, 1], 3, "no change found"),
        ([1, 1.2, 1, 1], 3, "no change found"),
    ],
)
def test_too_little_to_judge_is_not_called_no_change(times, rounds, words):
    found = history_of(run(at, result(rounds=[each] * rounds)) for at, each in enumerate(times))
    report = render_history(found)
    assert report.splitlines()[0].endswith(f"tolerance: {words}")
    assert ("at least 5 records" in " ".join(report.split())) == ("too few" in words)


def test_records_of_one_commit_are_named_and_dirty_ones_marked():
    sources = [{"git_commit": "a"}, {"git_commit": "b"}, {"git_commit": "b", "git_dirty": True}]
    records = [run(at, result(rounds=[4**at] * 3), **source) for at, source in enumerate(sources)]
    found = history_of(records)
    [grid] = text.changes(found)
    rows = [dict(zip(grid.header, row, strict=True)) for row in grid.rows]
    assert [(row["previous"], row["commit"]) for row in rows] == [
        ("a", "b (r1.json)"),
        ("b (r1.json)", "b-dirty (r2.json)"),
    ]
    assert "at b-dirty (r2.json)" in render_history(found, "html")
    # Under --git the commit is the one that holds the record, which the record's own flag is not about.
    assert not series.run_of(records[2], "", commit="c")[0].point.dirty


def test_a_history_names_no_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "zebulon"))
    home.mkdir()
    for number in range(2):
        library.write_record(run(number, result(rounds=[1.0, 1.01, 0.99])), home / f"{number}.json")
    found = library.history(sorted(home.iterdir()))
    assert "~/0.json" in render_history(found, "json")
    assert "zebulon" not in render_history(found, "json") + render_history(found, "html")
