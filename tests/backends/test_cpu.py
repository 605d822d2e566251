"""The `cpu` backend's matmul where other matmul code has gone wrong, and across the edges of its blocks."""

from contextlib import closing

import numpy as np
import pytest

from tests.cases import matmul, without_guards
from tests.harness import assert_correct, job_for, target_of
from wdsl.backends import cpu
from wdsl.formats import BLOCK_FORMATS, codec, storage_bytes
from wdsl.formats.repacking.cpu import repacked_bytes
from wdsl.model import Backend
from wdsl.model.data import Constant
from wdsl.model.tensors import GUARD_BYTES

SEEDED = [name for name, block in BLOCK_FORMATS.items() if not block.encodable]
MANY = 77
"""Columns enough for the kernel that packs."""


def product(case, a, b, start=np.nan):
    """C's elements. Each of a and b is its storage, or one value for all of it."""
    storage = [
        np.resize(np.asarray(values, codec.numpy_type(name)), stored.size)
        for values, name, stored in zip((a, b), (case.a, case.b), case.tensors.values(), strict=False)
    ]
    output = codec.numpy_type(case.c)
    c = np.full(case.tensors["c"].size + 2 * GUARD_BYTES // output.itemsize, start, output)
    with closing(cpu.prepare(job_for(case))) as runnable:
        runnable.load(dict(zip("abc", (*storage, c), strict=True)))
        runnable.run(1)
        return without_guards(runnable.read("c")).copy()


@pytest.mark.parametrize("shape", [(1, 1, 1), (17, 33, 65), (16, 500, 64), (1, 1, 70000), (1, 2703360, 1)])
def test_sizes_that_are_no_multiple_of_anything(shape):
    assert_correct(matmul(*shape))


@pytest.mark.parametrize("layout", ["nn", "nt", "tn", "tt"])
@pytest.mark.parametrize("a", ["f32", "i8"])
def test_every_layout_with_padding_around_each_tile_and_block(a, layout):
    params = job_for(matmul(200, MANY, 300, a)).plan.params | {"block_m": 64, "block_n": 32, "block_k": 64}
    backend = Backend("cpu", threads=3, params=params)
    tile_m, tile_n = params["tile_m"], params["tile_n"]
    for shape in [(2, 3, 5), (tile_m - 1, tile_n + 1, 63), (tile_m + 1, tile_n - 1, 65), (129, 67, 129)]:
        case = matmul(*shape, a, backend=backend, layout=layout, pad=3, batch=2, alpha=-2, beta=2)
        assert_correct(case, job_for(matmul(200, MANY, 300, a)).plan.kernel)


@pytest.mark.parametrize("a", ["q8_0", "q4_K"])
def test_block_formats_across_blocks_of_every_dimension(a):
    backend = Backend("cpu", threads=3, params={"block_m": 64, "block_n": 32, "block_k": 256})
    k = 512 + BLOCK_FORMATS[a].block_values
    assert_correct(matmul(129, MANY, k, a, backend=backend, batch=2, alpha=0.5, beta=2))


@pytest.mark.parametrize(
    ("a", "n", "path"),
    [
        *((a, 2, None) for a in SEEDED),
        *((a, MANY, None) for a in ("iq3_xxs", "iq1_m", "nvfp4")),
        ("iq2_xs", 1, "generic"),
    ],
)
def test_the_formats_without_an_encoder(a, n, path):
    assert_correct(matmul(70, n, 512 + BLOCK_FORMATS[a].block_values, a, backend=Backend("cpu", path=path)))


def test_nvfp4_with_a_scale_for_each_matrix():
    assert_correct(matmul(70, 2, 576, "nvfp4", scale_type="f32", batch=2))


@pytest.mark.parametrize("n", range(1, 10))
def test_each_narrow_kernel(n):
    assert_correct(matmul(16, n, 256, "q4_0"))


@pytest.mark.parametrize(("a", "stream"), [("iq4_xs", 1), ("q5_K", 0)])
def test_a_narrower_last_tile_takes_whatever_fits_it(a, stream):
    backend = Backend("cpu", params={"stream": stream, "tile_m": 16, "tile_n": 4, "tail_n": 2})
    for n in (5, 6, 7, 8):
        assert_correct(matmul(40, n, 512, a, backend=backend))


def test_a_narrower_last_tile_is_planned_only_where_it_saves_work():
    backend = Backend("cpu", params={"tile_n": 4})
    tails = [job_for(matmul(64, n, 256, "q4_0", backend=backend)).plan.params["tail_n"] for n in (8, 9, 201)]
    assert tails == [0, 1, 0]


def test_a_batch_past_65535():
    assert_correct(matmul(1, 1, 1, batch=65536))


def test_cold_copies_are_all_loaded():
    case = matmul(1024, 1, 4096, "q4_K", cache="cold")
    a = codec.encode("q4_K", np.ones((1, 4096), np.float32))
    job = job_for(case)
    c = np.zeros(1024 + GUARD_BYTES // 2, np.float32)
    operands = {"a": np.tile(a.ravel(), 1024), "b": np.ones(4096, np.float32), "c": c}
    with closing(cpu.prepare(job)) as runnable:
        runnable.load(operands)
        for _ in range(job.plan.copies):
            runnable.run(1)
            assert without_guards(runnable.read("c")) == pytest.approx(
                codec.decode("q4_K", a).sum(), rel=1e-5
            )
    assert job.plan.copies > 1


def test_sums_are_wider_than_f16():
    assert (product(matmul(32, MANY, 256, "f16"), 16, 16) == 65536).all()


@pytest.mark.parametrize("n", [1, MANY])
def test_integer_sums_neither_saturate_nor_round(n):
    assert (product(matmul(3, n, 2, "u8", b="i8"), 255, 127, 0) == 64770).all()
    assert (product(matmul(3, n, 1041, "i8"), 127, 127, 0) == 16790289).all()
    assert (product(matmul(3, n, 4, "i8"), -128, -128, 0) == 65536).all()


def test_the_sum_of_large_activations_does_not_overflow():
    assert_correct(matmul(1, 1, 32, "q4_1", b_data=Constant(2048)))


def assert_sums_by_extreme_activations(a, planes, n):
    planes.d[:] = 1
    data, m = codec.pack(a, planes), len(planes.codes)
    for b in (127, -127):
        expected = codec.decode(a, data).sum(axis=1, dtype=np.float64) * b
        assert product(matmul(m, n, 256, a), data, b).reshape(n, m) == pytest.approx(
            np.tile(expected, (n, 1)), rel=1e-6
        )


@pytest.mark.parametrize("n", [1, MANY])
@pytest.mark.parametrize("a", ["q8_0", "q6_K", "q5_K", "q5_0"])
def test_extreme_codes_by_extreme_activations_fit_the_narrow_sums(a, n):
    """These formats fill an int16 to the brim, or would pass it."""
    planes = codec.planes_of(a, np.ones((2, 256), np.float32))
    planes.codes[:] = [[0], [2 ** codec.coding_of(a).bits - 1]]
    assert_sums_by_extreme_activations(a, planes, n)


@pytest.mark.parametrize("a", ["q2_K", "q3_K"])
def test_extreme_codes_by_extreme_scales_fit_a_byte(a):
    """With VNNI, an unpacked panel holds their product. That of q3_K runs from -124 to 128."""
    coding, planes = codec.coding_of(a), codec.planes_of(a, np.ones((4, 256), np.float32))
    planes.codes[:] = [[0], [2**coding.bits - 1]] * 2
    planes.scales[:] = np.repeat(coding.scales, 2)[:, None]
    assert_sums_by_extreme_activations(a, planes, MANY)


def test_c_is_not_read_where_beta_is_zero():
    assert (product(matmul(17, MANY, 17), 1, 1, np.nan) == 17).all()


def test_a_nan_activation_reaches_its_own_column_alone():
    b = np.ones((MANY, 256), np.float32)
    b[5, 100] = np.nan
    c = product(matmul(3, MANY, 256, "q8_0"), codec.encode("q8_0", np.ones((3, 256), np.float32)), b, 0)
    assert np.flatnonzero(np.isnan(c)).tolist() == [15, 16, 17]


@pytest.mark.parametrize("path", ["generic", None])
@pytest.mark.parametrize(("a", "c"), [("f16", "f16"), ("f8_e4m3", "bf16"), ("f8_e5m2", "f32")])
def test_every_bit_pattern_converts_as_numpy_does(path, a, c):
    dtype = codec.numpy_type(a)
    values = np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)
    case = matmul(values.size, 1, 1, a, b="f32", c=c, backend=Backend("cpu", path=path))
    with np.errstate(all="ignore"):
        expected = (values.astype(np.float32) * np.float32(1.37)).astype(codec.numpy_type(c))
        np.testing.assert_array_equal(
            product(case, values, 1.37).astype(np.float32), expected.astype(np.float32)
        )


@pytest.mark.parametrize("a", BLOCK_FORMATS)
def test_repacking_adds_little(a):
    """tq1_0's digits in base 3 take two bits each, as tq2_0's do."""
    stored = storage_bytes("tq2_0" if a == "tq1_0" else a, 4096 * 4096)
    assert 1 <= repacked_bytes(BLOCK_FORMATS[a], 4096, 4096, 64) / stored <= 1.15


def test_the_plan_says_when_threads_have_no_work():
    plan = assert_correct(matmul(1, 1, 1, backend=Backend("cpu", threads=4)))
    assert plan.details == {"threads_with_work": "1"}
    assert target_of("cpu").versions["compiler"]


@pytest.mark.heavy
def test_offsets_past_32_bits():
    assert_correct(matmul(65537, 1, 32768, "i8"))
    assert_correct(matmul(65537, 7, 32768, "i8", layout="nn"))
