"""What our kernels are given for the formats that wdsl does not encode."""

import numpy as np
import pytest

from wdsl.formats import BLOCK_FORMATS, codec
from wdsl.formats.ggml import decode_only, readers

SEEDED = [name for name, block in BLOCK_FORMATS.items() if not block.encodable]


def levels_of(name, planes):
    coding = BLOCK_FORMATS[name].coding
    if not (book := coding.codebook):
        return (
            np.array(coding.table)[planes.codes] if coding.table else planes.codes.astype(int) - coding.zero
        )
    levels = readers.grid(name)[planes.codes].reshape(len(planes.codes), -1).astype(float)
    if book.sign_bits:
        levels *= 1 - 2.0 * np.unpackbits(planes.signs, axis=1, bitorder="little")
    else:
        levels += 1 - 2.0 * np.repeat(planes.signs, book.nudged_values, axis=1)
    return levels / 2**book.level_shift


@pytest.mark.parametrize("name", SEEDED)
def test_the_numbers_give_the_decoded_values(name):
    block, k = BLOCK_FORMATS[name], 512
    noise = np.random.default_rng(1).integers(0, 256, (40, block.row_bytes(k)), np.uint8)
    data = noise if name == "nvfp4" else decode_only.blocks_from_noise(name, noise)
    planes = readers.unpack(name, data)
    values = levels_of(name, planes) * np.repeat(planes.d, block.scaled_values(k), axis=1)
    if block.coding.scales:
        in_place = (planes.scales.astype(np.uint16) << 7).view(np.float16)
        scales = in_place if block.coding.e4m3_scales else planes.scales
        values = values * np.repeat(scales, block.coding.sub_block, axis=1)
    assert np.array_equal(values, codec.decode(name, data))
