"""Makes the operands of a case, and checks that whatever runs the case gets the right answer.

    checker = verify.verifier(job)
    checker.exact_pass(runnable).fault          # None if the kernel is right
    runnable.load(checker.operands)
    runnable.run(10)                            # the timed calls
    checker.bounded_pass(runnable, 10).fault
    checker.fresh_pass(runnable, 4).fault

Each kind of block has a module with a `verifier`:
    matmul/       checks products, plain or quantized
    mmt4d         packs matmul's operands into tiles, and uses its checks
    dot4          computes the same chains on the host

They draw on these:
    streams       draws seeded values that are the same on every machine
    store         keeps costly arrays for the other workers of a run
    guards        poisons an output and puts guard bands around it
    mismatches    collects wrong elements and describes their pattern
    fresh_calls   limits the time that a fresh pass takes
    host_memory   skips a case that the host has no room for
"""

import secrets
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from wdsl.model import Check, Job, Operands, Runnable


class Verifier(Protocol):
    """Holds one case's timed operands, and checks whatever runs them by the arithmetic of its plan."""

    @property
    def operands(self) -> Operands:
        """The timed calls run on these operands."""

    @property
    def inputs_sha256(self) -> str: ...

    @property
    def quantization_loss(self) -> float | None:
        """If wdsl encoded the weights, this is the norm of their error over the norm of the originals."""

    def exact_pass(self, runnable: Runnable) -> Check:
        """Load and run operands of its own, whose result is known to the bit."""

    def bounded_pass(self, runnable: Runnable, calls: int) -> Check:
        """Check the output of the `calls` calls made since `operands` were written.

        Where calls accumulate into the output, this writes `operands` again and checks one further call.
        """

    def recheck(self, runnable: Runnable, calls: int) -> str | None:
        """Describe any fault in the whole output. `verify = each` asks this once a bounded pass has held."""

    def fresh_pass(self, runnable: Runnable, calls: int, samples: Sequence[float] = ()) -> Check:
        """Check up to so many calls, each on new operands, without preparing the kernel again.

        It follows calls on `operands`, and writes those again if it holds. With `samples`, the seconds that
        the timed calls took, it also checks that they were not faster for having the same operands.
        """

    def cause(self, runnable: Runnable) -> str | None:
        """After a fault, give its cause if further calls show one."""

    def dump(self, runnable: Runnable, path: Path) -> None:
        """Write an `.npz` of the call that failed a pass, or else of one on `operands`."""


def verifier(job: Job, store: Path | None = None, fresh_seed: int | None = None) -> Verifier:
    """Make the verifier for a job's case.

    `store` is a directory that the workers of one run share, so that costly arrays are made once. The fresh
    pass's operands follow from `fresh_seed`, which by default no kernel can foresee.

    Nothing is made yet, but a case that the host has no room for raises `UnavailableError`.
    """
    seed = secrets.randbits(32) if fresh_seed is None else fresh_seed
    return cast(Verifier, import_module(f"wdsl.verify.{job.case.kind}").verifier(job, store, seed))
