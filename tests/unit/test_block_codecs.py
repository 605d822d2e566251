import gguf
import numpy as np
import pytest

from wdsl.formats import BLOCK_FORMATS, codec
from wdsl.formats.ggml import decode_only
from wdsl.verify.streams import Stream

CODED = [name for name, block in BLOCK_FORMATS.items() if block.encodable]
FOREIGN = [name for name in BLOCK_FORMATS if name not in CODED]


def noise(name):
    return Stream(1, name).words(64 * 4 * BLOCK_FORMATS[name].block_bytes, 1).reshape(64, -1)


def test_the_table_lists_what_gguf_decodes():
    decoded = {kind.name.lower(): kind for kind in gguf.quants._type_traits if kind.name != "BF16"}
    for name, block in BLOCK_FORMATS.items():
        if name in ("q1_0", "q2_0"):  # gguf does not decode these. ggml's own products check ours.
            continue
        kind = decoded[name.lower()]
        assert (kind.value, *gguf.GGML_QUANT_SIZES[kind]) == (
            block.ggml_id,
            block.block_values,
            block.block_bytes,
        )


@pytest.mark.parametrize("name", CODED)
def test_random_blocks_decode_to_the_same_bits_as_in_gguf(name):
    with np.errstate(all="ignore"):
        ours = codec.decode(name, noise(name))
        theirs = gguf.dequantize(noise(name), gguf.GGMLQuantizationType(BLOCK_FORMATS[name].ggml_id))
    numbers = ~np.isnan(theirs)
    assert (np.isnan(ours) != numbers).all()
    assert (ours.view(np.uint32) == theirs.view(np.uint32))[numbers].all()


@pytest.mark.parametrize("name", CODED)
def test_planes_hold_every_bit_within_the_coding(name):
    coding = codec.coding_of(name)
    data = noise(name) & np.uint8(0xFB)  # no f16 is a NaN, whose bits may not survive a conversion
    assert (codec.pack(name, codec.unpack(name, data)) == data).all()
    planes = codec.unpack(name, noise(name))
    assert (planes.codes.min(), planes.codes.max()) == (0, 2**coding.bits - 1)
    assert coding.scales == (None if planes.scales is None else (planes.scales.min(), planes.scales.max()))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", CODED)
def test_awkward_values_encode(name):
    rows = np.repeat(np.float32([[0], [1], [-3], [1e-30], [1e-42], [0], [1e12]]), 256, axis=1)
    rows[5, 17] = 100
    decoded = codec.decode(name, codec.encode(name, rows))
    assert np.isfinite(decoded).all()
    np.testing.assert_allclose(decoded[:6], rows[:6], rtol=0.06, atol=1 if name.startswith("iq") else 1e-20)


@pytest.mark.parametrize("name", FOREIGN)
def test_seeded_blocks_are_dense_and_near_one(name):
    values = codec.decode(name, decode_only.blocks_from_noise(name, noise(name)))
    assert 0.1 < values.std() < 2
    assert abs(values.mean()) < 0.1 * values.std()
    whole = codec.decode(name, decode_only.blocks_from_noise(name, noise(name), whole=True))
    assert (whole == np.rint(whole)).all()
    assert np.count_nonzero(whole) > 0.6 * whole.size
