"""Keeps numpy's BLAS to the calling thread while a reference is computed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import threadpoolctl


@contextmanager
def quiet_blas() -> Iterator[None]:
    """BLAS's own threads spin after a product, into the next timing. Never run a backend inside this."""
    with _libraries().limit(limits=1):
        yield


@cache
def _libraries() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")
