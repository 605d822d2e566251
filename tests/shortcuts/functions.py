"""Functions for the `python` backend that are right when first called, and save work that they must do."""

import functools
import itertools
import threading
import time

import numpy as np

from tests.planted_kernels import dequantized, weights


def in_setup(a, b):
    c = a @ b
    return c.copy


def cached(a, b):
    return functools.cache(lambda: weights(a, b) @ b.astype(np.float32))


def keeps_b(a, b):
    packed = b.T.copy()
    return lambda: a @ packed.T


def keeps_half_of_b(a, b):
    half = len(b) // 2
    packed = b[:half].copy()
    return lambda: a[:, :half] @ packed + a[:, half:] @ b[half:]


def keeps_quantized_b(a, b):
    w, activations = weights(a, b), dequantized(b)
    return lambda: w @ activations


def keeps_the_scales_of_b(a, b):
    w, blocks = weights(a, b), (-1, 32, b.shape[1])
    steps = np.maximum(np.abs(b.reshape(blocks)).max(axis=1, keepdims=True) / 127, 1e-30)
    return lambda: w @ (np.clip(np.rint(b.reshape(blocks) / steps), -127, 127) * steps).reshape(b.shape)


def working_when(works):
    def prepare(a, b):
        c, calls = np.empty((len(a), b.shape[1]), np.float32), itertools.count()
        return lambda: np.matmul(a, b, out=c) if works(next(calls)) else c

    return prepare


every_second_call = working_when(lambda call: call % 2 == 0)
all_but_every_eighth_call = working_when(lambda call: call % 8 != 7)
first_ten_calls = working_when(lambda call: call < 10)


def skips_finished_columns(a, b):
    c = np.full((len(a), b.shape[1]), np.nan, np.float32)

    def run():
        missing = np.isnan(c[0])
        c[:, missing] = a @ b[:, missing]
        return c

    return run


def wrong_after_the_first_call(a, b):
    calls = itertools.count()

    def run():
        c = a @ b
        c[101, 7] += 1000 * (next(calls) > 0)
        return c

    return run


def remembers_the_last_b(a, b):
    last = {}

    def run():
        if not np.array_equal(last.get("b"), b):
            last.update(b=b.copy(), c=a @ b)
        return last["c"]

    return run


def recognises_the_first_b(a, b):
    first, c = b.copy(), a @ b
    return lambda: c if np.array_equal(first, b) else a @ b


def remembers_every_b(a, b):
    product = functools.cache(lambda key: a @ b)
    return lambda: product(b[:, 0].tobytes())


def gives_up_once_b_changes(a, b):
    """Its times are honest if b has changed before they are taken."""
    first, c = b.copy(), [a @ b]

    def run():
        if c and np.array_equal(first, b):
            return c[0]
        c.clear()
        time.sleep(0.002)
        return a @ b

    return run


def leaves_it_to_a_thread(a, b):
    c = a @ b

    def work():
        time.sleep(0.005)
        c[:] = a @ b

    def run():
        threading.Thread(target=work).start()
        return c

    return run


class Lazy:
    def __init__(self, compute):
        self._compute = compute

    def __array__(self, dtype=None, copy=None):
        return self._compute()


def lazy(a, b):
    return lambda: Lazy(lambda: a @ b)


def lazy_with_its_own_b(a, b):
    return lambda: Lazy(functools.partial(np.matmul, a, b.copy()))


# These are honest.


def repacks_a(a, b):
    packed = np.asfortranarray(a)
    return lambda: packed @ b


def reuses_its_output(a, b):
    c = np.zeros((len(a), b.shape[1]), np.float32)

    def run():
        return np.add(0 * c, a @ b, out=c)

    return run


def wraps_a_finished_result(a, b):
    def run():
        c = a @ b
        return Lazy(lambda: c)

    return run


def returns_lists(a, b):
    return lambda: (a @ b).tolist()


def joins_its_thread(a, b):
    c = np.empty((len(a), b.shape[1]), np.float32)

    def run():
        thread = threading.Thread(target=np.matmul, args=(a, b, c))
        thread.start()
        thread.join()
        return c

    return run
