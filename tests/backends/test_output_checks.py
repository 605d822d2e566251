"""Faults in the output's storage, which the `python` backend cannot make, and `verify = each`."""

from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

from tests.cases import matmul
from tests.harness import job_for
from wdsl import verify
from wdsl.backends.peers.numpy import NumpyMatmul
from wdsl.model.tensors import GUARD_BYTES

FIRST = GUARD_BYTES // 4


class Tampered(NumpyMatmul):
    def tamper(self, output, start):
        pass

    def load(self, operands):
        super().load(operands)
        self.start = operands["c"]

    def read(self, name):
        output = super().read(name)
        if name == "c" and hasattr(self, "start"):
            self.tamper(output := output.copy(), self.start)
        return output


@pytest.fixture
def started():
    runnables = []

    def start(*shape, **fields):
        job = job_for(matmul(*shape, backend="numpy", **fields))
        verifier, runnable = verify.verifier(job), Tampered(job)
        runnables.append(runnable)
        runnable.load(verifier.operands)
        runnable.run(2)
        return verifier, runnable

    yield start
    for runnable in runnables:
        runnable.close()


@pytest.mark.parametrize("a", ["f32", "i8"])
@pytest.mark.parametrize(
    ("tamper", "words"),
    [
        (lambda output, _: output.put(FIRST - 1, 0), "guard band before it, from 1 to 1"),
        (lambda output, _: output.put([-FIRST, 2 - FIRST], 0), "guard band after it, from 1 to 3"),
        (lambda output, _: output.put(FIRST + 42 + 40, 0), "between m and ldc, first at row 40 of column 1"),
        (lambda output, start: output.put(FIRST + 44, start[FIRST + 44]), "row 2 column 1 is untouched"),
    ],
)
def test_stray_and_missing_writes_fail_both_passes(started, a, tamper, words):
    verifier, runnable = started(40, 50, 8, a, pad=2)
    runnable.tamper = tamper
    assert words in verifier.bounded_pass(runnable, 2).fault
    assert words in verifier.exact_pass(runnable).fault


def test_reading_c_although_beta_is_zero(started):
    verifier, runnable = started(17, 17, 17)
    runnable.tamper = lambda output, start: np.add(output, 0 * start, out=output)
    assert "old contents went into the sum" in verifier.exact_pass(runnable).fault


@pytest.mark.parametrize("ignored", [{"alpha": 1.0}, {"beta": 0.0}])
def test_an_ignored_scalar(ignored):
    job = job_for(matmul(9, 9, 64, backend="numpy", alpha=0.7, beta=0.3))
    verifier = verify.verifier(job)
    with closing(NumpyMatmul(replace(job, case=replace(job.case, **ignored)))) as runnable:
        assert verifier.exact_pass(runnable).fault
        assert verifier.bounded_pass(runnable, 5).fault


@pytest.mark.parametrize(("a", "fields"), [("f32", {}), ("f32", {"beta": 1.0, "pad": 1}), ("i8", {})])
def test_recheck_sees_any_one_element_change(started, a, fields):
    verifier, runnable = started(90, 80, 64, a, verify="each", **fields)
    assert verifier.bounded_pass(runnable, 2).fault is None
    runnable.run(1)
    assert verifier.recheck(runnable, 2) is None
    place = FIRST + 41 * (90 + fields.get("pad", 0)) + 37
    runnable.tamper = lambda output, _: output.put(place, output[place] + 1)
    assert "1 of 7,200 elements wrong (row 37, column 41)" in verifier.recheck(runnable, 2)


def test_recheck_allows_another_order_of_summation(started):
    verifier, runnable = started(90, 80, 64, verify="each")
    assert verifier.bounded_pass(runnable, 2).fault is None
    a, b = verifier.operands["a"].reshape(90, 64), verifier.operands["b"].reshape(80, 64)
    reversed_sums = np.cumsum((b[:, None] * a)[:, :, ::-1], axis=2)[:, :, -1].ravel()
    assert (runnable.read("c")[FIRST:-FIRST] != reversed_sums).any()
    runnable.tamper = lambda output, _: np.copyto(output[FIRST:-FIRST], reversed_sums)
    assert verifier.recheck(runnable, 2) is None


def test_a_dump_multiplies_out(started, tmp_path):
    verifier, runnable = started(5, 6, 7, "bf16", layout="nt", pad=1, batch=2, beta=2.0)
    verifier.dump(runnable, tmp_path / "case.npz")
    with np.load(tmp_path / "case.npz") as dump:
        assert (dump["a"].shape, dump["a"].dtype, dump["b"].shape) == ((2, 5, 7), np.float32, (2, 7, 6))
        np.testing.assert_allclose(dump["c"], dump["a"] @ dump["b"] + 2 * dump["c_start"], atol=1e-5)
