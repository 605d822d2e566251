"""Deals a routed product's tokens to its experts. The same seed gives the same ids on every machine."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from wdsl.base.arrays import Array, random_words, slices
from wdsl.base.errors import InputError
from wdsl.formats.files import expert_ids
from wdsl.model import Matmul
from wdsl.model.data import File
from wdsl.model.routing import UNUSED, Balanced, Counts, Skewed

_ROOTS = 20
_NORMAL_TERMS = 12
"""The sum of so many uniform values is nearly normal, and has a standard deviation of 1."""


def ids_of(case: Matmul, locate: Callable[[str], Path]) -> Array:
    """Give each slot's expert, as [n, used] of i32."""
    assert case.experts and case.used
    routing, shape = case.routing, (case.n, case.used)
    if isinstance(routing, File):
        ids = expert_ids.read(locate(routing.path), routing.tensor, case.experts)
        if ids.shape != shape:
            raise InputError(f"{routing.path} holds {list(ids.shape)} ids, and [n, used] is {list(shape)}")
        return ids
    if isinstance(routing, Balanced):
        return in_turn(case)
    if isinstance(routing, Counts):
        # No expert has more slots than there are tokens, so none comes twice in a row of this table.
        table = np.repeat(np.arange(case.experts, dtype=np.int32), routing.slots).reshape(case.used, case.n).T
        return shuffled(table, case.seed, "routing")
    return _drawn(case, case.experts, routing.sigma if isinstance(routing, Skewed) else 0.0)


def loads_of(ids: Array, experts: int) -> tuple[int, ...]:
    return tuple(np.bincount(ids[ids != UNUSED], minlength=experts).tolist())


def in_turn(case: Matmul, first: int = 0) -> Array:
    """Deal the slots to the experts one after another, from this one on."""
    assert case.experts
    return ((first + np.arange(case.c_columns)) % case.experts).astype(np.int32).reshape(case.n, -1)


def shuffled(ids: Array, seed: int, name: str, among: Array | None = None) -> Array:
    """Give a routing that is just as much work: the tokens, and each token's slots, are in a new order.

    The experts in `among`, which must hold all that have a slot, trade their loads too.
    """
    slots = _order(seed, f"{name} slots", ids.shape)
    moved: Array = np.take_along_axis(ids, slots, axis=1)[_order(seed, f"{name} tokens", ids.shape[:1])]
    if among is None:
        return moved
    labels = np.full(among.max() + 2, UNUSED, np.int32)  # The last stands for an unused slot.
    labels[among] = among[_order(seed, f"{name} experts", among.shape)]
    return labels.take(moved)


def _order(seed: int, name: str, shape: tuple[int, ...]) -> Array:
    """Give random permutations along the last axis."""
    return random_words(seed, name, int(np.prod(shape)), 8).reshape(shape).argsort(kind="stable")


def _drawn(case: Matmul, experts: int, sigma: float) -> Array:
    """Each expert has a normal bias, and a token takes those whose bias and Gumbel noise add up highest."""
    terms = random_words(case.seed, "popularity", experts * _NORMAL_TERMS, 2).reshape(experts, -1)
    bias = sigma * (terms.sum(axis=1, dtype=np.int64) / 2**16 - _NORMAL_TERMS / 2)
    ids = np.empty((case.n, case.used or 1), np.int32)
    for tokens in slices(case.n, experts):
        words = random_words(case.seed, "routing", ids[tokens].shape[0] * experts, 4, tokens.start * experts)
        noise = _gumbel().take(words >> 16) + (words & 0xFFFF) * 2.0**-40  # The low bits break ties.
        ids[tokens] = (-bias - noise.reshape(-1, experts)).argsort(kind="stable")[:, : case.used]
    return ids


@cache
def _gumbel() -> Array:
    return -_logarithm(-_logarithm((np.arange(1 << 16) + 0.5) / 2**16))


def _logarithm(values: Array) -> Array:
    """Square roots are rounded alike on every machine, as a library's logarithm is not."""
    for _ in range(_ROOTS):
        values = np.sqrt(values)
    return np.asarray((values - 1) * 2**_ROOTS)
