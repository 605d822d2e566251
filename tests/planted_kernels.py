"""Functions for the `python` backend: correct products in many orders, and products with a known fault."""

import numpy as np

from wdsl.formats import codec, storage_bytes
from wdsl.formats.planes import Planes

FORMATS = ("q8_0", "q6_K", "q4_K", "q4_1", "q5_1", "q2_K")


def kernel(product):
    return lambda a, b: lambda: product(a, b)


def format_of(a, b):
    return next(name for name in FORMATS if storage_bytes(name, len(b)) == a.shape[1])


def weights(a, b):
    return codec.decode(format_of(a, b), a) if a.dtype == np.uint8 else a.astype(np.float32)


def quantized(b, block=32):
    """The codes [blocks, block, n] and f16 scales [blocks, 1, n] of ggml's activations."""
    blocks = b.reshape(-1, block, b.shape[1])
    steps = np.abs(blocks).max(axis=1, keepdims=True) / np.float32(127)
    codes = np.rint(np.divide(blocks, steps, out=np.zeros_like(blocks), where=steps > 0))
    return codes, steps.astype(np.float16).astype(np.float32)


def dequantized(b, block=32):
    codes, steps = quantized(b, block)
    return (codes * steps).reshape(b.shape)


def product(a, b):
    return weights(a, b) @ b.astype(np.float32)


def partial_sums(a, b, depth):
    a, b = weights(a, b), b.astype(np.float32)
    return [a[:, start : start + depth] @ b[start : start + depth] for start in range(0, len(b), depth)]


def to_tf32(values):
    return (values.view(np.uint32) + np.uint32(0x1000) & np.uint32(0xFFFFE000)).view(np.float32)


def spoiled(change):
    def spoil(a, b):
        c = product(a, b)
        change(c)
        return c

    return kernel(spoil)


plain = kernel(product)
i8_activations = kernel(lambda a, b: weights(a, b) @ dequantized(b))
tf32 = kernel(lambda a, b: to_tf32(a) @ to_tf32(b))
integers = kernel(lambda a, b: a.astype(np.int64) @ b.astype(np.int64))


@kernel
def sequential(a, b):
    return np.cumsum(weights(a, b)[:, :, None] * b.astype(np.float32), axis=1)[:, -1]


@kernel
def truncating_groups(a, b):
    total = np.float32(0)
    for part in partial_sums(a, b, 16):
        wide = part.astype(np.float64) + total
        total = (wide.view(np.uint64) >> np.uint64(29) << np.uint64(29)).view(np.float64).astype(np.float32)
    return total


@kernel
def f16_multiplies(a, b):
    return weights(a, b).astype(np.float16).astype(np.float32) @ b.astype(np.float16).astype(np.float32)


@kernel
def f16_accumulator(a, b):
    total = np.float16(0)
    for part in partial_sums(a, b, 16):
        total = (total + part).astype(np.float16)
    return total


@kernel
def offsets_apart(a, b):
    """As ggml does for q4_1 and q5_1: raw codes by quantized b, and the min by b's sum, kept in f16."""
    name = format_of(a, b)
    planes = codec.unpack(name, a)
    raw = codec.values_of(name, Planes(planes.codes, planes.d))
    sums = b.reshape(-1, 32, b.shape[1]).sum(axis=1).astype(np.float16).astype(np.float32)
    return raw @ dequantized(b) - planes.dmin @ sums


