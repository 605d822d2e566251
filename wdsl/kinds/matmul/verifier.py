"""The `Verifier` of a matmul case."""

from pathlib import Path

import numpy as np

from wdsl.case import Matmul
from wdsl.kinds.matmul.arithmetic import arithmetic_of
from wdsl.kinds.matmul.bounded import BoundedPass
from wdsl.kinds.matmul.exact import ExactPass
from wdsl.kinds.matmul.recheck import VerifiedOutput
from wdsl.kinds.matmul.timed import TimedOperands
from wdsl.kinds.store import Store
from wdsl.measurement import Check
from wdsl.operands import Array, Operands, Runnable, geometry, without_guards
from wdsl.plan import Job


class MatmulVerifier:
    def __init__(self, job: Job, store: Path | None = None) -> None:
        assert isinstance(job.case, Matmul)
        self._case = job.case
        self._store = Store(store)
        self._timed = TimedOperands(job.case, job, self._store)
        self._verified: VerifiedOutput | None = None

    @property
    def operands(self) -> Operands:
        return self._timed.operands

    @property
    def inputs_sha256(self) -> str:
        return self._timed.sha256

    @property
    def quantization_loss(self) -> float | None:
        return self._timed.quantization_loss

    def exact_pass(self, runnable: Runnable) -> Check:
        return ExactPass(self._case, arithmetic_of(self._case, runnable.plan), self.operands.c).check(
            runnable
        )

    def bounded_pass(self, runnable: Runnable, calls: int) -> Check:
        bounded = BoundedPass(self._case, arithmetic_of(self._case, runnable.plan), self._timed, self._store)
        result = self._output_of_one_call(runnable, calls)
        check = bounded.check(result)
        if self._case.verify == "each" and not check.fault and not self._verified:
            self._verified = VerifiedOutput(bounded, result)
        return check

    def recheck(self, runnable: Runnable, calls: int) -> str | None:
        if self._verified is None:
            return self.bounded_pass(runnable, calls).fault
        fault = self._verified.fault(self._output_of_one_call(runnable, calls))
        return fault and f"a later sample: {fault}"

    def dump(self, runnable: Runnable, path: Path) -> None:
        case = self._case
        result = self._output_of_one_call(runnable, calls=0) if case.beta else runnable.result()
        arrays = {"a": self.operands.a, "b": self.operands.b, "c": without_guards(result)}
        if case.beta:
            arrays["c_start"] = without_guards(self.operands.c)
        a, b, c = geometry(case)
        shapes = zip(arrays.items(), (a, b, c, c), strict=False)
        with path.open("wb") as file:
            np.savez(file, **{name: shape.for_users(storage) for (name, storage), shape in shapes})  # type: ignore[arg-type]

    def _output_of_one_call(self, runnable: Runnable, calls: int) -> Array:
        if calls == 0 or (self._case.beta and calls != 1):
            runnable.load(self.operands)
            runnable.run(1)
        return runnable.result()
