"""Runs other projects' libraries on the same operands and under the same checks as our own kernels.

    matmul x { shape = 64x8x256; backend = cpu; baseline = numpy }

numpy            numpy's matmul
python/          the user's own Python function, on numpy's, PyTorch's or CuPy's arrays
torch/           PyTorch's matmul, on any of its devices
humming/         Humming's kernels for quantized weights
ggml/            ggml, on any backend of its build
cublas/          NVIDIA's cuBLASLt
mkl              oneMKL on the CPU
sycl             oneMKL on a SYCL device
clblast          CLBlast on an OpenCL device
iree             IREE's mmt4d micro-kernels
gemm             the `Runnable` that the BLAS-like libraries share
scaled_b         quantizes b to e4m3 for the libraries that leave that to their caller
library_hashes   tells builds of a library apart
"""
