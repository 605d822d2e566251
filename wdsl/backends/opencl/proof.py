"""Proves on the device what the tensor-core kernels assume and no specification promises.

They need inline PTX, `local` arrays past the size that the driver reports and, for wgmma, PTX that was edited
after compiling. A target gets each feature only if a small product that leans on all this comes out exact.
"""

from contextlib import closing

import numpy as np
import pyopencl as cl
from msgspec.structs import replace

from wdsl.backends.opencl.matmul import prepare
from wdsl.base.errors import UnavailableError
from wdsl.hardware.c_source import BuildError
from wdsl.model import Job, Matmul, Plan, Target
from wdsl.planning import families

_SHARED_KIB = {80: 163, 87: 163, 90: 227, 100: 227, 101: 227, 103: 227, 110: 227}
"""One work-group may have this much local memory, by compute capability."""
_LEAST_SHARED_KIB = 99
_TILE = 64
_STAGE_BYTES = 2 * _TILE * 128
_SPARE_BYTES = 2048


def with_proved_features(target: Target) -> Target:
    capability = target.limits["compute_capability"]
    shared_bytes = _SHARED_KIB.get(capability, _LEAST_SHARED_KIB) << 10
    paths = ["mma", "wgmma"] if capability == 90 else ["mma"] if capability >= 80 else []
    proved = tuple(path for path in paths if _is_exact(target, path, shared_bytes))
    limits = target.limits | {"ptx_shared_bytes": shared_bytes if proved else 0}
    return replace(target, features=proved + target.features, limits=limits)


def _is_exact(target: Target, path: str, shared_bytes: int) -> bool:
    stages = (shared_bytes - _SPARE_BYTES) // _STAGE_BYTES
    k = 2 * stages * _TILE
    case = Matmul(m=_TILE, n=_TILE, k=k, a="f16", b="f16", c="f32", lda=k, ldb=k, ldc=_TILE)
    own = {
        "mma": {"warp_m": _TILE // 2, "warp_n": _TILE // 2},
        "wgmma": {"fragments": 1, "column_step": 1, "cluster_m": 1, "cluster_n": 1, "box_columns": 0},
    }
    plan = Plan(
        backend=target.backend,
        device=target.name,
        path=path,
        kernel=path,
        source=f"matmul/{path}.cl",
        params={"tile_m": _TILE, "tile_n": _TILE, "stages": stages, "split_k": 1} | own[path],
        planner=f"nvidia.{path}",
        mul="f16",
        acc="f32",
        matrix_unit=True,
    )
    a, b = np.random.default_rng(1).integers(-8, 9, (2, _TILE, k)).astype(np.float32)
    output = np.full(case.tensors["c"].storage_bytes // 4, np.nan, np.float32)
    try:
        with closing(prepare(Job(case, families.with_launches(case, plan, target), target))) as product:
            product.load({"a": a.astype(np.float16).ravel(), "b": b.astype(np.float16).ravel(), "c": output})
            product.run(1)
            return np.array_equal(case.tensors["c"].lines(product.read("c")), b @ a.T)
    except (BuildError, UnavailableError, RuntimeError, cl.Error):
        return False
