"""Each fault that matmul code has shipped is caught, and its message points the right way."""

import pytest

from tests.planted import passes_of
from wdsl.model.data import Constant, Uniform

DECODE, DEEP = (16, 1, 256), (32, 16, 4096)
I8 = {"mul": "i8"}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:wdsl_user_planted_kernels")


@pytest.mark.parametrize("shape", [DECODE, DEEP], ids=["decode", "deep"])
@pytest.mark.parametrize(
    ("function", "a", "fields", "words"),
    [
        ("tf32", "f32", {}, "bits are right, where mul = f32"),
        ("f16_accumulator", "f16", {}, "wide"),
        ("f16_accumulator", "q8_0", {"mul": "f16"}, "wide"),
        ("f16_multiplies", "q6_K", {}, "wide"),
        ("last_element_zero", "f32", {}, "last row"),
        ("last_element_zero", "q6_K", {}, "last row"),
        ("last_element_off", "bf16", {"c": "bf16"}, "last row"),
        ("last_element_off", "q6_K", I8, "last row"),
        ("last_k_dropped", "f32", {}, "dense set"),
        ("last_k_dropped", "bf16", {"c": "bf16"}, "the sums lack the last term along k"),
        ("last_k_dropped", "q6_K", I8, "the sums lack the last term along k"),
        ("last_k_dropped_once", "f32", {}, "(row 5"),
        ("last_k_dropped_once", "q6_K", I8, "(row 5"),
        ("last_32_dropped", "q4_K", I8, "the sums lack the last 32 terms along k"),
        ("one_nan", "f32", {}, "is nan"),
        ("zeros", "q8_0", I8, "all zero"),
        ("saturating_q8_0", "q8_0", I8, "wide b set"),
        ("lowest_code_misread", "q8_0", I8, "small weights were right"),
        ("top_bit_of_min_lost", "q4_K", I8, "small weights were right"),
    ],
)
def test_the_exact_pass_catches(function, a, fields, words, shape):
    for seed in (1, 2, 3):
        exact, _ = passes_of(function, shape, a, seed=seed, **fields)
        assert words in (exact.fault or "held")


@pytest.mark.parametrize(
    ("function", "shape", "a", "fields", "words"),
    [
        ("tf32", (46, 46, 46), "f32", {}, "bits are right"),
        ("tf32", (2, 2, 65536), "f32", {}, "bits are right"),
        ("last_k_dropped", (2, 2, 65536), "f32", {}, "(everything)"),
        ("one_row_zero", (4096, 1, 256), "q6_K", I8, "(row 1234)"),
        ("saturating_integers", (1, 1, 2), "u8", {"b": "i8"}, "is 32767 (expected 64770)"),
        ("through_f32", (1, 1, 1041), "i8", {}, "(expected 16790289); each is its true value rounded to f32"),
        ("last_column_zero", (40, 300, 33), "f32", {}, "(last column)"),
        (
            "ragged_rows_zero",
            (117, 9, 33),
            "f32",
            {},
            "rows 96 to 116: the edge past the last whole tile of 32",
        ),
        ("every_16th_row_zero", (600, 9, 33), "f32", {}, "row 15 of each tile of 16"),
        ("doubled", (9, 9, 33), "f32", {}, "each is 2 times its true value"),
        ("first_batch_everywhere", (251, 3, 33), "f32", {"batch": 3}, "batches 1 to 2"),
        ("layout_ignored", (2, 3, 5), "f32", {"layout": "nn"}, "dense set"),
        ("leading_dimension_ignored", (2, 3, 5), "f32", {"pad": 1}, "padding of lda"),
    ],
)
def test_a_fault_is_described(function, shape, a, fields, words):
    exact, _ = passes_of(function, shape, a, **fields)
    assert words in (exact.fault or "held")


