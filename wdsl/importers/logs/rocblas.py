"""Reads the bench commands and the YAML profile that rocBLAS and hipBLASLt log."""

import re
from collections import Counter
from functools import lru_cache

from wdsl.importers.problem import DAMAGED, SHARED_B, LeftOutError, Problem, Product, integer, product, real
from wdsl.importers.source import TextSource
from wdsl.importers.tally import Options, Tally
from wdsl.importers.text import NumberedLines, plain

_COMMAND = re.compile(r"(rocblas|hipblaslt|hipblas)-bench(?:\.exe)?\s(.{0,4000})")
_PROFILE = re.compile(r"\{(?=[^{}]{0,4000}function['\"]?\s{0,9}:)([^{}]{0,4000})(\}?)")
_SIGNATURES = (
    re.compile(r"-bench(?:(?<=blas-bench)|(?<=blaslt-bench))[^\n]{0,400}?-(?:size)?m[\s=]"),
    re.compile(r"function['\"]?: {0,9}['\"]?(?:rocblas_.?gemm|matmul, )"),
)
_TUNABLEOP_ROW = re.compile(r"tunableop_.*")
"""Such a row may end in a copy of hipBLASLt's YAML."""
_OPTION = re.compile(r"(?<!\S)--?([a-z]\w{0,40})(?:[\s=]{1,20}((?!--?[a-z])\S+))?")
_ENTRY = re.compile(r"(\w{1,40})['\"]?\s{0,9}:\s{0,20}['\"]?([^,'\"\s]*)")
_GEMM = re.compile(r"(?:rocblas_)?([sdhcz]?)(?:gemm|matmul)(?:_strided)?(?:_batched)?(?:_ex3?)?(?:_64)?")
_SYNONYMS = {
    **{"f": "function", "rocblas_function": "function", "r": "precision", "batch": "batch_count"},
    **{"transposea": "transa", "transposeb": "transb", "sizem": "m", "sizen": "n", "sizek": "k"},
}
_PRECISIONS = {"h": "f16", "s": "f32", "d": "f64", "c": "f32_c", "z": "f64_c"}
_REDUCED = {
    "xf32": "tf32",
    "f32_f16": "f16",
    "f32_bf16": "bf16",
    "f32_fast_f16": "f16",
    "f32_fast_bf16": "bf16",
}
"""These compute types sum in f32, and multiply in the precision beside them."""
_FEATURES = {
    "scalea": "scales",
    "scaleb": "scales",
    "scalealpha_vector": "scales",
    "grouped_gemm": "grouping",
}
_OFF = (None, "0", "false", "none")


def read(lines: NumberedLines, tally: Tally, _: Options) -> None:
    commands: Counter[Problem] = Counter()

    def read_line(line: str) -> None:
        line = line.lower()
        if (command := _COMMAND.search(line)) and "-" in command[2]:
            found = _from_command(command[1], command[2])
            tally.add(found)
            commands[found.problem] += 1
        elif "function" in line and (profile := _PROFILE.search(line)):
            if not profile[2]:
                raise LeftOutError(DAMAGED)
            values = _canonical(_ENTRY.findall(profile[1]))
            found, calls = _product(values), integer(values.get("call_count", "1"))
            # With both layers on, the profile at the end counts the calls that had a command each.
            repeated = max(0, min(calls, commands[found.problem]))
            if calls > repeated or not repeated:
                tally.add(found, calls - repeated)
            commands[found.problem] -= repeated

    tally.read(lines, read_line)


def _canonical(pairs: list[tuple[str, str]]) -> dict[str, str]:
    return {_SYNONYMS.get(key, key): value for key, value in pairs}


@lru_cache(maxsize=1024)
def _from_command(library: str, options: str) -> Product:
    defaults = {"function": "gemm", "precision": "f16_r" if library == "hipblaslt" else "f32_r"}
    return _product(defaults | _canonical(_OPTION.findall(options)))


def _product(values: dict[str, str]) -> Product:
    gemm = _GEMM.fullmatch(values.get("function", ""))
    if not gemm:
        raise LeftOutError(f"{plain(values.get('function', ''), 40)}, which is no GEMM")
    m, n, k = (integer(values.get(key)) for key in "mnk")
    batch = integer(values.get("batch_count", "1"))
    precision = gemm[1] or values.get("precision", "f32")
    a, b, c = (_type(values.get(f"{operand}_type") or precision) for operand in "abc")
    compute = _type(values.get("compute_type", "").removeprefix("c_")) or None
    dropped = [note for key, note in _FEATURES.items() if values.get(key) not in _OFF]
    dropped += [SHARED_B] if batch > 1 and values.get("stride_b") == "0" else []
    activation = values.get("activation_type")
    return product(
        m,
        n,
        k,
        batch,
        dropped,
        a=a,
        b=b,
        c=_type(values.get("d_type", "")) or c,
        layout=(values.get("transa", "n") + values.get("transb", "n")).replace("c", "t"),
        a_batch=1 if values.get("stride_a") == "0" else None,
        bias=values.get("bias_vector") not in _OFF,
        activation=None if activation in _OFF else "silu" if activation == "swish" else activation,
        mul=_REDUCED.get(compute or ""),
        acc="f32" if compute in _REDUCED else compute,
        **{key: integer(values[key]) or None for key in ("lda", "ldb", "ldc") if values.get(key)},
        **{key: real(values[key]) for key in ("alpha", "beta") if values.get(key)},
    )


def _type(spelling: str) -> str:
    name = _PRECISIONS.get(spelling, spelling).removesuffix("_r")
    return {"f8": "f8_e4m3", "bf8": "f8_e5m2"}.get(name, name)


def _recognizes(text: str) -> bool:
    text = _TUNABLEOP_ROW.sub("", text)
    return any(signature.search(text) for signature in _SIGNATURES)


SOURCE = TextSource(
    name="rocblas",
    title="a rocBLAS or hipBLASLt log",
    block="rocblas",
    read=read,
    recognizes=_recognizes,
    mark="rocblas_",
    advice="log with ROCBLAS_LAYER=2 or 4, or HIPBLASLT_LOG_MASK=32 or 64, since trace lines do not count",
)
