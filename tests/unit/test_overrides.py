"""What `--set` and `--only` do to paths, claims and errors."""

import numpy as np
import pytest

from wdsl import InputError, load, loads
from wdsl.language.load import from_source


@pytest.mark.parametrize("override", ['a_data=file("w.npy")', 'weights="w.npy"'])
def test_a_data_path_starts_at_the_current_directory(tmp_path, monkeypatch, override):
    (tmp_path / "bench").mkdir()
    np.save(tmp_path / "w.npy", np.ones((5, 7), np.float32))
    np.save(tmp_path / "bench/w.npy", np.ones((2, 3), np.float32))
    monkeypatch.chdir(tmp_path)
    text = 'let weights = "w.npy"; matmul x { n = 1; a_data = file(weights); where weights == "w.npy" }'
    assert loads(text, directory="bench").entries[0].case.m == 2
    workload = loads(text, [override], directory="bench")
    assert workload.entries[0].case.m == 5
    monkeypatch.chdir(tmp_path / "bench")
    assert from_source(workload.source, ".", {}).entries == workload.entries


def test_a_path_given_to_a_bundled_workload_does_not_start_in_the_package(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    workload = load("example:quickstart", ['backend=ggml(lib = "build")'])
    assert workload.locate(workload.entries[0].case.backend.lib) == tmp_path.resolve() / "build"
    assert not load("example:quickstart", ['backend=vulkan(device = "H100")']).source.overrides_directory


def test_set_may_take_the_baseline_away_through_a_let():
    text = "let peer = numpy; matmul x { shape = 8x8x8; baseline = peer; expect speedup > 1 }"
    assert loads(text, ["peer=none"]).entries[0].case.baseline is None
    with pytest.raises(InputError, match="needs a `baseline`"):
        loads(text.replace("numpy", "none"), ["n=2"])


def test_the_cases_that_only_leaves_out_raise_no_error_and_no_warning():
    text = "matmul x { shape = 8x8x256 }; matmul y { shape = 8x8x96; expect time < 1s where n == 1 }"
    workload = loads(text, ["a=q4_K"], only=["x"])
    assert (len(workload.entries), workload.warnings) == (1, ())
    with pytest.raises(InputError, match="multiple of 256"):
        loads(text, ["a=q4_K"], only=["y"])


def test_an_expect_that_only_the_cases_left_out_meet_is_in_use():
    text = "matmul x { m = 8; k = 8; expect time < 1s where n == 1; case p { n = 1 }; case q { n = 2 } }"
    assert loads(text, only=["x/q"]).warnings == ()
    assert "never tested" in loads(text, ["n=3"]).warnings[0]
