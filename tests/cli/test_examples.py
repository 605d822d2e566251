"""`wdsl examples --copy`, which gives an installed wdsl's user the files that a clone would."""

import pytest

from wdsl import InputError
from wdsl.api.examples import copy
from wdsl.base.resources import bundled


def test_a_copy_runs_and_its_printed_record_names_what_it_embeds(wdsl):
    copied = wdsl("examples", "own-kernel/python", "--copy", "mine").stdout.split()
    assert copied == ["mine/python.wl", "mine/split_k.py"]
    quick = ("--set", "rounds=1", "--set", "reps=1", "--set", "shape=8x8x64")
    said = wdsl("run", copied[0], "--allow-code", *quick, "--format", "json").stderr
    assert "the record embeds split_k.py" in said
    assert "needs an example's name" in wdsl("examples", "--copy", "mine", status=2).stderr


def test_the_copies_of_the_kernel_examples_hold_all_their_files(tmp_path):
    originals = {path.name: path for path in bundled("workloads", "own-kernel").iterdir() if path.is_file()}
    names = [path.stem for path in originals.values() if path.suffix == ".wl"]
    copies = [path for name in names for path in copy(f"example:own-kernel/{name}", tmp_path / name)]
    assert {path.name for path in copies} == originals.keys()
    assert all(path.read_bytes() == originals[path.name].read_bytes() for path in copies)


def test_a_copy_overwrites_nothing(tmp_path):
    (tmp_path / "cpu.c").write_text("mine")
    with pytest.raises(InputError, match=r"cannot copy over .*cpu\.c"):
        copy("example:own-kernel/cpu", tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("cpu.c", "mine")]
