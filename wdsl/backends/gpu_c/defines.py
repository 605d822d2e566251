"""Makes the macros that tell a matmul kernel, bundled or the user's, its case and its parameters."""

from wdsl.model import Constants, Matmul, Plan


def matmul_defines(case: Matmul, plan: Plan) -> Constants:
    defines: Constants = {
        name.upper(): getattr(case, name) for name in ("m", "n", "k", "batch", "lda", "ldb", "ldc")
    }
    types = {"A": case.a, "B": case.b, "C": case.c, "MUL": plan.mul, "ACC": plan.acc}
    for role, name in types.items():
        defines |= {f"{role}_TYPE": name.upper(), f"{role}_{name.upper()}": 1}
    for name in "abc":
        for axis, stride in zip(("BATCH", "ROW", "COLUMN"), case.tensors[name].strides, strict=True):
            defines[f"{name.upper()}_{axis}_STRIDE"] = f"((size_t){stride})"
    return {
        **defines,
        **_of_later_fields(case),
        "A_BLOCKS": case.format is not None,
        "A_K_MAJOR": case.layout[0] == "t",
        "B_K_MAJOR": case.layout[1] == "n",
        "ALPHA": _literal(case.alpha, plan.acc),
        "BETA": _literal(case.beta, plan.acc),
        **{name.upper(): value for name, value in plan.params.items()},
    }


def _of_later_fields(case: Matmul) -> Constants:
    """These are defined only where the case uses them, since a kernel that does not may have such names."""
    defines: Constants = {}
    if case.experts and case.used:
        defines |= {
            "EXPERTS": case.experts,
            "USED": case.used,
            "B_COLUMNS": case.b_columns,
            "C_COLUMNS": case.c_columns,
        }
    if case.a_batch != case.batch:
        defines["A_BATCH"] = case.a_batch
    if scales := case.tensors.get("scales"):
        defines |= {"SCALES_TYPE": scales.type.upper(), f"SCALES_{scales.type.upper()}": 1}
    if case.bias:
        defines["BIAS"] = 1
    if case.activation != "none":
        defines[f"ACTIVATION_{case.activation.upper()}"] = 1
    return defines


def _literal(number: float, accumulator: str) -> str:
    if accumulator == "i32":
        return f"({int(number)})"
    return f"({float(number).hex()}{'' if accumulator == 'f64' else 'f'})"
