"""The formats with their scales apart: their encoders, their layouts, and faults that they invite."""

import hashlib
from pathlib import Path

import numpy as np
import pytest

from tests.cases import matmul
from tests.harness import job_for, measured
from wdsl import verify
from wdsl.base.errors import UnavailableError
from wdsl.base.resources import bundled
from wdsl.formats import SERVED_FORMATS, served
from wdsl.model import Backend
from wdsl.model.data import Constant

TESTS = Path(__file__).parent.parent
LOSSES = {
    "int4_g32": 0.086,
    "int4_g64": 0.095,
    "int4_g128": 0.103,
    "int4_g32z": 0.081,
    "int4_g64z": 0.091,
    "int4_g128z": 0.100,
    "int8_row": 0.0077,
    "fp8_row": 0.0265,
    "fp8_block": 0.0265,
}


def ragged(a, backend, **fields):
    return matmul(259, 5, 384 if a.startswith("int4") else 331, a, backend=backend, reps=1, **fields)


def by(function, a, **fields):
    return measured(ragged(a, Backend("python", call=f"served_kernels.py:{function}"), **fields), TESTS)


@pytest.mark.parametrize("a", SERVED_FORMATS)
def test_the_loss_on_normal_values(a):
    loss = verify.verifier(job_for(matmul(300, 1, 1024, a, backend="numpy"))).quantization_loss
    assert loss == pytest.approx(LOSSES[a], rel=0.04)


def test_generated_operands_are_the_same_everywhere():
    hashes = "".join(verify.verifier(job_for(ragged(a, "numpy"))).inputs_sha256 for a in SERVED_FORMATS)
    assert hashlib.sha256(hashes.encode()).hexdigest()[:16] == "dbe904666bf184b3"


@pytest.mark.parametrize("a", SERVED_FORMATS)
@pytest.mark.parametrize("value", [0.0, 3.0, -1e-30, 1e30])
def test_constant_values_stay_finite_and_plain_ones_are_kept(a, value):
    values = np.full((3, 256), value, np.float32)
    decoded, _ = served.decode(SERVED_FORMATS[a], served.encode(SERVED_FORMATS[a], values))
    assert np.isfinite(decoded).all()
    assert value not in (0, 3) or np.allclose(decoded, values, rtol=1e-3)


@pytest.mark.parametrize("a", SERVED_FORMATS)
@pytest.mark.parametrize("fields", [{}, {"batch": 2, "pad": 128, "b": "bf16", "c": "f16"}])
def test_a_decoder_from_the_manual_passes_in_full(a, fields):
    measurement = by("int4" if a.startswith("int4") else a, a, **fields)
    assert (measurement.status, measurement.reason, measurement.exact.strength) == ("ok", None, "full")


@pytest.mark.parametrize("a", [*SERVED_FORMATS, "nvfp4"])
def test_numpy_with_experts(a):
    scale_type = "bf16" if a.startswith("int4") else "f32"
    case = matmul(
        130, 5, 256, a, backend="numpy", experts=3, used=2, bias=True, scale_type=scale_type, reps=1
    )
    assert measured(case).status == "ok"


def test_weights_of_zero_are_still_verified():
    assert measured(ragged("fp8_block", "numpy", a_data=Constant(0))).status == "ok"


@pytest.mark.parametrize(
    ("function", "a", "words"),
    [
        ("zero_point_of_0_becomes_16", "int4_g64z", "wide a set"),
        ("high_half_first", "int4_g32", "dense set"),
        ("no_last_partial_rows", "fp8_block", "rows 256 to 258"),
        ("no_last_partial_columns", "fp8_block", "dense set"),
        ("only_whole_tiles_of_k", "int8_row", "lack the last 11 terms"),
        ("first_rows_scale", "fp8_row", "dense set"),
    ],
)
def test_known_faults(function, a, words):
    reason = by(function, a).reason
    assert reason.startswith("exact pass") and words in reason


def test_the_bundled_example_is_correct():
    case = ragged("int4_g128z", Backend("python", call="int4.py:prepare"))
    assert measured(case, bundled("workloads", "own-kernel")).status == "ok"


def test_a_row_that_takes_any_type_does_not_get_one_with_scales_apart(tmp_path):
    (tmp_path / "mine.toml").write_text('[[kernel]]\nname = "mine"\ntypes = [{ mul = "f32", acc = "f32" }]\n')
    with pytest.raises(UnavailableError, match="does not support `scales`"):
        job_for(ragged("int8_row", Backend("cpu", kernel="mine.toml")), directory=tmp_path)
