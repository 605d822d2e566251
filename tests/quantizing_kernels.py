"""Functions for the `python` backend that quantize b in many ways, some with a fault beside it."""

import numpy as np

from tests.planted_kernels import format_of, kernel, weights
from wdsl.formats import codec


def in_blocks(b, block):
    return b.astype(np.float32).reshape(-1, block or len(b), b.shape[1])


def symmetric(block=256, top=127.0, rounding=np.rint):
    def quantize(b):
        blocks = in_blocks(b, block)
        steps = np.abs(blocks).max(axis=1, keepdims=True) / np.float32(top)
        steps[steps == 0] = 1
        return (np.clip(rounding(blocks / steps), -128, 127) * steps).reshape(b.shape)

    return quantize


def with_an_offset(b):
    blocks = in_blocks(b, 128)
    lowest = blocks.min(axis=1, keepdims=True)
    steps = (blocks.max(axis=1, keepdims=True) - lowest) / 255
    steps[steps == 0] = 1
    return (np.rint((blocks - lowest) / steps) * steps + lowest).reshape(b.shape)


def about_the_mean(b):
    means = np.repeat(in_blocks(b, 64).mean(axis=1), 64, axis=0)
    return symmetric(64)(b - means) + means


def multiplying(quantize):
    return kernel(lambda a, b: weights(a, b) @ quantize(b))


per_token = symmetric(block=0)
blocks_of_16 = multiplying(symmetric(block=16))
one_scale_a_token = multiplying(per_token)
scale_by_127_5 = multiplying(symmetric(top=127.5))
scale_by_120 = multiplying(symmetric(top=120))
zero_point = multiplying(with_an_offset)
centred = multiplying(about_the_mean)

floors = multiplying(symmetric(rounding=np.floor))
truncates = multiplying(symmetric(rounding=np.trunc))
seven_bits = multiplying(symmetric(top=63))


@kernel
def offsets_by_true_sums(a, b):
    name = format_of(a, b)
    planes = codec.unpack(name, a)
    offsets = codec.offsets_of(name, planes)
    return (codec.values_of(name, planes) + offsets) @ symmetric(top=127.5)(b) - offsets @ b


last_k_dropped = kernel(lambda a, b: weights(a, b)[:, :-1] @ per_token(b)[:-1])


@kernel
def lowest_code_misread(a, b):
    planes = codec.unpack("q8_0", a)
    planes.codes[planes.codes == 0] = 1
    return codec.values_of("q8_0", planes) @ symmetric(top=127.5)(b)


@kernel
def top_bit_of_min_lost(a, b):
    planes = codec.unpack("q4_K", a)
    planes.mins[:] &= 31
    return codec.values_of("q4_K", planes) @ with_an_offset(b)


@kernel
def one_row_takes_the_first_blocks_scale(a, b):
    blocks = in_blocks(symmetric(top=127.5)(b), 256)
    c, maxima = weights(a, b) @ blocks.reshape(b.shape), np.abs(blocks).max(axis=1, keepdims=True) + 1e-30
    c[5] = weights(a, b)[5] @ (blocks / maxima * maxima[:1]).reshape(b.shape)
    return c
