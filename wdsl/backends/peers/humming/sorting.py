"""Sorts a routed product's slots into the tables that Humming's indexed kernels take."""

import numpy as np

from wdsl.base.arrays import Array


def tables(ids: Array, experts: int, block: int) -> dict[str, Array]:
    """Each expert's slots fill whole blocks, padded with a slot past the last. The sizes suit any routing."""
    loads = np.bincount(ids, minlength=experts)
    blocks = -(-loads // block)
    most_blocks = ids.size // block + min(experts, ids.size)
    order = np.argsort(ids, kind="stable")
    shifts = (np.cumsum(blocks) - blocks) * block - (np.cumsum(loads) - loads)
    slots, owners = np.full(most_blocks * block, ids.size, np.int32), np.zeros(most_blocks, np.int32)
    slots[np.arange(ids.size) + shifts[ids[order]]] = order
    owners[: blocks.sum()] = np.repeat(np.arange(experts), blocks)
    return {
        "sorted_ids": slots,
        "expert_ids": owners,
        "num_tokens_padded": np.array(blocks.sum() * block, np.int32),
    }
