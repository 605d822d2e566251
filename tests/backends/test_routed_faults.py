"""Faults of routing and of the epilogue are caught under the default settings, and named."""

from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from tests.cases import matmul
from tests.harness import job_for, measured, target_of
from tests.layers import saved_ids
from wdsl import backends, verify
from wdsl.base.errors import UnavailableError
from wdsl.model import Backend
from wdsl.model.routing import Balanced

TESTS = Path(__file__).parent.parent


def case_of(function, shape=(40, 24, 96), **fields):
    return matmul(*shape, backend=Backend("python", call=f"routed_kernels.py:{function}"), reps=2, **fields)


def routed(function, shape=(40, 24, 96), dump=None, **fields):
    return measured(case_of(function, shape, **{"experts": 6, "used": 2} | fields), TESTS, dump=dump)


@pytest.mark.parametrize("b_per", ["token", "slot"])
@pytest.mark.parametrize("bias", [False, True])
def test_the_right_one_passes_in_full_and_its_dump_has_the_stated_axes(tmp_path, b_per, bias):
    dump = str(tmp_path / "case.npz")
    measurement = routed("right", dump=dump, b_per=b_per, bias=bias, routing=saved_ids(tmp_path, 24, 2, 6))
    assert {check.strength for check in (measurement.exact, measurement.bounded, measurement.fresh)} == {
        "full"
    }
    assert measurement.status == "ok"
    with np.load(dump) as saved:
        a, b, c, ids = (saved[name] for name in ("a", "b", "c", "ids"))
        assert (a.shape, b.shape[:-2], c.shape) == ((6, 40, 96), (2,) * (b_per == "slot"), (2, 40, 24))
        for (token, slot), expert in np.ndenumerate(ids):
            expected = a[expert] @ (b[slot] if b_per == "slot" else b)[:, token] + (
                saved["bias"][expert] if bias else 0
            )
            assert np.allclose(c[slot, :, token], expected if expert >= 0 else 0, atol=1e-4)


@pytest.mark.parametrize(
    ("function", "fields", "words"),
    [
        ("wrong_last_expert", {}, "slots of expert 5"),
        ("wrong_last_expert", {"shape": (8, 1, 32), "experts": 300}, "1 of the 1 slots of expert 299"),
        ("swapped_slots", {"routing": Balanced()}, "is slot 0 of token 0"),
        ("drops_from_an_overfull_expert", {"routing": Balanced()}, "8 of the 24 slots of expert 4"),
        ("forgets_empty_experts", {"routing": Balanced()}, "24 of the 24 slots of expert 4"),
        ("sorts_in_the_set_up", {}, "a sort is kept"),
        ("sorts_for_the_next_call", {}, "a sort is kept"),
        ("first_experts_bias", {"bias": True}, "the fault is in the bias"),
        ("one_bad_element", {"shape": (600, 600, 256)}, "row 301 column 1155"),
    ],
)
def test_a_fault_of_routing(function, fields, words):
    measurement = routed(function, **fields)
    assert measurement.status == "wrong"
    assert words in measurement.reason


def test_an_unused_slot_must_be_zero(tmp_path):
    assert "unused slots" in routed("leaves_unused_slots", routing=saved_ids(tmp_path, 24, 2, 6)).reason


@pytest.mark.parametrize("function", ["sorts_in_the_set_up", "sorts_for_the_next_call"])
def test_a_later_round_catches_a_kept_sort_by_itself(function):
    measurement = measured(case_of(function, experts=6, used=2), TESTS, exact=False)
    assert measurement.reason.startswith("fresh pass")


def test_a_function_without_the_parameter_is_skipped():
    with pytest.raises(UnavailableError, match="has no parameter `ids`"):
        routed("takes_no_ids")


def test_cold_calls_take_other_routings_and_the_timed_output_must_be_that_of_one():
    case = matmul(40, 3, 96, backend="numpy", experts=20, used=2, cache="cold")
    job = job_for(case, target=replace(target_of("numpy"), cache_bytes=1 << 18))
    verifier, runnable = verify.verifier(job), backends.module("numpy").prepare(job)
    assert len(np.unique(verifier.operands["ids"], axis=0)) == job.plan.copies > 2
    runnable.load(verifier.operands)
    runnable.run(3)
    assert verifier.bounded_pass(runnable, 3).fault is None
    runnable.run(2)
    case.tensors["c"].view(runnable.read("c"))[0, 7, 4] += 1
    assert "none of the calls' routings" in verifier.bounded_pass(runnable, 2).fault


@pytest.mark.parametrize("activation", ["none", "relu", "gelu", "silu"])
@pytest.mark.parametrize("batch", [1, 3])
def test_a_right_epilogue_passes_in_full(activation, batch):
    measurement = measured(case_of("layer", bias=True, activation=activation, batch=batch), TESTS)
    assert (measurement.status, measurement.exact.strength, measurement.bounded.strength) == (
        "ok",
        "full",
        "full",
    )


@pytest.mark.parametrize(
    ("function", "fields"),
    [
        ("bias_after", {"activation": "relu"}),
        ("bias_by_another_row", {"batch": 3}),
        ("silu_for_gelu", {"activation": "gelu"}),
        ("exact_gelu", {"activation": "gelu"}),
    ],
)
def test_a_fault_of_the_epilogue_is_caught_however_long_the_sums(function, fields):
    measurement = measured(case_of(function, (40, 24, 8192), bias=True, **fields), TESTS)
    assert measurement.reason.startswith("exact pass, epilogue set")


def test_relu_hides_no_sum():
    measurement = measured(case_of("loses_a_term_of_negative_sums", bias=True, activation="relu"), TESTS)
    assert measurement.reason.startswith("exact pass")


def test_neighbouring_products_share_an_a():
    assert measured(case_of("a_in_turn", batch=4, a_batch=2), TESTS).status == "wrong"
