"""Decodes `int4_g128z` for the `python` backend, by the layout in the manual's page on formats."""

import numpy as np

GROUP = 128


def prepare(a, b, scales, zeros):
    """`a` is [m, k / 2] bytes. `scales` and `zeros` are [m, k / 128]."""

    def product():
        codes = np.stack([a & 15, a >> 4], axis=2).reshape(len(a), -1, GROUP)
        weights = (codes - zeros[:, :, None].astype("f4")) * scales[:, :, None]
        return weights.reshape(len(a), -1) @ b

    return product
