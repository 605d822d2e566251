"""mmt4d is a matmul in another layout, so its operands and checks are matmul's, packed into tiles.

Faults and dumps speak of the unpacked product: row `i * m0 + i0` and column `j * n0 + j0` of C are
`out[i][j][i0][j0]`.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from wdsl import verify
from wdsl.base.arrays import Array
from wdsl.model.data import Normal, Uniform
from wdsl.model.kinds import Matmul, Mmt4d
from wdsl.model.measurement import Check
from wdsl.model.operands import Operands, Runnable, Timing, without_guards
from wdsl.model.plan import Job, Plan


def verifier(job: Job, store: Path | None, fresh_seed: int) -> verify.Verifier:
    assert isinstance(job.case, Mmt4d)
    return _Verifier(job.case, verify.verifier(replace(job, case=_as_matmul(job.case)), store, fresh_seed))


def _as_matmul(case: Mmt4d) -> Matmul:
    m, n, k = (tiles * size for tiles, size in zip((case.m, case.n, case.k), case.tile, strict=True))
    data = Uniform(-128, 127) if case.a == "i8" else Normal()
    return Matmul(
        m=m,
        n=n,
        k=k,
        a=case.a,
        b=case.a,
        c=case.c,
        lda=k,
        ldb=k,
        ldc=m,
        beta=float(case.accumulate),
        a_data=data,
        b_data=data,
        backend=case.backend,
        seed=case.seed,
        verify=case.verify,
    )


def _packed(case: Mmt4d, operands: Operands) -> Operands:
    """From matmul's storage, in which k runs fastest in A and B and m in C."""
    m0, _, k0 = case.tile
    lhs = operands.a.reshape(case.m, m0, case.k, k0).swapaxes(1, 2).flatten()
    return Operands(lhs, *_packed_b_and_c(case, operands.b, operands.c))


def _packed_b_and_c(case: Mmt4d, b: Array, c: Array) -> tuple[Array, Array]:
    m0, n0, k0 = case.tile
    rhs = b.reshape(case.n, n0, case.k, k0).swapaxes(1, 2).flatten()
    return rhs, _transposed(c, (case.n, n0, case.m, m0), (2, 0, 3, 1))


def _transposed(output: Array, shape: tuple[int, ...], axes: tuple[int, ...]) -> Array:
    """A copy with the elements reordered and the guard bands as they are."""
    copy = output.copy()
    without_guards(copy)[:] = without_guards(output).reshape(shape).transpose(axes).ravel()
    return copy


class _AsMatmul:
    """An mmt4d's runnable, as a matmul's."""

    def __init__(self, case: Mmt4d, tiled: Runnable) -> None:
        self._case, self._tiled = case, tiled

    @property
    def plan(self) -> Plan:
        return self._tiled.plan

    def load(self, operands: Operands) -> None:
        self._tiled.load(_packed(self._case, operands))

    def overwrite(self, b: Array, c: Array) -> None:
        self._tiled.overwrite(*_packed_b_and_c(self._case, b, c))

    def stored_b(self) -> Array:
        case = self._case
        return self._tiled.stored_b().reshape(case.n, case.k, *case.tile[1:]).swapaxes(1, 2).flatten()

    def run(self, calls: int) -> Timing:
        return self._tiled.run(calls)

    def result(self) -> Array:
        case = self._case
        return _transposed(self._tiled.result(), (case.m, case.n, *case.tile[:2]), (1, 3, 0, 2))

    def close(self) -> None:
        self._tiled.close()


class _Verifier:
    quantization_loss = None

    def __init__(self, case: Mmt4d, matmul: verify.Verifier) -> None:
        self._case, self._matmul = case, matmul

    @cached_property
    def operands(self) -> Operands:
        return _packed(self._case, self._matmul.operands)

    @property
    def inputs_sha256(self) -> str:
        return self._matmul.inputs_sha256

    def exact_pass(self, runnable: Runnable) -> Check:
        return self._matmul.exact_pass(_AsMatmul(self._case, runnable))

    def bounded_pass(self, runnable: Runnable, calls: int) -> Check:
        return self._matmul.bounded_pass(_AsMatmul(self._case, runnable), calls)

    def recheck(self, runnable: Runnable, calls: int) -> str | None:
        return self._matmul.recheck(_AsMatmul(self._case, runnable), calls)

    def fresh_pass(self, runnable: Runnable, calls: int, samples: Sequence[float] = ()) -> Check:
        return self._matmul.fresh_pass(_AsMatmul(self._case, runnable), calls, samples)

    def cause(self, runnable: Runnable) -> str | None:
        return self._matmul.cause(_AsMatmul(self._case, runnable))

    def dump(self, runnable: Runnable, path: Path) -> None:
        self._matmul.dump(_AsMatmul(self._case, runnable), path)
