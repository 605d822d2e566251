"""Runs other projects' libraries on the same operands and under the same checks as our own kernels.

    matmul x { shape = 64x8x256; backend = cpu; baseline = numpy }

numpy            numpy's matmul
python/          the user's own Python function, on numpy's, PyTorch's or CuPy's arrays
torch/           PyTorch's matmul, on any of its devices
humming/         Humming's kernels for quantized weights
ggml/            ggml, on the CPU and on Vulkan
cublas/          NVIDIA's cuBLASLt
mkl              oneMKL on the CPU
sycl             oneMKL on a SYCL device
clblast          CLBlast on an OpenCL device
iree             IREE's mmt4d micro-kernels
gemm             the `Runnable` that the BLAS-like libraries share
library_hashes   tells builds of a library apart
"""
