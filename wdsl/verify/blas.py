"""Keeps numpy's BLAS to the calling thread while a reference is computed."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import threadpoolctl


def quiet_blas() -> AbstractContextManager[object]:
    """Use one thread, as BLAS's others would spin into the next timing. Never run a backend inside this."""
    limit: AbstractContextManager[object] = _libraries().limit(limits=1)
    return limit


@cache
def _libraries() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")
