"""Finds numpy's BLAS, and keeps it to the calling thread while a reference is computed."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import threadpoolctl


def quiet_blas() -> AbstractContextManager[object]:
    """Use one thread, as BLAS's others would spin into the next timing. Never run a backend inside this."""
    limit: AbstractContextManager[object] = loaded_blas().limit(limits=1)
    return limit


@cache
def loaded_blas() -> Any:
    """Find the loaded BLAS libraries once, since that takes milliseconds."""
    return threadpoolctl.ThreadpoolController().select(user_api="blas")
