"""No false failures: correct products pass in any order of summation, on any data, whatever the seed."""

import pytest

from tests.planted import passes_of
from wdsl.model.data import Constant, Normal, Uniform

DATA = [
    (Normal(), Normal()),
    (Normal(), Uniform(0, 1)),
    (Uniform(0, 1), Normal()),
    (Uniform(0, 1), Uniform(0, 1)),
    (Constant(0.1), Constant(0.3)),
    (Normal(), Constant(0.3)),
    (Uniform(-1e-3, 1e-3), Uniform(-1e-6, 1e-6)),
    (Constant(0), Normal()),
]


@pytest.mark.parametrize(
    ("function", "a", "fields"),
    [
        ("sequential", "f32", {}),
        ("sequential", "f16", {"c": "f16"}),
        ("sequential", "bf16", {"c": "bf16"}),
        ("sequential", "f8_e4m3", {"c": "f16"}),
        ("sequential", "q4_K", {}),
        ("truncating_groups", "f16", {}),
        ("tf32", "f32", {"mul": "tf32"}),
        ("f16_multiplies", "f32", {"mul": "f16"}),
        ("f16_multiplies", "q6_K", {"mul": "f16"}),
        ("f16_accumulator", "f16", {"acc": "f16"}),
        ("f16_accumulator", "q6_K", {"mul": "f16", "acc": "f16"}),
        ("i8_activations", "q8_0", {"mul": "i8"}),
        ("i8_activations", "q2_K", {"mul": "i8", "c": "f16"}),
        ("offsets_apart", "q4_1", {"mul": "i8"}),
    ],
)
def test_a_correct_kernel_passes(function, a, fields):
    for seed, (a_data, b_data) in enumerate(DATA):
        shape = (5, 3, 256) if seed % 2 else (3, 17, 1024)
        exact, bounded = passes_of(function, shape, a, a_data=a_data, b_data=b_data, seed=seed, **fields)
        assert (exact.fault, bounded.fault) == (None, None), (a_data, b_data)


def test_tiny_outputs_never_fail_at_random():
    for seed in range(1000):
        exact, bounded = passes_of("offsets_apart", (16, 1, 256), "q5_1", mul="i8", seed=seed)
        assert (exact.fault, bounded.fault) == (None, None), seed


def test_a_pass_says_how_strong_it_was():
    exact, bounded = passes_of("plain", (8, 8, 4096), "f32")
    assert (exact.strength, exact.coverage, bounded.strength) == ("full", 1.0, "full")
    assert bounded.error < bounded.bound < 1e-3

    exact, bounded = passes_of("f16_accumulator", (4, 1, 4096), "q6_K", mul="f16", acc="f16")
    assert (exact.strength, bounded.strength) == ("partial", "weak")
    assert exact.coverage == 64 / 4096
    assert "covered 1.6% of k" in exact.note

    exact, _ = passes_of("i8_activations", (4, 4, 256), "q8_0", mul="i8", acc="f16")
    assert exact.strength == "partial"
    assert "the wide b set is not exact" in exact.note
