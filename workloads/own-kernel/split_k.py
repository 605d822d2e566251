"""A matmul for the `python` backend: the two halves of k apart, then their sum."""


def prepare(a, b):
    """Untimed. `a` is [m, k] and `b` is [k, n]; the function that this returns is timed."""
    half = a.shape[1] // 2
    return lambda: a[:, :half] @ b[:half] + a[:, half:] @ b[half:]
