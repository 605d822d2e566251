"""Compiles and checks the user's own kernel, under the contract in `kernels/vulkan/README.md`."""

import math
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from wdsl.base.diagnostics import series
from wdsl.base.errors import InputError, UnavailableError
from wdsl.base.sizes import require_within
from wdsl.hardware import code_files
from wdsl.hardware.vulkan import spirv
from wdsl.hardware.vulkan.discovery import Adapter
from wdsl.hardware.vulkan.requirements import require_support
from wdsl.model import Case, Constants, Job, Matmul
from wdsl.planning.families.vulkan_passes import ACTIVATION_CODES

_COMPILERS = ("glslang", "glslangValidator")
_FURTHER_TENSORS = {"scales": ("scales", "zeros"), "experts": ("ids",), "bias": ("bias",)}
_SCALE_TYPE_CODES = {"f16": 0, "bf16": 1, "f32": 2}
_NAMED_FILE = re.compile(r'^(?:#line \d+ "(.+)"|ERROR: (.+?):\d+: )', re.MULTILINE)


def buffers(case: Case, supported: Sequence[str]) -> tuple[str, ...]:
    """Give each binding's buffer. `a` stands in for the supported tensors that the case lacks."""
    declared = {name for field in supported for name in _FURTHER_TENSORS.get(field, ())}
    return (*case.tensors, *["a"] * len(declared - set(case.tensors)))


def load(job: Job, supported: Sequence[str] = ()) -> spirv.Module:
    source = job.kernel_file
    try:
        code = source.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the kernel {source}: {error.strerror}") from None
    code_files.note(source)
    try:
        module = spirv.parse(
            code if code.startswith(spirv.MAGIC) or source.suffix == ".spv" else _compile(source)
        )
    except ValueError as error:
        raise InputError(f"{source} is not SPIR-V: {error}") from None
    if "main" not in module.compute_entry_points:
        raise InputError(f"{source} has no compute entry point named `main`")
    names = zip_longest(job.case.tensors, buffers(job.case, supported), fillvalue="not in this case")
    bindings = [f"{place} ({name})" for place, (name, _) in enumerate(names)]
    if module.descriptor_sets - {0} or module.bindings - set(range(len(bindings))):
        raise InputError(f"{source} may use only bindings {series(bindings, 'and')} of set 0")
    if not module.only_storage_buffers:
        raise InputError(
            f"{source} may bind only single storage buffers: no uniforms, images or arrays of buffers"
        )
    if not module.pushes_at_most_a_word:
        raise InputError(f"{source} has push constants, which nothing sets; use specialization constants")
    if module.unnamed_constants:
        raise InputError(f"{source} has lost the names that its specialization constants are set by")
    require_support(module, source.name, job.target)
    return module


def require_grid(job: Job, adapter: Adapter) -> None:
    plan = job.plan
    sizes = (*plan.groups, *plan.group_size)
    if not (1 <= len(plan.groups) <= 3 and len(plan.group_size) <= 3 and min(sizes) > 0):
        raise InputError(
            f'kernel {plan.kernel} needs `groups` in its manifest, such as ["ceil_div(m, 64)", "n"]; '
            "that and any `group_size` hold one to three positive sizes"
        )
    require_within("workgroups", plan.groups, adapter.most_groups, plan.device)


def require_group_size(job: Job, adapter: Adapter, size: Sequence[int], cooperative: bool) -> None:
    """The size is the shader's own, whether it fixes that or takes it from the manifest."""
    limits, device = job.target.limits, job.plan.device
    if (invocations := math.prod(size)) > limits["invocations"]:
        raise UnavailableError(
            f"a workgroup of {invocations} is larger than {device}'s {limits['invocations']}"
        )
    require_within("invocations a workgroup", size, adapter.most_group_size, device)
    if cooperative and size[0] % limits["subgroup_size"]:
        raise UnavailableError(
            f"cooperative matrices need whole subgroups of {limits['subgroup_size']} along x on "
            f"{device}, and the workgroup has {size[0]}"
        )


def constants(job: Job, case: Matmul, module: spirv.Module, supported: Sequence[str]) -> Constants:
    """A constant that nothing sets is refused: a misspelt one would keep its default in silence."""
    values = {
        name: getattr(case, name) for name in ("m", "n", "k", "batch", "lda", "ldb", "ldc", "alpha", "beta")
    }
    values |= {"a_transposed": case.layout[0] == "t", "b_transposed": case.layout[1] == "t"}
    for field in supported:
        values |= _later_constants(case).get(field, {})
    values |= {"subgroup_size": job.target.limits["subgroup_size"]}
    values |= zip(("coop_m", "coop_n", "coop_k"), job.plan.coop or (), strict=False)
    values |= zip(spirv.GROUP_SIZE_NAMES, job.plan.group_size, strict=False)
    values |= job.plan.params
    identifiers = module.specialization(values)
    for name, (identifier, _) in module.constants.items():
        if identifier not in identifiers:
            known = ", ".join(key for key in values if key not in spirv.GROUP_SIZE_NAMES)
            setter = (
                "`group_size` in the manifest" if name in spirv.GROUP_SIZE_NAMES else f"a name among {known}"
            )
            raise InputError(f"{job.kernel_file.name}: nothing sets the constant `{name}`; it needs {setter}")
    return values


def _later_constants(case: Matmul) -> dict[str, Constants]:
    """Give the constants that each field under `supports` brings."""
    scales = case.tensors.get("scales")
    columns = {"b_columns": case.b_columns, "c_columns": case.c_columns}
    return {
        "experts": {"experts": case.experts or 0, "used": case.used or 0, **columns},
        "bias": {"has_bias": case.bias},
        "activation": {"activation": ACTIVATION_CODES[case.activation]},
        "a_batch": {"a_batch": case.a_batch},
        "scale_type": {"scale_type": _SCALE_TYPE_CODES[scales.type if scales else "f16"]},
    }


def _compile(source: Path) -> bytes:
    compiler = next(filter(None, map(shutil.which, _COMPILERS)), None)
    if compiler is None:
        raise UnavailableError(
            f"{source.name} is GLSL, which needs glslang on PATH (conda-forge's glslang, Debian's "
            "glslang-tools or the Vulkan SDK); a kernel in SPIR-V needs nothing"
        )
    source = source.absolute()
    with tempfile.TemporaryDirectory() as directory:
        binary, rule = Path(directory, "kernel.spv"), Path(directory, "kernel.d")
        done = _run(compiler, source, "--target-env", "vulkan1.2", "--depfile", str(rule), "-o", str(binary))
        if done.returncode == 0:
            for path in code_files.dependencies(os.fsdecode(rule.read_bytes())):
                code_files.note(path)
            return binary.read_bytes()
    # A failure leaves no dependency file, but the preprocessor's marks and the errors name what was read.
    for marked, blamed in _NAMED_FILE.findall(done.stdout + _run(compiler, source, "-E").stdout):
        if (path := Path(marked or blamed)).is_relative_to(source.parent) and path.is_file():
            code_files.note(path)
    lines = [line.removeprefix("ERROR: ").strip() for line in done.stdout.splitlines()]
    located = [line for line in lines if ": '" in line and "compilation terminated" not in line]
    error = code_files.MissingFileError if "Could not process include" in done.stdout else InputError
    raise error("\n".join([f"{source.name} does not compile:", *(located or filter(None, lines))]))


def _run(compiler: str, source: Path, *options: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [compiler, "--quiet", "-S", "comp", *options, source],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
