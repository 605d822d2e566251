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
from wdsl.model import Check, Job, Matmul, Mmt4d, Operands, Plan, Runnable, Tensor, Timing
from wdsl.model.data import Normal, Uniform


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


def _tiling(case: Mmt4d, name: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Give the axes of a tensor in matmul's storage, and the order into which packing puts them."""
    return {
        "a": ((case.m, case.m0, case.k, case.k0), (0, 2, 1, 3)),
        "b": ((case.n, case.n0, case.k, case.k0), (0, 2, 1, 3)),
        "c": ((case.n, case.n0, case.m, case.m0), (2, 0, 3, 1)),
    }[name]


def _packed(case: Mmt4d, operands: Operands) -> Operands:
    return {
        name: _reordered(case.tensors[name], each, *_tiling(case, name)) for name, each in operands.items()
    }


def _reordered(tensor: Tensor, storage: Array, shape: Sequence[int], axes: Sequence[int]) -> Array:
    """Copy the storage with its axes in a new order, and its guard bands as they are."""
    copy = storage.copy()
    tensor.inside_guards(copy)[:] = tensor.inside_guards(storage).reshape(shape).transpose(axes).ravel()
    return copy


class _AsMatmul:
    """Presents an mmt4d's runnable as a matmul's, by packing what goes in and unpacking what comes out."""

    def __init__(self, case: Mmt4d, tiled: Runnable) -> None:
        self._case, self._tiled = case, tiled

    @property
    def plan(self) -> Plan:
        return self._tiled.plan

    def load(self, operands: Operands) -> None:
        self._tiled.load(_packed(self._case, operands))

    def overwrite(self, **operands: Array) -> None:
        self._tiled.overwrite(**_packed(self._case, operands))

    def read(self, name: str) -> Array:
        shape, axes = _tiling(self._case, name)
        tiled_shape, inverse = [shape[axis] for axis in axes], [axes.index(axis) for axis in range(4)]
        return _reordered(self._case.tensors[name], self._tiled.read(name), tiled_shape, inverse)

    def run(self, calls: int) -> Timing:
        return self._tiled.run(calls)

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
