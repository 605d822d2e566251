"""Decoders of the formats with their scales apart, written from the manual: right ones, and known faults."""

import ml_dtypes
import numpy as np


def _int4(a, scales, zeros):
    codes = np.stack([a & 15, a >> 4], axis=-1).reshape(*scales.shape, -1)
    return ((codes - np.float32(zeros)[..., None]) * scales[..., None]).reshape(*a.shape[:-1], -1)


def _fp8(a):
    return a.view(ml_dtypes.float8_e4m3fn).astype(np.float32)


def _blocks(a, scales, rows, columns):
    return _fp8(a) * scales[..., rows[:, None], columns]


def int4(a, b, scales, zeros=8):
    return lambda: _int4(a, scales, zeros) @ b


def int8_row(a, b, scales):
    return lambda: (a.view(np.int8) * scales) @ b


def fp8_row(a, b, scales):
    return lambda: (_fp8(a) * scales) @ b


def fp8_block(a, b, scales):
    return lambda: _blocks(a, scales, *(np.arange(size) // 128 for size in a.shape[-2:])) @ b


def zero_point_of_0_becomes_16(a, b, scales, zeros):
    return int4(a, b, scales, ((zeros - 1) & 15) + 1)


def high_half_first(a, b, scales):
    return int4(a << 4 | a >> 4, b, scales)


def no_last_partial_rows(a, b, scales):
    rows, columns = (np.arange(size) // 128 for size in a.shape)
    return lambda: _blocks(a, scales, np.minimum(rows, len(a) // 128 - 1), columns) @ b


def no_last_partial_columns(a, b, scales):
    rows, columns = (np.arange(size) // 128 for size in a.shape)
    return lambda: _blocks(a, scales, rows, np.minimum(columns, a.shape[1] // 128 - 1)) @ b


def only_whole_tiles_of_k(a, b, scales):
    whole = a.shape[1] // 32 * 32
    return lambda: (a[:, :whole].view(np.int8) * scales) @ b[:whole]


def first_rows_scale(a, b, scales):
    return fp8_row(a, b, scales[:1])


def _through_e4m3(b, largest, block, rounded=lambda levels: levels.astype(ml_dtypes.float8_e4m3fn)):
    blocks = b.astype(np.float32).reshape(-1, block or len(b), b.shape[1])
    scales = np.maximum(np.abs(blocks).max(axis=1, keepdims=True), 1e-30) / np.float32(largest)
    return (rounded(blocks / scales).astype(np.float32) * scales).reshape(b.shape)


def b_in_e4m3(a, b, scales, largest=448, block=0):
    return lambda: (_fp8(a) * scales) @ _through_e4m3(b, largest, block)


def b_in_e5m2(a, b, scales):
    return lambda: (_fp8(a) * scales) @ _through_e4m3(b, 448, 0, lambda x: x.astype(ml_dtypes.float8_e5m2))


def b_cut_to_e4m3(a, b, scales):
    return lambda: (
        (_fp8(a) * scales) @ _through_e4m3(b, 448, 0, lambda x: (x.view("i4") & -1 << 20).view("f4"))
    )


def b_in_e4m3_by_blocks(a, b, scales):
    return b_in_e4m3(a, b, scales, block=128)


def b_in_e4m3_up_to_240(a, b, scales):
    return b_in_e4m3(a, b, scales, largest=240)


def b_in_e4m3_without_its_last_k(a, b, scales):
    return b_in_e4m3(a[:, :-1], b[:-1], scales, largest=240)
