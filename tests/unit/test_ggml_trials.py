"""The trials tell apart the ways in which ggml's GPU kernels compute, each imitated here for one output."""

from functools import partial

import numpy as np
import pytest

from tests.cases import matmul
from wdsl.backends.peers.ggml.arithmetic import Trials, filler_byte, loosest, trial_routings
from wdsl.base.errors import UnavailableError
from wdsl.formats import BLOCK_FORMATS, codec, storage_bytes
from wdsl.model import Plan

K = 512


def filler(a):
    data = np.full((1, storage_bytes(a, K)), filler_byte(a), np.uint8)
    values = codec.decode(a, data) if a in BLOCK_FORMATS else data.view(codec.numpy_type(a))
    coded = a in BLOCK_FORMATS and BLOCK_FORMATS[a].encodable
    offsets = codec.offsets_of(a, codec.unpack(a, data)) if coded else None
    return values[0].astype(float), np.zeros(K) if offsets is None else offsets[0].astype(float)


def trials(a, kernel, b="f32"):
    def first_output(column):
        values = np.zeros(K, codec.numpy_type(b))
        values[list(column)] = list(column.values())
        return float(np.float32(kernel(*filler(a), values.astype(float))))

    return Trials(matmul(1, 1, K, a, b=b), first_output)


def truncated(values, bits):
    mantissas, exponents = np.frexp(values)
    return np.ldexp(np.trunc(mantissas * 2**bits), exponents - bits)


def rounded(values, name):
    if name == "tf32":
        return truncated(values, 11)
    return np.asarray(values).astype(codec.numpy_type(name)).astype(float)


def quantized(weights, offsets, b, block, steps=127, sums_before=False):
    scales = np.abs(b).reshape(-1, block).max(axis=1).repeat(block) / steps
    levels = np.rint(np.divide(b, scales, out=np.zeros(K), where=scales > 0)) * rounded(scales, "f16")
    return (weights + offsets) @ levels - offsets @ (b if sums_before else levels)


def scalar(weights, _, b, mul, acc, lanes=1):
    sums = np.zeros(lanes)
    for products in (rounded(weights, mul) * rounded(b, mul)).reshape(-1, lanes):
        sums = rounded(sums + products, acc)
    return sums.sum()


def matrix_unit(weights, _, b, mul, acc):
    return rounded(truncated(rounded(weights, mul) @ rounded(b, mul), 24), acc)


@pytest.mark.parametrize("a", BLOCK_FORMATS)
def test_a_quantizers_block_is_found_in_every_format(a):
    for block in (32, 64, 128, 256):
        for sums_before in (False, True):
            found = trials(a, partial(quantized, block=block, sums_before=sums_before))
            assert (found.activation_block(), found.quantizes_below_8_bits()) == (block, False)


@pytest.mark.parametrize("a", ["mxfp4", "nvfp4"])
def test_four_bits_are_not_taken_for_eight(a):
    assert trials(a, partial(quantized, block=32, steps=12)).quantizes_below_8_bits()


@pytest.mark.parametrize(
    ("kernel", "mul", "acc"),
    [
        (scalar, "f32", "f32"),
        (scalar, "f16", "f32"),
        (scalar, "f16", "f16"),
        (partial(scalar, lanes=2), "f16", "f16"),
        (matrix_unit, "tf32", "f32"),
        (matrix_unit, "bf16", "f32"),
        (matrix_unit, "f16", "f32"),
        (matrix_unit, "f16", "f16"),
    ],
)
def test_float_arithmetic_is_found_for_every_type(kernel, mul, acc):
    types = [(a, "f32") for a in (*BLOCK_FORMATS, "f32", "f16", "bf16")]
    for a, b in types + ([(mul, mul)] if mul in ("f16", "bf16") else []):
        found = trials(a, partial(kernel, mul=mul, acc=acc), b)
        assert (found.activation_block(), found.mul(), found.acc(mul)) == (None, mul, acc), a
        assert found.shows_a_matrix_unit(mul, acc) == (kernel is matrix_unit), a


def test_a_result_that_passes_through_bf16_is_found():
    assert trials("bf16", partial(matrix_unit, mul="bf16", acc="bf16")).acc("bf16") == "bf16"


@pytest.mark.parametrize("a", ["q4_0", "f16"])
def test_a_kernel_that_gives_zeros_is_left_for_verification_to_report(a):
    found = trials(a, lambda *_: 0)
    assert not found.quantizes_below_8_bits()
    assert not found.shows_a_matrix_unit("f16", "f32")


def plan_with(mul, acc="f32", **fields):
    return Plan(backend="ggml", device="", kernel="", mul=mul, acc=acc, **fields)


def test_the_coarser_of_a_busy_and_a_quiet_experts_arithmetic_is_stated():
    busy, quiet = plan_with("tf32", matrix_unit=True), plan_with("f32")
    assert loosest([busy, quiet]) == loosest([quiet, busy]) == busy
    with pytest.raises(UnavailableError, match="busy expert"):
        loosest([plan_with("f16", "f16"), plan_with("i8", activation_block=32)])


def test_the_first_slots_expert_gets_every_token_and_then_one():
    routings = trial_routings(matmul(1, 5, K, experts=3, used=2))
    assert [(np.count_nonzero(ids == ids[0]), ids.max()) for ids in routings] == [(5, 1), (1, 2)]
