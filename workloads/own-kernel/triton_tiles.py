"""A Triton matmul for the `python` backend. `wdsl tune` searches the values that `prepare` lists."""

from typing import Literal

import torch
import triton
import triton.language as tl


@triton.jit
def product(a, b, c, m, n, k, a_row, a_step, b_step, b_column,
            tile_m: tl.constexpr, tile_n: tl.constexpr, tile_k: tl.constexpr):  # fmt: skip
    rows = tl.program_id(0) * tile_m + tl.arange(0, tile_m)[:, None]
    columns = tl.program_id(1) * tile_n + tl.arange(0, tile_n)[None, :]
    sums = tl.zeros((tile_m, tile_n), tl.float32)
    for start in range(0, k, tile_k):
        steps = start + tl.arange(0, tile_k)
        across, down = steps[None, :], steps[:, None]
        left = tl.load(a + rows * a_row + across * a_step, (rows < m) & (across < k), 0.0)
        right = tl.load(b + down * b_step + columns * b_column, (down < k) & (columns < n), 0.0)
        sums = tl.dot(left, right, sums)
    tl.store(c + rows * n + columns, sums, (rows < m) & (columns < n))


def prepare(
    a,
    b,
    tile_m: Literal[64, 128] = 128,
    tile_n: Literal[64, 128, 256] = 128,
    tile_k: Literal[32, 64] = 64,
    warps: Literal[4, 8] = 8,
):
    """Untimed. `a` is [m, k] and `b` is [k, n], on the GPU; the function that this returns is timed."""
    (m, k), n = a.shape, b.shape[1]
    c = torch.empty(m, n, dtype=a.dtype, device=a.device)
    launch = product[triton.cdiv(m, tile_m), triton.cdiv(n, tile_n)]

    def call():
        launch(a, b, c, m, n, k, *a.stride(), *b.stride(), tile_m, tile_n, tile_k, num_warps=warps)
        return c

    return call
