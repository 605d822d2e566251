"""What `ab` leaves behind: a run that can go on, and a record that reproduces. No kernel runs here."""

import shlex
from itertools import cycle
from pathlib import Path

import pytest

import wdsl
from wdsl.api import reproducing
from wdsl.api.running import Interrupted
from wdsl.hardware.host_target import host_target
from wdsl.model import Measurement
from wdsl.report.compare.text import render_comparison
from wdsl.report.text.source import run_command
from wdsl.runner.machine import Machine

TEXT = "matmul x { shape = 4x4x4; rounds = 3; expect speedup >= 100 }"
SAME = wdsl.loads(TEXT, ["baseline=numpy", "backend=numpy"])


@pytest.fixture
def measure(monkeypatch):
    """Give a function that sets the times of the rounds to come, old and new in turn."""
    monkeypatch.setattr("wdsl.runner.rounds.can_pair", lambda *_: False)
    monkeypatch.setattr(Machine, "probe", lambda _, backend, ranks: [host_target(backend.name)])

    def use(*seconds):
        times = cycle(seconds)
        monkeypatch.setattr(
            Machine, "measure", lambda *_: Measurement(status="ok", samples=(next(times),) * 3)
        )

    use(1.0)
    return use


NOISY = (1.0, 1.1, 1.0, 0.9)


def verdicts(outcome):
    return [change.verdict for change in outcome.comparison.results]


def test_ctrl_c_in_the_added_rounds_can_be_resumed(measure, tmp_path):
    def interrupt(step):
        if step.round == 4:
            raise KeyboardInterrupt

    measure(*NOISY)
    with pytest.raises(Interrupted):
        wdsl.ab(SAME, output=tmp_path / "r.json", on_step=interrupt)
    assert not wdsl.read_record(tmp_path / "r.json").complete
    measure(1.0)
    steps = []
    assert verdicts(wdsl.ab(SAME, output=tmp_path / "r.json", resume=True, on_step=steps.append)) == ["same"]
    assert steps[0].round == 4
    assert [each.name for each in tmp_path.iterdir()] == ["r.json"]


def test_a_run_whose_time_ran_out_goes_on_with_a_new_budget(measure, tmp_path):
    path, steps = tmp_path / "r.json", []
    measure(*NOISY)
    first = wdsl.ab(SAME, output=path, budget_seconds=1e-9)
    assert first.record.complete and verdicts(first) == ["inconclusive"]
    with pytest.raises(wdsl.InputError, match="cannot resume"):
        wdsl.run(SAME, output=path, resume=True)
    measure(1.0)
    assert verdicts(wdsl.ab(SAME, output=path, resume=True, budget_seconds=20, on_step=steps.append)) == [
        "same"
    ]
    assert steps[0].round == 3
    assert [each.name for each in tmp_path.iterdir()] == ["r.json"]


def test_a_settled_run_does_not_pretend_to_go_on_with_a_finer_tolerance(measure, tmp_path):
    measure(*NOISY)
    wdsl.ab(SAME, output=tmp_path / "r.json", tolerance=0.9)
    with pytest.raises(wdsl.InputError, match="without --resume"):
        wdsl.ab(SAME, output=tmp_path / "r.json", resume=True)


def test_a_record_of_ab_reproduces_as_it_was_made(measure):
    record = wdsl.ab(SAME, tolerance=0.1, budget_seconds=30).record
    again = wdsl.reproduce(record)
    assert (again.source.ab, again.results) == (record.source.ab, record.results)
    assert wdsl.compare(record, again, reproducing=True).exit_status(strict=True, reproducing=True) == 0
    command = "wdsl ab workload.wl --old numpy --new numpy --tolerance 10% --budget 30s"
    assert run_command(record, record.source.workloads[0]) == command


def test_a_reproduction_without_a_verdict_leaves_no_journal(measure, tmp_path):
    measure(*NOISY)
    wdsl.reproduce(wdsl.ab(SAME, budget_seconds=1e-9).record, output=tmp_path / "r.json")
    assert [each.name for each in tmp_path.iterdir()] == ["r.json"]


def test_the_command_for_sides_that_the_file_states_runs(measure, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.wl").write_text(f"backend = numpy; baseline = numpy; {TEXT}")
    record = wdsl.ab(wdsl.load("t.wl")).record
    exec(shlex.split(run_command(record, record.source.workloads[0]))[2])
    assert "verdict='same'" in capsys.readouterr().out


def test_only_strict_counts_a_case_that_neither_side_can_run(measure):
    comparison = wdsl.ab(wdsl.loads(TEXT, ["baseline=numpy", "backend=numpy", "mul=[f32, tf32]"])).comparison
    assert [change.verdict for change in comparison.results] == ["same", "skipped"]
    assert (comparison.bisect_status(), comparison.bisect_status(strict=True)) == (0, 1)


def test_a_reproduction_shows_its_own_before_and_after(measure):
    measure(2.0, 1.0)
    published = wdsl.ab(SAME).record
    measure(2.0, 1.6)
    comparison = reproducing.comparison(published, wdsl.reproduce(published), 0.05)
    assert [(each.verdict, each.speedup) for each in comparison.sides.results] == [("faster", 1.25)]
    own = render_comparison(comparison).partition("Before and after in this run (1 faster):")[2]
    assert "x 2.00 s 1.60 s 1.25x 1.25 to 1.25 3 faster" in " ".join(own.split())
    assert "Before and after in this run" in render_comparison(comparison, "md")


def test_a_baseline_that_moved_is_not_counted_as_inconclusive(measure):
    workload = wdsl.loads(TEXT, ["baseline=numpy", "backend=numpy(threads = 1)"])
    measure(1.0, 0.5)
    old = wdsl.ab(workload).record
    measure(1.5, 0.75)
    text = render_comparison(wdsl.compare(old, wdsl.ab(workload).record))
    assert "2 cases, 5% tolerance: 1 same, 1 baseline not judged" in text
    assert "inconclusive" not in text


def test_the_sides_paths_are_shown_as_they_were_typed(measure, tmp_path, monkeypatch):
    (tmp_path / "here/sub").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "here")
    for name, text in {"sub/b.wl": TEXT, "k.py": "new", "../k.py": "old"}.items():
        Path(name).write_text(text)
    old, new = 'python(call = "../k.py:f")', 'python(call = "k.py:f")'
    workload = wdsl.load("sub/b.wl", [f"baseline={old}", f"backend={new}"])
    comparison = wdsl.ab(workload, allow_code=True).comparison
    assert [(build.side, build.backend) for build in comparison.builds] == [("old", old), ("new", new)]
    assert "../../" not in render_comparison(comparison)


def test_only_a_saved_record_is_said_to_embed_files(measure, tmp_path):
    (tmp_path / "k.py").write_text("")
    text = 'matmul x { shape = 4x4x4; backend = python(call = "k.py:f") }'
    workload, said = wdsl.loads(text, directory=tmp_path), []
    wdsl.run(workload, allow_code=True, on_notice=said.append)
    assert said == []
    wdsl.run(workload, allow_code=True, on_notice=said.append, output=tmp_path / "r.json")
    assert said == ["the record embeds k.py"]
