"""Rearranges a block-format matrix from its stored bytes into the order in which a backend's kernels read it.

A repacking loses nothing and is done once, before any timing. Every backend packs the same numbers in much
the same way, but orders them to suit its own loads.

    >>> import numpy as np
    >>> from wdsl.formats import BLOCK_FORMATS, codec
    >>> from wdsl.formats.matrices import Matrices
    >>> from wdsl.formats.repacking import opencl
    >>> data = codec.encode("q4_0", np.ones((8, 64), np.float32))
    >>> data.shape, opencl.repack(Matrices(BLOCK_FORMATS["q4_0"], 8, 64, {"a": data})).shape
    ((8, 36), (288,))

    packing.py       splits codes into bit planes and packs them, the scales and the factors, for all backends
    codebooks.py     packs the indexes, signs and scales of a codebook format, for the GPU backends
    codes.py         keeps the rows of an fp8 format whole, for tensor cores that multiply 8-bit floats
    cpu.py           puts the rows of a strip side by side, so that one load fills a vector
    cpu_codebook.py  does so for the formats whose codes are indexes into a grid
    opencl.py        stores each plane in panels of 128 values along k
    vulkan.py        stores each plane in panels of rows, whose size the kernel chooses
"""
