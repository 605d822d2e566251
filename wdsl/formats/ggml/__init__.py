"""Describes the bytes of ggml's block formats. Other packages mostly use it through `wdsl.formats.codec`.

>>> import numpy as np
>>> from wdsl.formats.ggml.layouts import LAYOUTS
>>> block = np.full((1, 18), 0x21, np.uint8)
>>> LAYOUTS["q4_0"].codes.read(block)[0, 14:18].tolist()
[1, 1, 2, 2]

layouts/        says where each bit lies, for the formats that wdsl encodes
readers.py      reads the numbers of the other formats, and their grids, for our own kernels
decode_only.py  decodes the other formats with the `gguf` package, and makes random blocks of them
"""
