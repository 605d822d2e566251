"""What is already at `-o`, and beside it, outlives a run that has nothing better."""

import numpy as np
import pytest

import wdsl as library

THREE = library.loads("matmul x { shape = 1..3 x 2 x 2; backend = numpy; rounds = 1; reps = 1; warmup = 1 }")


class Killed(BaseException):
    """Ends a run with no record written, as kill -9 does."""


def run_until(cases, path, stop=Killed, workload=THREE, **options):
    def on_step(step):
        if step.done == cases:
            raise stop

    with pytest.raises(stop):
        library.run(workload, output=path, on_step=on_step, **options)


def resumed_cases(path):
    steps = []
    assert library.run(THREE, output=path, resume=True, on_step=steps.append).complete
    return [step.row.entry.case.m for step in steps]


@pytest.mark.parametrize("name", ["weights.npy", "notes.json", "newer.json"])
def test_a_file_that_is_no_record_is_not_replaced(wdsl, name):
    np.save(wdsl.directory / "weights.npy", np.ones((4, 4), np.float32))
    wdsl.write("notes.json", "{}")
    wdsl.write("newer.json", '{"version": 2}')
    file = wdsl.workload('matmul x { n = 2; a_data = file("weights.npy"); backend = numpy }')
    before = (wdsl.directory / name).read_bytes()
    said = wdsl("run", file, "-o", name, status=2).stderr
    assert "not a record" in said and "round 1" not in said
    assert (wdsl.directory / name).read_bytes() == before


def test_results_are_not_replaced_by_skips(wdsl):
    file = wdsl.workload("matmul x { shape = 2x2x2; backend = numpy }")
    before = wdsl.json("run", file, "-o", "r.json")
    said = wdsl("run", file, "-o", "r.json", "--set", "shape=4e6 x 4e6 x 4e6", status=3).stderr
    assert "r.json is kept" in said
    assert wdsl.read("r.json") == before
    assert sorted(path.name for path in wdsl.directory.iterdir()) == [file, "r.json"]


def test_a_second_run_with_the_same_output_is_refused(wdsl):
    file, said = wdsl.workload("matmul other { shape = 2x2x2; backend = numpy }"), []
    (wdsl.directory / "link.json").symlink_to("r.json")

    def start_another(step):
        said.append(wdsl("run", file, "-o", "link.json" if step.done else "r.json", status=2).stderr)

    record = library.run(THREE, output=wdsl.directory / "r.json", on_step=start_another)
    assert ["another run is writing" in each for each in said] == [True] * 3
    assert library.read_record(wdsl.directory / "r.json") == record
    wdsl("run", file, "-o", "r.json")


def test_finished_rounds_outlive_any_number_of_fresh_starts(tmp_path):
    path = tmp_path / "r.json"
    for cases in (2, 1, 0):
        run_until(cases, path)
    run_until(1, path, workload=library.loads("matmul y { shape = 1..2 x 2 x 2; backend = numpy; reps = 1 }"))
    assert resumed_cases(path) == [3]


def test_a_fresh_start_says_how_to_resume_the_run_before(wdsl):
    file = wdsl.workload("matmul x { shape = 1..3 x 2 x 2; backend = numpy }")
    run_until(2, wdsl.directory / "r.json", workload=library.load(wdsl.directory / file))
    said = wdsl("run", file, "-o", "r.json").stderr.splitlines()[0]
    assert "after 2 of its rounds" in said and "--resume" in said


def test_rounds_from_before_the_last_whole_record_are_not_resumed(tmp_path):
    path = tmp_path / "r.json"
    run_until(2, path)
    library.run(THREE, output=path)
    run_until(1, path)
    assert resumed_cases(path) == [2, 3]


def test_the_users_files_beside_the_record_are_not_replaced(tmp_path):
    path, names = tmp_path / "r.json", ("r.incomplete.json", "r.json.journal.old")
    library.run(THREE, output=path)
    for name in names:
        (tmp_path / name).write_text("mine")
    for _ in range(2):
        run_until(1, path, KeyboardInterrupt)
    assert not library.read_record(tmp_path / "r.incomplete2.json").complete
    assert resumed_cases(path) == [2, 3]
    assert [(tmp_path / name).read_text() for name in names] == ["mine", "mine"]
