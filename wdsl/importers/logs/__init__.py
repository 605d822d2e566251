"""Reads what libraries and their benchmarks write about the products that they ran.

vulkan_perf, backend_ops       read ggml's logs
onednn, benchdnn, row_major    read oneDNN's logs and batch files, and turn their row-major products
mkl, rocblas, cublaslt         read the logs of oneMKL, of rocBLAS and hipBLASLt, and of cuBLASLt
torch_trace, torch_ops         read a trace of PyTorch's profiler, and the operators in it
tunableop                      reads the files of PyTorch's TunableOp
"""
