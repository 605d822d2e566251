"""Runs the functions of `planted_kernels.py` through the `python` backend and both passes."""

from pathlib import Path

from tests.cases import matmul
from tests.harness import checks, job_for
from wdsl.model import Backend


def passes_of(function, shape, a="f32", data=None, file="planted_kernels.py", **fields):
    """The exact and the bounded pass."""
    backend = Backend("python", call=f"{file}:{function}")
    both = {"a_data": data, "b_data": data} if data else {}
    case = matmul(*shape, a, backend=backend, **both | fields)
    return checks(job_for(case, directory=Path(__file__).parent), calls=1)[1:]
