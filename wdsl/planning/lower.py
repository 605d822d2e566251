"""Turns a case and a target into a plan, or into the reason why there is none."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from wdsl import catalog
from wdsl.base.errors import UnavailableError
from wdsl.base.sizes import ceil_div
from wdsl.catalog import Kernel, Manifest, Types
from wdsl.catalog.expression import integer
from wdsl.catalog.functions import listed_values
from wdsl.formats import PLAIN_TYPES
from wdsl.model import Backend, Case, Job, Matmul, Mmt4d, Plan, Target
from wdsl.planning import families, parameters

Shape = tuple[int, int, int]
Locate = Callable[[str], Path]

_QUANTIZED_TOGETHER = 32
MOST_COPIES = 4096
ASSUMED_CACHE_BYTES = 128 << 20
"""This is assumed of a device that does not tell the size of its last-level cache."""
_GPU_ROTATED_CACHES = 16
"""A GPU's kernel can ask that its codes be evicted first, and so keep the scales of a few copies in cache."""
_MOST_GPU_COPIES = 128


def lower(case: Case, target: Target, manifest: Manifest | None = None, locate: Locate = Path) -> Plan:
    """Plan with the highest-priority kernel that fits, or raise `UnavailableError`.

    No `all` may remain in the case. `locate` finds the file of a routing.
    """
    case, manifest = case.as_run(), manifest or catalog.manifest(target.backend)
    names = expression_names(case, target, _loads(case, locate))
    first_refusal = None
    for kernel, types in _candidates(case, target, manifest, names):
        try:
            return _plan(case, target, manifest, kernel, types, names)
        except UnavailableError as refusal:
            first_refusal = first_refusal or refusal
    on_path = f" on path {case.backend.path}" if case.backend.path else ""
    on_path += " that uses cooperative matrices" if case.backend.coop else ""
    raise first_refusal or UnavailableError(
        f"{target.backend} has no kernel for {case.wanted_kernel}{on_path}"
    )


def manifest_for(backend: Backend, locate: Locate) -> Manifest:
    """Give the rows that a backend with these options chooses from. `locate` finds the user's files."""
    if backend.kernel:
        return catalog.read_manifest(locate(backend.kernel))
    rows = catalog.manifest(backend.name)
    if not backend.call:
        return rows
    file, _, function = backend.call.rpartition(":")
    params = {name: (value,) for name, value in backend.params.items()} | listed_values(
        locate(file), function
    )
    return replace(rows, kernels=tuple(replace(kernel, params=params) for kernel in rows.kernels))


def kernel_of(job: Job) -> Kernel:
    """Find the manifest's row that a job's plan was made from."""
    kernels = manifest_for(job.case.backend, job.locate).kernels
    return next(kernel for kernel in kernels if kernel.name == job.plan.kernel)


def coop_shapes(case: Case, target: Target) -> list[Shape]:
    """List what `coop = all` stands for: each shape that the driver lists for a kernel's types."""
    candidates = _candidates(case, target, catalog.manifest(target.backend), expression_names(case, target))
    shapes = (
        shape for kernel, types in candidates if kernel.cooperative for shape in _listed(case, target, types)
    )
    return list(dict.fromkeys(shapes))


def expression_names(case: Case, target: Target, loads: tuple[int, ...] = ()) -> dict[str, Any]:
    """Give what a manifest's expressions can name before the types and parameters are chosen."""
    names: dict[str, Any] = (
        target.limits | case.problem() | {name: getattr(case, name) for name in case.facts}
    )
    names |= {
        "threads": _threads(case, target) or 1,
        "vendor": target.vendor,
        "software": target.type == "software",
        "has": target.features.__contains__,
        "regime": case.regime,
        "cache": case.cache,
        "loads": loads,
        "tokens": round(sum(loads) / (len(loads) - loads.count(0))) if loads else names.get("n"),
    }
    for operand, name in _operand_types(case).items():
        names[f"{operand}_bytes"] = PLAIN_TYPES[name].bytes if name in PLAIN_TYPES else 0
    return names


