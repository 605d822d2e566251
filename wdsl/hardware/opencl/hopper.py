"""Lets an OpenCL binary use the instructions of `kernels/opencl/matmul/ptx_hopper.h`."""

import re

_OLDEST_PTX = (8, 5)
"""Earlier versions count a tensor map's strides in other units."""


def retarget(ptx: bytes) -> bytes:
    """Edit a binary to target sm_90a, with Hopper's instructions uncovered.

    NVIDIA's binaries are PTX text.
    """

    def new_enough(version: re.Match[bytes]) -> bytes:
        return b".version %d.%d" % max(_OLDEST_PTX, (int(version[1]), int(version[2])))

    ptx = re.sub(rb"\.version (\d+)\.(\d+)", new_enough, ptx, count=1)
    return re.sub(rb"\.target sm_\w+", b".target sm_90a", ptx, count=1).replace(b"//sm_90a ", b"")
