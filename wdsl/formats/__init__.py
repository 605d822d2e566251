"""Describes element types and block formats, and converts values to and from them.

Importing the package loads only the tables, and not numpy.

    storage_bytes("q4_0", 64)                                  # 36
    data = codec.encode("q4_0", np.ones((8, 64), np.float32))  # [8, 36] of bytes
    codec.decode("q4_0", data).shape                           # (8, 64)

table        lists every plain type and block format
codec        converts between values, planes and the bytes of ggml's formats
served       does the same for the formats with their scales apart
matrices     reads stored matrices of either kind
planes       holds a matrix's codes and scales apart from each other
quantize     chooses the codes and scales for real values
ggml/        says where the bits lie in ggml's blocks
repacking/   reorders blocks for each backend's kernels
files/       reads tensors from npy, GGUF and safetensors files
"""

from wdsl.formats.table import (
    BLOCK_FORMATS,
    PLAIN_TYPES,
    QUANTIZED,
    SERVED_FORMATS,
    BlockFormat,
    Coding,
    PlainType,
    storage_bytes,
)

__all__ = [
    "BLOCK_FORMATS",
    "PLAIN_TYPES",
    "QUANTIZED",
    "SERVED_FORMATS",
    "BlockFormat",
    "Coding",
    "PlainType",
    "storage_bytes",
]
