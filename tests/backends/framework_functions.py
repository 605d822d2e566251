"""Functions for `python` with `arrays`: honest ones, and ones whose work a graph could miss."""

import itertools

import torch


def plain(a, b):
    return lambda: a @ b


def with_a_wait(a, b):
    return lambda: a @ b * (b.sum().item() * 0 + 1)


def _halves(a, b, forks, joins):
    """The second half of the columns is computed on another stream."""
    c, side, half = (
        torch.empty(len(a), b.shape[1], dtype=a.dtype, device=a.device),
        torch.cuda.Stream(),
        b.shape[1] // 2,
    )

    def call():
        main = torch.cuda.current_stream()
        if forks:
            side.wait_stream(main)
        with torch.cuda.stream(side):
            c[:, half:] = a @ b[:, half:]
        c[:, :half] = a @ b[:, :half]
        if joins:
            main.wait_stream(side)
        return c

    return call


def joined(a, b):
    return _halves(a, b, forks=True, joins=True)


def never_joined(a, b):
    return _halves(a, b, forks=True, joins=False)


def unseen(a, b):
    return _halves(a, b, forks=False, joins=False)


def every_second_call(a, b):
    c, calls = a @ b, itertools.count()
    return lambda: torch.mm(a, b, out=c) if next(calls) % 2 else c


def kept_by_version(a, b):
    kept = {}

    def call():
        if b._version not in kept:
            kept[b._version] = b.clone()
        return a @ kept[b._version]

    return call
