import hashlib

import numpy as np
import pytest

from tests.cases import matmul, without_guards
from tests.harness import job_for
from wdsl import verify
from wdsl.base.errors import InputError, UnavailableError
from wdsl.formats import PLAIN_TYPES, codec
from wdsl.model.data import Constant, Normal, Uniform
from wdsl.verify.streams import Stream

INPUT_TYPES = [name for name in PLAIN_TYPES if name != "i32"]
CODED = "q4_0 q4_1 q5_0 q5_1 q8_0 q2_K q3_K q4_K q5_K q6_K iq4_nl iq4_xs mxfp4"
FOREIGN = "iq2_xxs iq2_xs iq3_xxs iq1_s iq3_s iq2_s iq1_m tq1_0 tq2_0 nvfp4"


def verifier(*case, store=None, **fields):
    return verify.verifier(job_for(matmul(*case, backend="numpy", **fields)), store)


@pytest.mark.parametrize(
    ("types", "fields", "digest"),
    [
        (
            INPUT_TYPES,
            {"a_data": Normal(), "b_data": Uniform(0, 3), "layout": "nt", "pad": 1, "beta": 1},
            "a455dcd0b0a400af",
        ),
        (CODED.split(), {}, "236939d6890a7167"),
        (FOREIGN.split(), {}, "899c90f0adc15c94"),
    ],
    ids=["plain", "coded", "foreign"],
)
def test_operands_never_change(types, fields, digest):
    """Published records hold these hashes: a change here stops them from being reproduced."""
    hashes = "".join(verifier(33, 3, 1024, a, seed=7, **fields).inputs_sha256 for a in types)
    assert hashlib.sha256(hashes.encode()).hexdigest()[:16] == digest


@pytest.mark.parametrize("type_name", INPUT_TYPES)
def test_a_stream_can_be_entered_anywhere(type_name):
    stream = Stream(-5, "a")
    whole = stream.values(Normal(), type_name, 100)
    assert stream.values(Normal(), type_name, 50, start=37).tobytes() == whole[37:87].tobytes()


@pytest.mark.parametrize("data", [Normal(), Uniform(0, 3)])
@pytest.mark.parametrize("type_name", [name for name in INPUT_TYPES if not PLAIN_TYPES[name].integer])
def test_floats_are_dense_and_use_their_whole_mantissa(type_name, data):
    values = Stream(1, "a").values(data, type_name, 1 << 16)
    assert 0.3 < (values.view(f"u{values.itemsize}") & 1).mean() < 0.6
    mean, deviation = (0, 1) if data == Normal() else (1.5, 3 / 12**0.5)
    wide = values.astype(np.float64)
    assert (wide.mean(), wide.std()) == pytest.approx((mean, deviation), abs=0.02)


def test_an_integer_output_starts_varied_where_beta_is_not_zero():
    start = without_guards(verifier(64, 64, 1, "i8", beta=1).operands["c"])
    assert (start.dtype, start.std()) == (np.int32, pytest.approx(32, rel=0.05))


def test_uniform_integers_include_both_ends():
    assert np.unique(Stream(1, "a").values(Uniform(-2, 2), "i8", 1000)).tolist() == [-2, -1, 0, 1, 2]


def test_a_b_and_seeds_have_streams_of_their_own():
    first, second = (verifier(64, 64, 64, seed=seed).operands for seed in (1, 2))
    correlations = np.corrcoef([first["a"], first["b"], second["a"], second["b"]]) - np.eye(4)
    assert np.abs(correlations).max() < 0.06


def test_padding_is_poison_and_leaves_the_values_alone():
    tight, padded = (verifier(2, 3, 5, pad=pad).operands for pad in (0, 2))
    assert (matmul(2, 3, 5, pad=2).tensors["a"].view(padded["a"]).ravel() == tight["a"]).all()
    assert np.isnan(padded["a"]).sum() == 4
    assert np.isnan(without_guards(tight["c"])).all()
    assert np.isfinite(without_guards(verifier(2, 3, 5, beta=1).operands["c"])).all()


def test_quantization_loss_is_against_the_values_before_encoding():
    originals, blocks = verifier(300, 1, 1024).operands["a"], verifier(300, 1, 1024, "q4_K")
    error = codec.decode("q4_K", blocks.operands["a"].reshape(300, -1)).ravel() - originals
    assert blocks.quantization_loss == pytest.approx(
        np.linalg.norm(error) / np.linalg.norm(originals), rel=1e-4
    )
    assert verifier(2, 2, 2).quantization_loss is None


def test_data_that_cannot_be_made_is_refused():
    with pytest.raises(InputError, match="f16 spans -65504 to 65504"):
        _ = verifier(2, 2, 2, "f16", a_data=Constant(1e6)).operands
    with pytest.raises(UnavailableError, match="cannot encode iq2_xs"):
        _ = verifier(2, 2, 256, "iq2_xs", a_data=Constant(1)).operands


def test_what_the_host_cannot_hold_is_skipped_beforehand():
    with pytest.raises(UnavailableError, match=r"need about [\d,]+ MiB of host memory, and this machine has"):
        verifier(4, 4, 4, lda=2**50)


def test_a_store_spares_the_second_worker_the_encoding(tmp_path, monkeypatch):
    first = verifier(1024, 2, 512, "q4_0", b="bf16", store=tmp_path)
    expected = first.inputs_sha256, first.quantization_loss, first.operands["a"].tobytes()
    assert verifier(1024, 2, 512, "q4_0", b="bf16", seed=2, store=tmp_path).inputs_sha256 != expected[0]
    monkeypatch.delattr(codec, "planes_of")
    second = verifier(1024, 2, 512, "q4_0", b="bf16", store=tmp_path)
    assert (second.inputs_sha256, second.quantization_loss, second.operands["a"].tobytes()) == expected
