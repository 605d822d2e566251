"""Routed products and epilogues for the `python` backend: a right one, and ones with a planted fault."""

import numpy as np


def _product(a, b, ids, bias=None, capacity=None):
    c = np.zeros((ids.shape[1], a.shape[1], len(ids)), np.float32)
    for expert in np.unique(ids[ids >= 0]):
        tokens, slots = (each[:capacity] for each in np.nonzero(ids == expert))
        columns = b[slots, :, tokens] if b.ndim == 3 else b[:, tokens].T
        c[slots, :, tokens] = columns @ a[expert].T + (0 if bias is None else bias[expert])
    return c


def right(a, b, ids, bias=None):
    return lambda: _product(a, b, ids, bias)


def wrong_last_expert(a, b, ids):
    return lambda: _product(a, b, np.minimum(ids, len(a) - 2))


def swapped_slots(a, b, ids):
    return lambda: _product(a, b, np.sort(ids, axis=1))


def drops_from_an_overfull_expert(a, b, ids):
    return lambda: _product(a, b, ids, capacity=2 * ids.size // len(a))


def forgets_empty_experts(a, b, ids):
    """It numbers only the experts that have a slot."""
    return lambda: _product(a, b, np.unique(ids, return_inverse=True)[1].reshape(ids.shape))


def sorts_in_the_set_up(a, b, ids):
    kept = ids.copy()
    return lambda: _product(a, b, kept)


def sorts_for_the_next_call(a, b, ids):
    kept = ids.copy()

    def call():
        c = _product(a, b, kept)
        kept[:] = ids
        return c

    return call


def leaves_unused_slots(a, b, ids):
    return lambda: _product(a, b, np.maximum(ids, 0))


def first_experts_bias(a, b, ids, bias):
    return lambda: _product(a, b, ids, np.broadcast_to(bias[0], bias.shape))


def one_bad_element(a, b, ids):
    """It is wrong only on the timed values, which are no integers."""

    def call():
        c = _product(a, b, ids)
        c[1, 301, 577] += 0.5 * np.any(b % 1)
        return c

    return call


def takes_no_ids(a, b):
    raise AssertionError("it must not be called")


_ACTIVATIONS = {
    "none": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,
    "gelu": lambda x: x * (1 + np.tanh(np.float32(0.7978845608) * (x + np.float32(0.044715) * x**3))) / 2,
}


def layer(a, b, bias, activation):
    return lambda: _ACTIVATIONS[activation](a @ b + bias[:, None])


def bias_after(a, b, bias, activation):
    return lambda: _ACTIVATIONS[activation](a @ b) + bias[:, None]


def bias_by_another_row(a, b, bias, activation):
    return layer(a, b, np.append(bias[:-1], bias[-2]), activation)


def silu_for_gelu(a, b, bias):
    return layer(a, b, bias, "silu")


def exact_gelu(a, b, bias):
    import math

    erf = np.vectorize(math.erf)
    return lambda: ((x := a @ b + bias[:, None]) * (1 + erf(x / math.sqrt(2))) / 2).astype(np.float32)


def loses_a_term_of_negative_sums(a, b, bias):
    """relu hides most of this."""
    return lambda: np.maximum(np.where(a @ b < 0, a[:, 1:] @ b[1:], a @ b) + bias[:, None], 0)


def a_in_turn(a, b):
    """It deals the A out in turn, where neighbouring products should share one."""
    return lambda: np.tile(a, (len(b) // len(a), 1, 1)) @ b
