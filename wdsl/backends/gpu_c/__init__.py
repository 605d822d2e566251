"""Prepares what `opencl` and `cuda` have in common. Both run the sources in `kernels/opencl`.

    with closing(Device(job.target)) as device:    # OpenCL's or CUDA's
        runnable = matmul.bundled(job, job.case, device)

defines   the macros that a matmul kernel is given
matmul    prepares a bundled kernel with its passes, and checks the launch of a user's
peak      measures a device's ceilings
"""
