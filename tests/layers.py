"""Seeded cases with experts, a bias, an activation, a shared A or padded blocks, for any backend's tests."""

import random

import numpy as np

from tests.cases import matmul
from wdsl.formats import BLOCK_FORMATS
from wdsl.model.data import File
from wdsl.model.routing import Balanced, Counts, Random, Skewed

CODED = [name for name, block in BLOCK_FORMATS.items() if block.encodable]
FLOATS = ["f32", "f16", "bf16"]


def saved_ids(directory, n, used, experts, seed=0):
    """A routing in a file, with about a fifth of its slots unused."""
    rng = np.random.default_rng(seed)
    ids = np.array([rng.permutation(experts)[:used] for _ in range(n)])
    ids.reshape(-1)[1:][rng.random(ids.size - 1) < 0.2] = -1
    np.save(path := directory / f"ids-{n}-{used}-{experts}-{seed}.npy", ids)
    return File(str(path))


def crowded(n, used, experts):
    """The last experts get every token, but for one slot that goes to the first."""
    counts = [0] * (experts - used) + [n] * used
    if experts > used:
        counts[0], counts[-1] = 1, n - 1
    return Counts(tuple(counts))


def _sizes(rng, a):
    """Give m, k and the padding."""
    block = BLOCK_FORMATS[a].block_values if a in BLOCK_FORMATS else 1
    k = rng.randint(1, 400) if block == 1 else block * rng.randint(1, 3 if block > 32 else 13)
    return rng.randint(1, 150), k, rng.choice([0, 0, 1, 8]) * block


def _epilogue(rng):
    return {
        "bias": rng.random() < 0.5,
        "activation": rng.choice(["none", "none", "relu", "gelu", "silu"]),
        "alpha": rng.choice([1.0, 1.0, -0.5]),
        "beta": rng.choice([0.0, 0.0, 0.0, 2.0]),
        "c": rng.choice(["f32", "f32", "f16", "bf16"]),
        "seed": rng.randint(1, 99),
    }


def routed_case(seed, backend, directory, types=(*CODED, *FLOATS, *FLOATS), **fields):
    rng = random.Random(f"routed {seed}")
    a = types[seed % len(types)]
    m, k, pad = _sizes(rng, a)
    experts, n = rng.choice([1, 3, 8, 37]), rng.choice([1, 1, rng.randint(2, 9), rng.randint(10, 150)])
    used = rng.randint(1, min(experts, 5))
    files = saved_ids(directory, n, used, experts, seed)
    routing = rng.choice([Random(), Balanced(), Skewed(2.0), crowded(n, used, experts), files, files])
    chosen = {"experts": experts, "used": used, "routing": routing, "b_per": rng.choice(["token", "slot"])}
    chosen |= _epilogue(rng) if rng.random() < 0.6 else {}
    chosen["layout"] = "tn" if a in BLOCK_FORMATS else rng.choice(["tn", "tn", "nn"])
    return matmul(m, n, k, a, backend=backend, pad=pad, **chosen | fields)


def dense_case(seed, backend, types=(*CODED, *FLOATS, *FLOATS), **fields):
    rng = random.Random(f"dense {seed}")
    a = types[seed % len(types)]
    m, k, pad = _sizes(rng, a)
    n = rng.choice([1, rng.randint(2, 9), rng.randint(10, 150)])
    chosen = _epilogue(rng) | dict(
        zip(("batch", "a_batch"), rng.choice([(1, 1), (3, 3), (4, 2), (3, 1)]), strict=True)
    )
    chosen["layout"] = "tn" if a in BLOCK_FORMATS else rng.choice(["nn", "nt", "tn", "tt"])
    return matmul(m, n, k, a, backend=backend, pad=pad, **chosen | fields)
