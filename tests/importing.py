"""Samples for `wdsl import`, and what must hold of anything that it writes."""

import io
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import wdsl
from wdsl.importers import import_file
from wdsl.language.syntax.format import format_text

SAMPLES = Path(__file__).parent / "imports"
SAMPLES_BY_SOURCE = {
    "vulkan-perf": ("vulkan-perf.log", "real-llama-bench.log"),
    "test-backend-ops": ("test-backend-ops.log", "test-backend-ops.sql"),
    "onednn": ("onednn.log", "real-pytorch-onednn.log"),
    "mkl": ("mkl.log", "real-onemkl.log"),
    "tunableop": ("tunableop.csv",),
    "rocblas": ("rocblas.log",),
    "cublaslt": ("cublaslt.log",),
    "cutlass": ("cutlass.csv",),
    "torch-trace": ("torch-trace.json",),
    "huggingface": ("config.json",),
    "benchdnn": ("benchdnn.txt",),
    "csv": ("shapes.csv",),
    "gguf": (),
}


def imported(content, **options):
    """Of a path, text or bytes."""
    content = content.encode() if isinstance(content, str) else content
    return import_file(io.BytesIO(content) if isinstance(content, bytes) else content, **options)


def entries(content, **options):
    """The cases of the import, which must compile without a warning and be in canonical layout."""
    text = imported(content, **options).text
    try:
        workload = wdsl.loads(text)
        assert format_text(text) == text
    except wdsl.InputError as error:
        raise AssertionError(f"{error}\n{text}") from None
    assert not workload.warnings
    return workload.entries


def check_any(content, source):
    """Any file gives a sound workload or an `InputError`, whether its source is stated or not."""
    for options in ({}, {"source": source, "row_major": source == "csv"}):
        with suppress(wdsl.InputError):
            assert entries(content, **options)


def write_model(path, tensors, experts_used=None, **options):
    """A GGUF file of zeros. `tensors` gives a shape and the name of a ggml type for each name."""
    import gguf
    import numpy as np

    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_token_list(["a", "b"])
    if experts_used:
        writer.add_expert_used_count(experts_used)
    for name, (shape, type_name) in tensors.items():
        kind = gguf.GGMLQuantizationType[type_name]
        writer.add_tensor(
            name, np.zeros(gguf.quant_shape_to_byte_shape(shape, kind), np.uint8), raw_dtype=kind
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


MODEL = {
    "token_embd.weight": ((40, 256), "Q6_K"),
    "output_norm.weight": ((256,), "F32"),
    **{f"blk.{layer}.attn_q.weight": ((16, 256), "Q4_K") for layer in range(3)},
    "blk.0.attn_q.bias": ((16,), "F32"),
    "blk.0.attn_v.weight": ((8, 256), "F16"),
    "blk.0.ssm_conv1d.weight": ((8, 4), "F32"),
    "blk.0.ffn_up_exps.weight": ((6, 24, 64), "Q8_0"),
}


@cache
def _model_header():
    with tempfile.TemporaryDirectory() as directory:
        return write_model(Path(directory, "model.gguf"), MODEL, 2).read_bytes()[:800]


def damaged_model(random):
    """With bytes changed in place, so that the rest of the header stays where it belongs."""
    content = bytearray(_model_header())
    for _ in range(random.choice((0, 1, 1, 2, 5))):
        content[random.randrange(len(content))] = random.choice((0, 1, 2, 9, 34, 255, random.randrange(256)))
    return bytes(content)
