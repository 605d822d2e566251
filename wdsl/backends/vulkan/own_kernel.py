"""The user's own kernel, under the contract in `kernels/vulkan/README.md`."""

import math
import shutil
import subprocess
import tempfile
from pathlib import Path

from wdsl.backends.vulkan import spirv
from wdsl.backends.vulkan.pipeline import BINDINGS
from wdsl.case import Matmul
from wdsl.errors import InputError, UnavailableError
from wdsl.plan import Job

_COMPILERS = ("glslang", "glslangValidator")


def load(job: Job) -> spirv.Module:
    source = job.kernel_file
    try:
        code = source.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the kernel {source}: {error.strerror}") from None
    try:
        module = spirv.parse(
            code if code.startswith(spirv.MAGIC) or source.suffix == ".spv" else _compile(source)
        )
    except ValueError as error:
        raise InputError(f"{source} is not SPIR-V: {error}") from None
    if module.descriptor_sets - {0} or module.bindings - set(range(BINDINGS)):
        raise InputError(f"{source} may use only bindings 0 (a), 1 (b) and 2 (c) of set 0")
    if module.unnamed_constants:
        raise InputError(f"{source} has lost the names that its specialization constants are set by")
    return module


def grid(job: Job) -> tuple[int, int, int]:
    plan, limits = job.plan, job.target.limits
    sizes = (*plan.groups, *plan.group_size)
    if not (1 <= len(plan.groups) <= 3 and len(plan.group_size) <= 3 and min(sizes) > 0):
        raise InputError(
            f'kernel {plan.kernel} needs `groups` in its manifest, such as ["ceil_div(m, 64)", "n"]; '
            "that and any `group_size` hold one to three positive sizes"
        )
    if max(plan.groups) > limits["groups"]:
        raise UnavailableError(
            f"{max(plan.groups):,} workgroups are more than {plan.device}'s {limits['groups']:,}"
        )
    if (size := math.prod(plan.group_size)) > limits["invocations"]:
        raise UnavailableError(
            f"a workgroup of {size} is larger than {plan.device}'s {limits['invocations']}"
        )
    if plan.coop and plan.group_size and plan.group_size[0] % limits["subgroup_size"]:
        raise UnavailableError(
            f"cooperative matrices need whole subgroups of {limits['subgroup_size']} along x on "
            f"{plan.device}, and `group_size` has {plan.group_size[0]}"
        )
    x, y, z = (*plan.groups, 1, 1)[:3]
    return x, y, z


def constants(job: Job, case: Matmul, module: spirv.Module) -> dict[str, float]:
    """A constant that nothing sets is refused: a misspelt one would keep its default in silence."""
    values = {
        name: getattr(case, name) for name in ("m", "n", "k", "batch", "lda", "ldb", "ldc", "alpha", "beta")
    }
    values |= {"a_transposed": case.layout[0] == "t", "b_transposed": case.layout[1] == "t"}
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


def _compile(source: Path) -> bytes:
    compiler = next(filter(None, map(shutil.which, _COMPILERS)), None)
    if compiler is None:
        raise UnavailableError(
            f"{source.name} is GLSL, which needs glslang on PATH (conda-forge's glslang, Debian's "
            "glslang-tools or the Vulkan SDK); a kernel in SPIR-V needs nothing"
        )
    with tempfile.TemporaryDirectory() as directory:
        binary = Path(directory) / "kernel.spv"
        command = [
            compiler,
            "--quiet",
            "--target-env",
            "vulkan1.2",
            "-S",
            "comp",
            "-o",
            str(binary),
            str(source.absolute()),
        ]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode != 0:
            lines = [
                line.removeprefix("ERROR: ").strip() for line in (done.stdout + done.stderr).splitlines()
            ]
            located = [line for line in lines if ": '" in line and "compilation terminated" not in line]
            raise InputError(
                "\n".join([f"{source.name} does not compile:", *(located or filter(None, lines))])
            )
        return binary.read_bytes()