last_k_dropped = kernel(lambda a, b: weights(a, b)[:, :-1] @ b[:-1].astype(np.float32))
last_32_dropped = kernel(lambda a, b: weights(a, b)[:, :-32] @ b[:-32].astype(np.float32))
through_f32 = kernel(lambda a, b: a.astype(np.float32) @ b.astype(np.float32))
zeros = spoiled(lambda c: c.fill(0))
one_nan = spoiled(lambda c: c.put(c.size // 3, np.nan))
last_element_zero = spoiled(lambda c: c.put(-1, 0))
last_element_off = spoiled(lambda c: c.put(-1, c[-1, -1] * 1.01))
one_row_zero = spoiled(lambda c: c[1234].fill(0))
last_column_zero = spoiled(lambda c: c[:, -1].fill(0))
ragged_rows_zero = spoiled(lambda c: c[len(c) // 32 * 32 :].fill(0))
every_16th_row_zero = spoiled(lambda c: c[15::16].fill(0))
doubled = spoiled(lambda c: np.multiply(c, 2, out=c))


@kernel
def last_k_dropped_once(a, b):
    c = product(a, b)
    c[5, 0] -= weights(a, b)[5, -1] * b[-1, 0]
    return c


@kernel
def first_batch_everywhere(a, b):
    return a[:1] @ b


@kernel
def layout_ignored(a, b):
    return a.ravel(order="K").reshape(a.shape) @ b


@kernel
def leading_dimension_ignored(a, b):
    return np.lib.stride_tricks.as_strided(a, strides=(a.shape[1] * a.itemsize, a.itemsize)) @ b


def saturated_pairs(a, b):
    """[m, k / 2, n], as x86 adds neighbouring products without VNNI."""
    products = a[:, :, None].astype(np.int32) * b.astype(np.int32)
    return np.clip(products[:, ::2] + products[:, 1::2], -32768, 32767)


saturating_integers = kernel(lambda a, b: saturated_pairs(a, b).sum(axis=1))


@kernel
def saturating_q8_0(a, b):
    planes, (codes, steps) = codec.unpack("q8_0", a), quantized(b)
    sums = (
        saturated_pairs(planes.codes, codes.reshape(b.shape)).reshape(len(a), -1, 16, b.shape[1]).sum(axis=2)
    )
    return ((sums - 128 * codes.sum(axis=1)) * planes.d[:, :, None] * steps[:, 0]).sum(axis=1)


@kernel
def lowest_code_misread(a, b):
    planes = codec.unpack("q8_0", a)
    planes.codes[planes.codes == 0] = 1
    return codec.values_of("q8_0", planes) @ dequantized(b)


@kernel
def top_bit_of_min_lost(a, b):
    planes = codec.unpack("q4_K", a)
    planes.mins[:] &= 31
    return codec.values_of("q4_K", planes) @ dequantized(b)


@kernel
def nibbles_swapped(a, b):
    planes = codec.unpack("q4_1", a)
    planes.codes[:] = np.roll(planes.codes.reshape(len(a), -1, 32), 16, axis=2).reshape(len(a), -1)
    return codec.values_of("q4_1", planes) @ b


@kernel
def next_blocks_scale(a, b):
    planes = codec.unpack("q8_0", a)
    return codec.values_of("q8_0", Planes(planes.codes, np.roll(planes.d, -1, axis=1))) @ b


@kernel
def unsigned_bytes(a, b):
    planes = codec.unpack("q8_0", a)
    return ((planes.codes ^ 128) * np.repeat(planes.d, 32, axis=1)) @ b


@kernel
def one_tile_truncates(a, b):
    c = a @ b
    c[200:208, 300:308] = np.trunc(a[200:208]) @ np.trunc(b[:, 300:308])
    return c


@kernel
def one_element_off_in_the_middle(a, b):
    """By 1 among integers, and otherwise by half of a typical element."""
    c = a.astype(np.float64) @ b if a.dtype == np.int8 else product(a, b)
    c[len(c) // 2 + 1, c.shape[1] // 2 + 1] += 1 if a.dtype == np.int8 else c.std() / 2
    return c


unsigned_integers = kernel(lambda a, b: a.view(np.uint8).astype(np.int64) @ b.astype(np.int64))
rounded_to_tens = kernel(lambda a, b: np.round(a @ b, -1) + 0.5)
middle_k_dropped = kernel(lambda a, b: np.delete(a, 100, axis=1) @ np.delete(b, 100, axis=0))
