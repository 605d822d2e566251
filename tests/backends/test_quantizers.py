"""A kernel that quantizes b is judged by its error, whatever its rule, and its other faults still show."""

import pytest

from tests.planted import passes_of

SHAPES = [(128, 64, 1024), (300, 1, 4096), (16, 1, 512)]


def passes(function, shape, a="q8_0", **fields):
    return passes_of(function, shape, a, file="quantizing_kernels.py", mul="i8", **fields)


@pytest.mark.parametrize(
    "function",
    ["blocks_of_16", "one_scale_a_token", "scale_by_127_5", "scale_by_120", "zero_point", "centred"],
)
@pytest.mark.parametrize(
    ("a", "fields"), [("q8_0", {}), ("q4_K", {}), ("q6_K", {"c": "f16"}), ("q2_K", {"c": "bf16", "b": "f16"})]
)
def test_one_as_accurate_as_rounding_to_nearest_passes(function, a, fields):
    for seed, shape in enumerate([*SHAPES, (1, 1, 256)]):
        exact, bounded = passes(function, shape, a, seed=seed, **fields)
        assert (exact.fault, bounded.fault) == (None, None), shape


@pytest.mark.parametrize("a", ["q4_1", "q4_K", "q6_K"])
def test_offsets_may_meet_b_before_it_is_quantized(a):
    for shape in SHAPES:
        exact, bounded = passes("offsets_by_true_sums", shape, a)
        assert (exact.fault, bounded.fault) == (None, None), shape


@pytest.mark.parametrize("function", ["floors", "truncates", "seven_bits"])
@pytest.mark.parametrize("a", ["q8_0", "q4_K"])
@pytest.mark.parametrize("shape", SHAPES[:2])
def test_twice_the_error_is_wrong(function, a, shape):
    exact, _ = passes(function, shape, a)
    assert "b is quantized too coarsely" in (exact.fault or "held")


@pytest.mark.parametrize(
    ("function", "a", "words"),
    [
        ("last_k_dropped", "q6_K", "dense set"),
        ("lowest_code_misread", "q8_0", "wide a set"),
        ("top_bit_of_min_lost", "q4_K", "wide a set"),
        ("one_row_takes_the_first_blocks_scale", "q8_0", "(row 5"),
    ],
)
@pytest.mark.parametrize("shape", SHAPES)
def test_another_rule_excuses_no_other_fault(function, a, words, shape):
    exact, _ = passes(function, shape, a)
    assert words in (exact.fault or "held")


def test_the_error_of_the_timed_output_is_measured():
    fine, coarse = (
        passes(function, SHAPES[0])[1].error for function in ("blocks_of_16", "one_scale_a_token")
    )
    assert (fine, coarse) == pytest.approx((0.0046, 0.0076), rel=0.05)


def in_e4m3(function, shape):
    return passes_of(function, shape, "fp8_row", file="served_kernels.py", mul="f8_e4m3")


@pytest.mark.parametrize(
    ("function", "strength"),
    [("b_in_e4m3", "full"), ("b_in_e4m3_by_blocks", "full"), ("b_in_e4m3_up_to_240", "partial")],
)
@pytest.mark.parametrize("shape", SHAPES)
def test_b_may_be_rounded_to_e4m3_with_any_scales(function, strength, shape):
    exact, bounded = in_e4m3(function, shape)
    assert (exact.fault, exact.strength, bounded.fault, bounded.strength) == (None, strength, None, "full")


@pytest.mark.parametrize(
    ("function", "words"),
    [
        ("b_in_e5m2", "too coarsely"),
        ("b_cut_to_e4m3", "too coarsely"),
        ("b_in_e4m3_without_its_last_k", "dense set"),
    ],
)
@pytest.mark.parametrize("shape", SHAPES[:2])
def test_e4m3_excuses_no_other_fault(function, words, shape):
    assert words in (in_e4m3(function, shape)[0].fault or "held")
