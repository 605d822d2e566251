"""Loads the user's function from its file, finds what it takes, and sets the threads of its libraries."""

import inspect
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import threadpoolctl

from wdsl.base.errors import InputError, UnavailableError
from wdsl.model import Matmul, Plan


def load(path: Path, name: str, cleanup: ExitStack) -> Callable[..., Any]:
    """Run the file, which may import its neighbours until `cleanup` closes."""
    sys.path.insert(0, directory := str(path.resolve().parent))
    cleanup.callback(_leave, directory)
    # Registered like an import, for the sake of dataclasses and JITs, but leaving no bytecode behind.
    module = sys.modules[f"wdsl_user_{path.stem}"] = ModuleType(f"wdsl_user_{path.stem}")
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        raise InputError(f"{path.name} has no function `{name}`")
    return function


def options(function: Callable[..., Any], case: Matmul, plan: Plan) -> dict[str, Any]:
    """Give the keyword arguments that are no tensors.

    Skip the case if the function cannot take one that is.
    """
    further, parameters = list(case.tensors)[3:], inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    for name in further:
        if name not in parameters and not takes_any:
            raise UnavailableError(f"{plan.kernel} has no parameter `{name}`, which this case needs")
    for name in plan.params:
        if name not in parameters and not takes_any:
            raise InputError(f"{plan.kernel} has no parameter `{name}`, which `params` names")
    gets_activation = "activation" in parameters or (takes_any and case.activation != "none")
    return {**plan.params, **({"activation": case.activation} if gets_activation else {})}


def limit_threads(threads: int, cleanup: ExitStack) -> None:
    """Hold every BLAS and OpenMP runtime in this process, and PyTorch, to so many threads."""
    if torch := sys.modules.get("torch"):
        cleanup.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
    cleanup.enter_context(threadpoolctl.threadpool_limits(threads))


def _leave(directory: str) -> None:
    with suppress(ValueError):
        sys.path.remove(directory)
