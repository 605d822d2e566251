"""For each family of our kernels: the rules for its default parameters, and the launches of one call.

A manifest's row names its family as `planner = "nvidia.wgmma"`, which is `FAMILIES["wgmma"]` of `nvidia`.

    plan = families.with_launches(case, plan, target)
    [launch.kernel for launch in plan.launches]    # ["convert", "matmul", "reduce"]

family          what a family is, and the `Choice` that its rules work on
routed          how a GPU's kernels tile a routed product
cpu             the C kernels, which schedule their own tasks and so have only rules
opencl          the portable kernels of OpenCL and CUDA
nvidia          those for plain types on NVIDIA's tensor cores
nvidia_blocks   those for block formats there, with the tiles of Hopper's in `nvidia_block_tiles`
nvidia_matvec   the one for block formats by a few columns
opencl_passes   the launches around any product of those four modules
vulkan          the Vulkan kernels
vulkan_passes   the launches around any Vulkan product
dot4            the one launch of a dot4 kernel, on any device
"""

from importlib import import_module

from msgspec.structs import replace

from wdsl.model import Case, Dot4, Launch, Matmul, Plan, Target
from wdsl.planning.families import dot4
from wdsl.planning.families.family import Family


def named(planner: str) -> Family:
    """A family's module is imported only now, since some bring numpy with them."""
    module, _, name = planner.partition(".")
    family: Family = import_module(f"{__name__}.{module}").FAMILIES[name]
    return family


def with_launches(case: Case, plan: Plan, target: Target, shared_bytes: int = 0) -> Plan:
    """Add the launches and their scratch buffers. A row without a planner has one launch, on the tensors."""
    if isinstance(case, Dot4):
        return replace(plan, launches=(dot4.launch(case, target),))
    if plan.planner and isinstance(case, Matmul):
        return named(plan.planner).with_launches(case, plan, target)
    launch = Launch(
        plan.kernel,
        tuple(case.tensors),
        plan.groups,
        plan.group_size,
        operations=case.operations,
        shared_bytes=shared_bytes,
    )
    return replace(plan, launches=(launch,)) if plan.groups else plan