def _loads(case: Case, locate: Locate) -> tuple[int, ...]:
    if not (isinstance(case, Matmul) and case.experts):
        return ()
    from wdsl.planning import routes  # It brings numpy.

    return routes.loads_of(routes.ids_of(case, locate), case.experts)


def _candidates(
    case: Case, target: Target, manifest: Manifest, names: dict[str, Any]
) -> Iterator[tuple[Kernel, Types]]:
    """Yield the kernels for this kind, path and types, fastest first, even if the target cannot run them."""
    kernels = [
        kernel
        for kernel in manifest.of_family(target.family)
        if kernel.kind == case.kind
        and kernel.variant in (None, names.get("variant"))
        and case.backend.path in (None, kernel.path)
        and (kernel.cooperative or case.backend.coop is None)
    ]
    for kernel in sorted(kernels, key=lambda kernel: -integer(kernel.priority, names)):
        yield from ((kernel, types) for types in kernel.types if _serves(types, case))


def _serves(types: Types, case: Case) -> bool:
    operands = _operand_types(case)
    for operand, name in operands.items():
        allowed = types.names(operand, operands["a"])
        if allowed is not None and name not in allowed:
            return False
    if not isinstance(case, Matmul):
        return True
    if types.on_request and case.mul == case.acc == "auto":
        return False
    return case.mul in ("auto", _mul(types, case)) and case.acc in ("auto", types.acc)


def _plan(
    case: Case, target: Target, manifest: Manifest, kernel: Kernel, types: Types, names: dict[str, Any]
) -> Plan:
    for feature in (*kernel.requires, *types.requires):
        if feature not in target.features:
            raise UnavailableError(f"{target.name} lacks {manifest.hints.get(feature, feature)}")
    if lacking := [need for need in case.needs() if need not in kernel.supports]:
        raise UnavailableError(f"{target.backend}'s kernel {kernel.name} does not support `{lacking[0]}`")
    if broken := parameters.first_broken(kernel.when + types.when, names):
        raise UnavailableError(f"{target.backend}'s kernel {kernel.name} needs {broken}")

    mul = _mul(types, case)
    if isinstance(case, Matmul) and case.quantizes_b(mul) and case.k % _QUANTIZED_TOGETHER:
        raise UnavailableError(
            f"mul = {mul} quantizes b, and needs k to be a multiple of {_QUANTIZED_TOGETHER}"
        )
    names = names | {"mul": mul, "acc": types.acc}
    coop, params = _shape_and_params(case, target, manifest, kernel, types, names)
    names |= _coop_names(coop) | params
    copies = _copies(case, target, names["loads"])
    plan = Plan(
        backend=target.backend,
        device=target.name,
        software=target.type == "software",
        path=kernel.path,
        kernel=kernel.name,
        source=kernel.source,
        regime=case.regime,
        params=params,
        groups=tuple(integer(count, names) for count in kernel.groups),
        group_size=tuple(integer(size, names) for size in kernel.group_size),
        coop=coop,
        mul=mul,
        acc=types.acc,
        activation_block=None if types.activation_block is None else integer(types.activation_block, names),
        matrix_unit=kernel.matrix_unit or types.matrix_unit,
        adds_in_c=types.adds_in_c,
        threads=_threads(case, target),
        clock=_clock(case, target),
        copies=copies,
        loads=names["loads"],
        environment=kernel.environment,
        planner=kernel.planner,
    )
    plan = families.with_launches(case, plan, target, integer(kernel.dynamic_shared_bytes, names))
    scratch_bytes = sum(plan.scratch.values()) + integer(kernel.scratch_bytes, names)
    memory_bytes = copies * case.input_bytes + case.output_bytes + scratch_bytes
    if 0 < target.memory_bytes < memory_bytes:
        needed, present = memory_bytes >> 20, target.memory_bytes >> 20
        raise UnavailableError(f"it needs {needed:,} MiB and {target.name} has {present:,} MiB")
    return replace(plan, memory_bytes=memory_bytes)


