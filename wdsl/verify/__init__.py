"""For each kind of block: its operands and its verification."""

import secrets
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from wdsl.model import Check, Job, Operands, Runnable


class Verifier(Protocol):
    """The timed operands of one case, and the checks of whatever runs it, by `runnable.plan`'s arithmetic."""

    @property
    def operands(self) -> Operands:
        """What is timed."""

    @property
    def inputs_sha256(self) -> str: ...

    @property
    def quantization_loss(self) -> float | None:
        """The norm of decoded minus original weights over the originals' norm, where we encoded them."""

    def exact_pass(self, runnable: Runnable) -> Check:
        """Load and run operands of its own, whose result is known to the bit."""

    def bounded_pass(self, runnable: Runnable, calls: int) -> Check:
        """Check the output of the `calls` calls made since `operands` were written.

        Where calls accumulate into the output, this writes `operands` again and checks one further call.
        """

    def recheck(self, runnable: Runnable, calls: int) -> str | None:
        """For `verify = each`, after a bounded pass has held: the fault, if any, in the whole output."""

    def fresh_pass(self, runnable: Runnable, calls: int, samples: Sequence[float] = ()) -> Check:
        """Check up to so many calls, each on new operands, without preparing the kernel again.

        It follows calls on `operands`, and writes those again if it holds. With `samples`, the seconds that
        the timed calls took, it also checks that they were not faster for having the same operands.
        """

    def cause(self, runnable: Runnable) -> str | None:
        """After a fault: its cause, if further calls show one."""

    def dump(self, runnable: Runnable, path: Path) -> None:
        """Write an `.npz` of the call that failed a pass, or else of one on `operands`."""


def verifier(job: Job, store: Path | None = None, fresh_seed: int | None = None) -> Verifier:
    """`store` is a directory that the workers of one run share, so that costly arrays are made once.
    The fresh pass's operands follow from `fresh_seed`, which by default no kernel can foresee.

    Nothing is made yet, but a case that the host has no room for raises `UnavailableError`.
    """
    seed = secrets.randbits(32) if fresh_seed is None else fresh_seed
    return cast(Verifier, import_module(f"wdsl.verify.{job.case.kind}").verifier(job, store, seed))
