"""Computes the dot4 chains on the host, as the reference that a device's lanes must match bit for bit.

The tensor `seed` holds the first call's seed. Each further call since `load` adds `SEED_STEP`, so that no
call's output can stand in for another's.
"""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wdsl.model import Check, Dot4, Job, Operands, Runnable
from wdsl.verify.fresh_calls import call_numbers
from wdsl.verify.host_memory import require_host_memory

Words = NDArray[np.uint32]

FIRST_SEED = 0x2468ACE
SEED_STEP = 0x9E3779B9
INNER_LANES = 1024
"""If computing all lanes would take long, so many are checked besides the first and the last."""
_CHEAP_STEPS = 1 << 22

_MULTIPLIER = np.uint32(0x9E3779B1)
_POISON = 0xDEADBEEF
_SHOWN_LANES = 5


def verifier(job: Job, store: Path | None, fresh_seed: int) -> "_Verifier":
    assert isinstance(job.case, Dot4)
    require_host_memory(3 * job.case.output_bytes)
    return _Verifier(job.case, fresh_seed)


def reference(variant: str, lanes: Words, seed: int, steps: int) -> Words:
    """Compute the output of these lanes. All arithmetic wraps at 32 bits."""
    x = _lowbias32(lanes ^ np.uint32(seed))
    y = x ^ np.uint32(0x5BD1E995)
    if variant == "alu":
        for step in range(steps):
            x = x * _MULTIPLIER + _rotated(y)
            y = (y ^ x) + np.uint32(step)
        return x ^ y
    total = _lowbias32(x)
    for step in range(steps):
        products = np.multiply(x.view(np.int8), y.view(np.int8), dtype=np.int32).view(np.uint32)
        total = total + products[0::4] + products[1::4] + products[2::4] + products[3::4]
        x = x * _MULTIPLIER + total
        y = _rotated(y) ^ (total + np.uint32(step))
    return total ^ x ^ y


def _seed_array(seed: int) -> Words:
    return np.array([seed], np.uint32)


def _seed_of_call(first_seed: int, number: int) -> int:
    return (first_seed + number * SEED_STEP) % 2**32


def _lowbias32(words: Words) -> Words:
    words = (words ^ words >> np.uint32(16)) * np.uint32(0x7FEB352D)
    words = (words ^ words >> np.uint32(15)) * np.uint32(0x846CA68B)
    return words ^ words >> np.uint32(16)


def _rotated(words: Words) -> Words:
    return words << np.uint32(7) | words >> np.uint32(25)


class _Verifier:
    quantization_loss = None

    def __init__(self, case: Dot4, fresh_seed: int) -> None:
        self._case, self._fresh_seed = case, fresh_seed
        self._seed = (FIRST_SEED + case.seed - 1) % 2**32
        self._output = case.tensors["c"]
        self._fresh_calls = 0
        self._failure: dict[str, Any] = {}
        """These arrays of the call that went wrong go into a dump."""

    @cached_property
    def operands(self) -> Operands:
        output = np.full(self._output.storage_bytes // 4, _POISON, np.uint32)
        return {"seed": _seed_array(self._seed), "c": output}

    @property
    def inputs_sha256(self) -> str:
        return hashlib.sha256(self._seed.to_bytes(4, "little")).hexdigest()

    def exact_pass(self, runnable: Runnable) -> Check:
        runnable.load(self.operands)
        runnable.run(1)
        return self.bounded_pass(runnable, 1)

    def bounded_pass(self, runnable: Runnable, calls: int) -> Check:
        return Check("full", self.recheck(runnable, calls))

    def recheck(self, runnable: Runnable, calls: int) -> str | None:
        result = runnable.read("c").view(np.uint32)
        return self._fault(result, _seed_of_call(self._seed, calls - 1), self.operands["c"])

    def fresh_pass(self, runnable: Runnable, calls: int, samples: Sequence[float] = ()) -> Check:
        """No two timed calls have the same seed, so there is nothing in their times to compare."""
        seed, previous = _seed_of_call(self._fresh_seed, self._fresh_calls), self.operands["c"]
        runnable.load({**self.operands, "seed": _seed_array(seed)})
        for number in call_numbers(calls):
            runnable.run(1)
            result = runnable.read("c").view(np.uint32).copy()
            if fault := self._fault(result, _seed_of_call(seed, number), previous):
                return Check("full", f"fresh pass, call {number + 1}: {fault}", seed=self._fresh_seed)
            previous = result
            self._fresh_calls += 1
        runnable.load(self.operands)
        return Check("full", calls=self._fresh_calls, seed=self._fresh_seed)

    def cause(self, runnable: Runnable) -> None:
        """A fault's own message tells which lanes a call left as they were."""

    def dump(self, runnable: Runnable, path: Path) -> None:
        """The output is that of one call, with the seed in `a`."""
        arrays = self._failure
        if not arrays:
            runnable.load(self.operands)
            runnable.run(1)
            output = self._output.inside_guards(runnable.read("c").view(np.uint32))
            arrays = {"a": self.operands["seed"], "c": output}
        np.savez(path, **arrays)

    def _fault(self, storage: Words, seed: int, before: Words) -> str | None:
        """Describe any fault in the output of a call with this seed. The output earlier held `before`."""
        output = self._output.inside_guards(storage)
        unwritten = np.flatnonzero(output == self._output.inside_guards(before))
        # A lane may come to the same word honestly, so a few that kept theirs are computed as well.
        lanes = np.union1d(self._sample(seed), unwritten[:_SHOWN_LANES]).astype(np.uint32)
        expected = reference(self._case.variant, lanes, seed, self._case.steps)
        wrong = np.flatnonzero(output[lanes] != expected)
        strayed = np.count_nonzero(storage != _POISON) != np.count_nonzero(output != _POISON)
        if not (wrong.size or strayed):
            return None
        self._failure = {"a": _seed_array(seed), "c": output.copy(), "lanes": lanes, "expected": expected}
        if strayed:
            return "the kernel wrote outside its output"
        first = ", ".join(
            f"lane {lanes[i]} is {output[lanes[i]]:#010x}, not {expected[i]:#010x}"
            for i in wrong[:_SHOWN_LANES]
        )
        cause = f"; {unwritten.size:,} of all {output.size:,} were never written" if unwritten.size else ""
        return f"{wrong.size:,} of {lanes.size:,} checked lanes are wrong with seed {seed:#x}: {first}{cause}"

    def _sample(self, seed: int) -> NDArray[np.int64]:
        """Pick both ends, and a lane from each of 1,024 equal stretches. Each seed picks other lanes."""
        last = self._case.lanes - 1
        if last <= INNER_LANES + 1 or self._case.operations <= _CHEAP_STEPS:
            return np.arange(last + 1)
        starts = 1 + np.arange(INNER_LANES + 1) * (last - 1) // INNER_LANES
        places = _lowbias32(np.arange(INNER_LANES, dtype=np.uint32) + np.uint32(seed))
        return np.concatenate([[0], starts[:-1] + places % np.diff(starts), [last]])
