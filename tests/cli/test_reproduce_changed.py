"""`reproduce` with the user's own overrides and globs. No kernel runs here."""

import numpy as np
import pytest

import wdsl
from wdsl.hardware.host_target import host_target
from wdsl.model import Measurement
from wdsl.model.record_file import record_json
from wdsl.runner.machine import Machine

TEXT = "rounds = 1; matmul t { shape = 4x4x4; backend = numpy; case one {}; case two { n = 2 } }"


@pytest.fixture(autouse=True)
def loaded(monkeypatch, tmp_path):
    """Give the texts of the Python files that workers would have loaded, in order."""
    texts = []

    def measure(_, request):
        if call := request.job.case.backend.call:
            texts.append(request.job.locate(call.rpartition(":")[0]).read_text())
        return Measurement(status="ok", samples=(1.0,) * 3)

    monkeypatch.setattr("wdsl.runner.rounds.can_pair", lambda *_: False)
    monkeypatch.setattr(Machine, "probe", lambda _, backend, ranks: [host_target(backend.name)])
    monkeypatch.setattr(Machine, "measure", measure)
    monkeypatch.chdir(tmp_path)
    return texts


def python(field, path):
    return f'{field}=python(call = "{path}:f")'


def recorded(tmp_path, *overrides):
    for name in ("old", "k"):
        (tmp_path / f"{name}.py").write_text(f"their {name}")
    return wdsl.run(wdsl.loads(TEXT, overrides, ["t/one"]), allow_code=True)


@pytest.mark.parametrize("path", ["k.py", "old.py", "mine.py", "../old.py"])
def test_a_new_override_runs_the_users_file_and_says_nothing_of_where(loaded, tmp_path, monkeypatch, path):
    record = recorded(tmp_path, python("baseline", "old.py"), python("backend", "k.py"))
    (here := tmp_path / "private/place").mkdir(parents=True)
    monkeypatch.chdir(here)
    (here / path).write_text("mine")
    loaded.clear()
    new = wdsl.reproduce(record, overrides=[python("backend", path)], allow_code=True)
    assert loaded == ["their old", "mine"]
    assert "private" not in record_json(new)

    (here / path).write_text("a third")
    loaded.clear()
    wdsl.reproduce(new, allow_code=True)
    wdsl.reproduce(new, overrides=[python("baseline", path)], allow_code=True)
    assert loaded == ["their old", "mine", "a third", "mine"]


def test_an_absolute_path_is_the_users_unless_the_record_still_needs_it(loaded, tmp_path):
    record = recorded(tmp_path, python("backend", path := tmp_path / "k.py"))
    path.write_text("mine")
    wdsl.reproduce(record, overrides=[python("backend", path)], allow_code=True)
    assert loaded == ["their k", "mine"]
    with pytest.raises(wdsl.InputError, match="by a relative path"):
        wdsl.reproduce(record, overrides=[python("baseline", path)], allow_code=True)


def test_new_data_is_the_users_too(tmp_path):
    np.save("w.npy", np.ones((2, 3), np.float32))
    record = wdsl.run(wdsl.loads('matmul x { n = 1; backend = numpy; a_data = file("w.npy") }'))
    (tmp_path / "theirs").mkdir()
    (tmp_path / "w.npy").rename(tmp_path / "theirs/w.npy")
    np.save("w.npy", np.ones((5, 3), np.float32))
    new = wdsl.reproduce(record, overrides=['a_data=file("w.npy")'])
    assert (new.results[0].case.m, list(new.source.data)) == (5, ["CWD/w.npy"])
    assert wdsl.reproduce(new).results == new.results


def test_a_missing_library_of_the_users_is_an_error(tmp_path):
    with pytest.raises(wdsl.InputError, match=f"cannot read {tmp_path / 'build'}"):
        wdsl.reproduce(recorded(tmp_path), overrides=['backend=ggml(lib = "build")'], allow_code=True)


def test_text_that_is_no_path_adds_no_directory(tmp_path):
    [source] = wdsl.reproduce(
        recorded(tmp_path), overrides=['backend=vulkan(device = "H100")']
    ).source.workloads
    assert (source.overrides_directory, source.stand_in_directories) == ("", {})


@pytest.mark.parametrize(
    ("second", "glob", "names"),
    [
        ("u.wl", "u:t", ["u:t/one", "u:t/two"]),
        ("u.wl", "u*", ["u:t/one", "u:t/two"]),
        ("u.wl", "u*/one", ["u:t/one"]),
        ("u.wl", "t/one", ["t:t/one", "u:t/one"]),
        ("u.wl", "*:t/two", ["t:t/two", "u:t/two"]),
        ("t.wl", "t-2:t/one", ["t-2:t/one"]),
    ],
)
def test_only_takes_both_spellings_and_keeps_the_records_names(second, glob, names):
    record = wdsl.run([wdsl.loads(TEXT, name=name) for name in ("t.wl", second)])
    new = wdsl.reproduce(record, only=[glob])
    changes = wdsl.compare(record, new, reproducing=True).results
    assert [(change.name, change.verdict) for change in changes] == [(name, "same") for name in names]
    assert [result.name for result in wdsl.reproduce(new).results] == names
    wdsl.write_record(record, "r.json")
    assert [each.name for each in wdsl.history(["r.json"], only=[glob]).cases] == names
    with pytest.raises(wdsl.InputError, match=f"v:t matches no case.*{names[0]}"):
        wdsl.reproduce(record, only=[glob, "v:t"])
