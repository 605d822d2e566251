"""Runs IREE's mmt4d ukernels, through its compiler and its runtime, on the calling thread."""

import re
import tempfile
from importlib import metadata
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from msgspec.structs import replace

from wdsl.backends.tiles import TileCalls
from wdsl.base.errors import UnavailableError
from wdsl.base.resources import bundled
from wdsl.hardware.build_cache import cached
from wdsl.hardware.cpu.discovery import cpu_target
from wdsl.hardware.cpu.features import extensions_of, host_architecture
from wdsl.model import Backend, Job, Mmt4d, Runnable, Target

_PACKAGES = ("iree-base-compiler", "iree-base-runtime")
_ELEMENT_TYPES = {"f32": "FLOAT_32", "bf16": "BFLOAT_16", "i8": "INT_8", "i32": "INT_32"}


class _Path(NamedTuple):
    cpu: str
    """The path builds on this level, as LLVM names it. A ukernel needs every feature of its level."""
    multiply: str
    """This pattern matches the instructions of the path's ukernels."""


_PATHS = {
    "generic": _Path("generic", ""),
    "avx2": _Path("x86-64-v3", r"(vfmadd\d+ps|vpmaddwd).*ymm"),
    "avx512": _Path("x86-64-v4", r"(vfmadd\d+ps|vpmaddwd).*zmm"),
    "avx512_vnni": _Path("x86-64-v4", "vpdpwssd"),
    "avx512_bf16": _Path("x86-64-v4", "vdpbf16ps"),
    "neon": _Path("generic", "fmla|smlal"),
    "dotprod": _Path("generic", "sdot"),
    "i8mm": _Path("generic", "smmla"),
}


def probe(backend: Backend) -> list[Target]:
    try:
        versions = {package: metadata.version(package) for package in _PACKAGES}
    except metadata.PackageNotFoundError:
        raise UnavailableError(
            f"IREE is not installed; `pip install {' '.join(_PACKAGES)}` brings it"
        ) from None
    return [replace(cpu_target(), backend="iree", versions=versions)]


def prepare(job: Job) -> Runnable:
    import iree.runtime as runtime

    case, copies = job.case, job.plan.copies
    assert isinstance(case, Mmt4d)
    compiled = compiled_module(case, copies, job.plan.path or "generic")
    instance = runtime.VmInstance()
    device = runtime.get_driver("local-sync").create_default_device()
    module = runtime.VmModule.copy_buffer(instance, compiled)
    context = runtime.VmContext(instance, [runtime.create_hal_module(instance, device), module])
    function = module.lookup_function("calls")

    runnable = TileCalls(job)
    m0, n0, k0 = case.tile
    shapes = [(case.m, case.n, m0, n0), (copies, case.m, case.k, m0, k0), (copies, case.n, case.k, n0, k0)]
    views = []
    for array, shape, name in zip(runnable.arrays, shapes, (case.c, case.a, case.a), strict=True):
        memory_type = runtime.MemoryType.HOST_LOCAL | runtime.MemoryType.DEVICE_VISIBLE
        buffer = device.allocator.import_host_allocation(array, memory_type, runtime.BufferUsage.DEFAULT)
        views.append(
            runtime.HalBufferView(buffer, shape, getattr(runtime.HalElementType, _ELEMENT_TYPES[name]))
        )

    def make_calls(first_copy: int, calls: int) -> None:
        arguments: Any = runtime.VmVariantList(5)
        for view in views:
            arguments.push_ref(view)
        arguments.push_int(first_copy)
        arguments.push_int(first_copy + calls)
        context.invoke(function, arguments, runtime.VmVariantList(1))

    runnable.make_calls = make_calls
    return runnable


def compiled_module(case: Mmt4d, copies: int, path: str, architecture: str | None = None) -> bytes:
    program = Template(bundled("kernels", "libraries", "iree_mmt4d.mlir").read_text()).substitute(
        case.problem() | dict(zip(("m0", "n0", "k0"), case.tile, strict=True)),
        c=case.c,
        copies=copies,
        zero="0" if case.c == "i32" else "0.0",
        start="old" if case.accumulate else "zeros",
    )
    flags = [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        f"--iree-llvmcpu-target-triple={architecture or host_architecture()}-unknown-unknown-eabi-elf",
        f"--iree-llvmcpu-target-cpu={_PATHS[path].cpu}",
        f"--iree-llvmcpu-target-cpu-features={','.join(f'+{name}' for name in extensions_of([path]))}",
        # With no vector feature IREE 3.14 splits this loop's tiles, and its ukernel then sums wrongly.
        f"--iree-llvmcpu-enable-ukernels={'none' if path == 'generic' else 'all'}",
        "--iree-llvmcpu-disable-distribution",
        "--iree-opt-level=O3",
    ]
    return cached(
        "iree", (program, flags, metadata.version(_PACKAGES[0])), lambda: _compile(program, flags, path)
    )


def _compile(program: str, flags: list[str], path: str) -> bytes:
    """Where IREE has no ukernel it falls back to scalar code without a word, so its assembly is read."""
    from iree.compiler import CompilerToolError, compile_str

    with tempfile.TemporaryDirectory() as scratch:
        try:
            module: bytes = compile_str(
                program, extra_args=[*flags, f"--iree-hal-dump-executable-intermediates-to={scratch}"]
            )
        except CompilerToolError as error:
            cause = next((line for line in str(error).splitlines() if "error:" in line), str(error))
            raise UnavailableError(f"IREE does not compile this case: {cause.strip()}") from None
        assembly = "".join(file.read_text() for file in Path(scratch).glob("*.s"))
    if not re.search(_PATHS[path].multiply, assembly):
        raise UnavailableError(f"this version of IREE has no {path} ukernel for this type and tile")
    return module
