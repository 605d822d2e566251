"""Which measured ceilings the cache keeps."""

import pytest
from msgspec.structs import replace

from wdsl.model import Target
from wdsl.runner import ceilings

CPU = Target(backend="cpu", name="Zen 3", type="cpu", limits={"cores": 2})
GPU = Target(backend="cuda", name="H100", type="gpu", driver="580")


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("WDSL_CACHE", str(tmp_path))


@pytest.mark.parametrize("target", [CPU, GPU])
def test_a_new_measurement_raises_a_ceiling_but_never_lowers_it(target):
    ceilings.save(target, {"bandwidth": 42e9, "f32": 150e9})
    ceilings.save(target, {"bandwidth": 28e9, "f32": 200e9, "i8": 400e9})
    assert ceilings.load([target]) == {target.name: {"bandwidth": 42e9, "f32": 200e9, "i8": 400e9}}


@pytest.mark.parametrize(
    ("before", "after"), [(CPU, replace(CPU, limits={"cores": 1})), (GPU, replace(GPU, driver="590"))]
)
def test_another_core_count_or_driver_starts_afresh(before, after):
    ceilings.save(before, {"bandwidth": 42e9, "f32": 200e9})
    assert ceilings.load([after]) == {}
    ceilings.save(after, {"bandwidth": 28e9})
    assert ceilings.load([after]) == {after.name: {"bandwidth": 28e9}}


def test_a_damaged_entry_is_replaced(tmp_path):
    ceilings.save(CPU, {"bandwidth": 42e9})
    (entry,) = (tmp_path / "ceilings").iterdir()
    entry.write_text("{")
    ceilings.save(CPU, {"bandwidth": 28e9})
    assert ceilings.load([CPU]) == {CPU.name: {"bandwidth": 28e9}}
