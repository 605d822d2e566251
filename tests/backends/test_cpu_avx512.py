"""Whole products on the AVX-512 paths, with stand-ins for the intrinsics, so that AVX2 can verify them."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.backends.cpu_cases import UNEVEN
from tests.cases import matmul
from tests.harness import assert_correct, target_of
from wdsl.formats import BLOCK_FORMATS
from wdsl.hardware.cpu import toolchain
from wdsl.model import Backend

STAND_INS = Path(__file__).with_name("avx512_stand_ins.h")


@pytest.fixture
def assert_correct_on(monkeypatch, tmp_path):
    target = target_of("cpu")
    if "avx2" not in target.features:
        pytest.skip("the stand-ins need AVX2")
    load_library = toolchain.load_library

    def load_with_stand_ins(source, features=(), defines=None):
        wrapper = tmp_path / source.name
        wrapper.write_text(f'#include "{STAND_INS.as_posix()}"\n#include "{source.as_posix()}"\n')
        return load_library(wrapper, ["avx2"], defines) if features else load_library(source)

    def check(path, a, n, k, **fields):
        fields = {"batch": 2, "alpha": 2, "beta": -1} | fields
        case = matmul(77, n, k, a, backend=Backend("cpu", path=path), **fields)
        assert assert_correct(case, target=replace(target, features=(path,))).path == path

    monkeypatch.setattr(toolchain, "load_library", load_with_stand_ins)
    return check


@pytest.mark.parametrize(
    ("path", "a", "n"),
    [
        ("avx512", "q2_K", 1),
        ("avx512", "q6_K", 41),
        ("avx512", "iq3_xxs", 1),
        ("avx512_vnni", "iq2_s", 13),
        ("avx512_vnni", "q8_0", 41),
        ("avx512_vnni", "q2_K", 41),
        ("avx512_vnni", "q3_K", 41),
        ("avx512_vnni", "q4_K", 2),
        ("avx512_vnni", "iq4_xs", 1),
    ],
)
def test_block_formats(assert_correct_on, path, a, n):
    assert_correct_on(path, a, n, 512 + BLOCK_FORMATS[a].block_values)


@pytest.mark.parametrize(
    ("path", "a", "n", "fields"),
    [
        ("avx512", "f16", 1, {"c": "f16"}),
        ("avx512_vnni", "i8", 13, {"b": "u8", "layout": "tt"}),
        ("avx512_bf16", "bf16", 13, {"layout": "nn"}),
    ],
)
def test_plain_types(assert_correct_on, path, a, n, fields):
    assert_correct_on(path, a, n, 601, pad=3, **fields)


@pytest.mark.parametrize(
    ("path", "a", "fields"),
    [
        ("avx512", "q4_K", {"activation": "silu", "c": "bf16"}),
        ("avx512_vnni", "mxfp4", {"bias": True, "b_per": "slot"}),
        ("avx512_bf16", "bf16", {"bias": True, "activation": "gelu"}),
    ],
)
def test_experts_with_tiles_of_every_width(assert_correct_on, path, a, fields):
    assert_correct_on(path, a, k=768, batch=1, **UNEVEN, **fields)
