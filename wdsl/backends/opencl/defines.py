"""The macros that tell a matmul kernel, bundled or the user's, its case, parameters and device."""

from wdsl.backends.opencl.passes import passes
from wdsl.devices.opencl import hopper
from wdsl.devices.opencl.program import Defines
from wdsl.formats import BLOCK_FORMATS
from wdsl.formats.repacking.opencl import coding_defines
from wdsl.model.kinds import Matmul
from wdsl.model.operands import geometry
from wdsl.model.plan import Plan
from wdsl.model.target import Target


def matmul_defines(case: Matmul, plan: Plan, target: Target) -> Defines:
    defines: dict[str, int | str] = {
        name.upper(): getattr(case, name) for name in ("m", "n", "k", "batch", "lda", "ldb", "ldc")
    }
    types = {"A": case.a, "B": case.b, "C": case.c, "MUL": plan.mul, "ACC": plan.acc}
    for role, name in types.items():
        defines |= {f"{role}_TYPE": name.upper(), f"{role}_{name.upper()}": 1}
    for role, stored in zip("ABC", geometry(case), strict=True):
        for axis in ("batch", "row", "column"):
            defines[f"{role}_{axis.upper()}_STRIDE"] = f"((size_t){getattr(stored, f'{axis}_stride')})"
    return {
        **defines,
        "A_BLOCKS": case.a in BLOCK_FORMATS,
        "A_K_MAJOR": case.layout[0] == "t",
        "B_K_MAJOR": case.layout[1] == "n",
        "ALPHA": _literal(case.alpha, plan.acc),
        "BETA": _literal(case.beta, plan.acc),
        **device_defines(target),
        **{name.upper(): value for name, value in plan.params.items()},
    }


def bundled_defines(case: Matmul, plan: Plan, target: Target) -> Defines:
    return {
        **matmul_defines(case, plan, target),
        **passes(case, plan)[1],
        **(coding_defines(case.a) if case.a in BLOCK_FORMATS else {}),
        **(hopper.wgmma_defines(plan.params["tile_n"]) if plan.path == "wgmma" else {}),
        "INT_DOT": plan.path == "int_dot",
        "ITEMS": plan.group_size[0],
    }


def device_defines(target: Target) -> Defines:
    return {
        "SOFTWARE": target.type == "software",
        "HAS_PTX": "ptx" in target.features,
        "COMPUTE_CAPABILITY": target.limits["compute_capability"],
    }


def _literal(number: float, accumulator: str) -> str:
    if accumulator == "i32":
        return f"({int(number)})"
    return f"({float(number).hex()}{'' if accumulator == 'f64' else 'f'})"