def _shape_and_params(
    case: Case, target: Target, manifest: Manifest, kernel: Kernel, types: Types, names: dict[str, Any]
) -> tuple[Shape | None, dict[str, int]]:
    def params(coop: Shape | None) -> dict[str, int]:
        return parameters.choose(kernel, manifest.tuned, case, target, names | _coop_names(coop))

    if not kernel.cooperative:
        return None, params(None)
    shapes = [shape for shape in _listed(case, target, types) if case.backend.coop in (None, shape)]
    shapes.sort(key=lambda shape: -integer(kernel.coop_preference, names | _coop_names(shape)))
    refusals = []
    for shape in shapes:
        try:
            return shape, params(shape)
        except UnavailableError as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]
    size = "x".join(map(str, case.backend.coop)) + " " if isinstance(case.backend.coop, tuple) else ""
    a, _, accumulator = _coop_types(case, types)
    raise UnavailableError(f"{target.name} lists no {size}cooperative matrix for {a} into {accumulator}")


def _listed(case: Case, target: Target, types: Types) -> list[Shape]:
    a, b, accumulator = _coop_types(case, types)
    return [
        (listed.m, listed.n, listed.k)
        for listed in target.coop
        if (listed.a, listed.b, listed.c, listed.result) == (a, b, accumulator, accumulator)
        and listed.scope == "subgroup"
        and not listed.saturating
    ]


def _coop_types(case: Case, types: Types) -> tuple[str, str, str]:
    return types.coop_types or (_mul(types, case), _mul(types, case), types.acc)


def _coop_names(shape: Shape | None) -> dict[str, int]:
    return dict(zip(("coop_m", "coop_n", "coop_k"), shape, strict=True)) if shape else {}


def _mul(types: Types, case: Case) -> str:
    return _operand_types(case)["a"] if types.mul == "a" else types.mul


def _operand_types(case: Case) -> dict[str, str]:
    return {name: case.tensors[name].type for name in "abc"} if case.is_product else {}


def _threads(case: Case, target: Target) -> int | None:
    if target.type != "cpu" or "threads" not in catalog.backends()[target.backend].options:
        return None
    if case.backend.call:  # Unless the file states them, a user's function keeps the threads that it chose.
        return case.backend.threads
    return 1 if isinstance(case, Mmt4d) else case.backend.threads or target.limits["cores"]


def _clock(case: Case, target: Target) -> Literal["device", "host"]:
    if case.clock == "device" and not target.device_clock:
        raise UnavailableError(f"{target.backend} has no device clock on {target.name}; use clock = host")
    return "device" if target.device_clock and case.clock != "host" and case.ranks == 1 else "host"


def _copies(case: Case, target: Target, loads: tuple[int, ...]) -> int:
    """Only the experts that a call touches push others out of the cache.

    Routings rotate too, so it takes two.
    """
    input_bytes = case.work(loads).input_bytes
    if case.cache == "warm" or input_bytes == 0:
        return 1
    cache_bytes = target.cache_bytes or ASSUMED_CACHE_BYTES
    copies = max(ceil_div(2 * cache_bytes, input_bytes), 2 if loads else 1)
    if copies > MOST_COPIES:
        raise UnavailableError(
            f"cache = cold would rotate through {copies:,} copies of these {input_bytes:,} bytes; "
            f"the limit is {MOST_COPIES:,}"
        )
    if target.type != "gpu":
        return copies
    affordable = min(target.memory_bytes // 8 // case.input_bytes, _MOST_GPU_COPIES)
    return max(copies, min(ceil_div(_GPU_ROTATED_CACHES * cache_bytes, input_bytes), affordable))