@pytest.mark.parametrize(
    ("function", "shape", "a", "fields"),
    [
        ("tf32", (46, 46, 46), "f32", {}),
        ("tf32", DECODE, "f32", {}),
        ("f16_accumulator", DEEP, "bf16", {}),
        ("last_element_zero", DEEP, "f32", {}),
        ("last_element_zero", (70, 90, 64), "f32", {"data": Uniform(-1e-3, 1e-3)}),
        ("last_k_dropped", DEEP, "f32", {}),
        ("last_32_dropped", DEEP, "q8_0", I8),
        ("one_nan", (70, 90, 64), "f32", {"data": Uniform(-1e-3, 1e-3)}),
        ("one_row_zero", (2000, 40, 64), "f32", {}),
        ("zeros", DECODE, "f16", {"data": Uniform(-1e-3, 1e-3)}),
        ("zeros", DEEP, "q6_K", {"data": Uniform(-1e-3, 1e-3), **I8}),
        ("top_bit_of_min_lost", DEEP, "q4_K", I8),
        ("through_f32", (1, 1, 1041), "i8", {"data": Constant(127)}),
    ],
)
def test_the_bounded_pass_catches(function, shape, a, fields):
    _, bounded = passes_of(function, shape, a, **fields)
    assert bounded.fault


@pytest.mark.parametrize(
    ("function", "shape", "a", "fields", "words"),
    [
        ("f16_accumulator", (32, 32, 256), "f16", {"data": Constant(16)}, "is inf (expected 65536)"),
        (
            "f16_accumulator",
            (2, 2, 256),
            "f16",
            {"data": Constant(16), "acc": "f16"},
            "an f16 sum overflowed",
        ),
        ("plain", (2, 2, 256), "f16", {"data": Constant(16), "c": "f16"}, "beyond the range of c = f16"),
        ("integers", (1, 1, 40000), "u8", {"data": Constant(255)}, "beyond the range of c = i32"),
        ("offsets_apart", (1, 1, 32), "q4_1", {"b_data": Constant(2048), **I8}, "sum of a block of b"),
    ],
)
def test_an_overflow_is_named(function, shape, a, fields, words):
    _, bounded = passes_of(function, shape, a, **fields)
    assert words in (bounded.fault or "held")


@pytest.mark.parametrize(
    ("function", "a", "fields"),
    [
        ("nibbles_swapped", "q4_1", {}),
        ("next_blocks_scale", "q8_0", {}),
        ("next_blocks_scale", "q8_0", I8),
        ("unsigned_bytes", "q8_0", {}),
        ("unsigned_integers", "i8", {}),
        ("rounded_to_tens", "f32", {}),
        ("middle_k_dropped", "f32", {}),
    ],
)
def test_a_fault_whose_values_tell_nothing_gets_no_hint(function, a, fields):
    for seed in range(5):
        exact, _ = passes_of(function, (32, 16, 512), a, seed=seed, **fields)
        assert "elements wrong" in exact.fault
        assert ";" not in exact.fault


@pytest.mark.parametrize(("a", "fields"), [("f32", {}), ("q8_0", I8), ("q6_K", I8), ("i8", {})])
@pytest.mark.parametrize("shape", [(1024, 1024, 64 * 4), (70, 2100, 1024)])
def test_one_bad_element_is_found_where_the_product_is_not_computed_in_full(shape, a, fields):
    _, bounded = passes_of("one_element_off_in_the_middle", shape, a, **fields)
    assert "1 of " in bounded.fault
    assert f"(row {shape[0] // 2 + 1}, column {shape[1] // 2 + 1})" in bounded.fault


@pytest.mark.parametrize("shape", [(1024, 1024, 64), (1024, 1024, 512)], ids=["in full", "projected"])
def test_a_tile_that_is_wrong_only_on_fractions_is_found(shape):
    exact, bounded = passes_of("one_tile_truncates", shape)
    assert exact.fault is None
    assert "(rows 200 to 207, columns 300 to 307)" in bounded.fault
