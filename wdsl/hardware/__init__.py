"""Finds devices, allocates their memory, builds programs and times launches. Nothing here knows of matmul.

    memory = HostMemory()    # Every other `Memory` is used in the same way.
    [buffer] = memory.allocate("an example", 4)
    memory.write([buffer], np.arange(4, dtype=np.uint8))
    memory.read(buffer, 2)    # [0, 1]

protocol         `Memory` and `Device`, the interfaces that backends use
cpu/             the host's memory, C compiler and threads
vulkan/          Vulkan devices
opencl/          OpenCL devices
cuda/            CUDA devices
frameworks/      the arrays of numpy, PyTorch and CuPy, and the timing of calls on them
c_source         reads the source of an OpenCL or CUDA kernel
host_target      describes the CPU as a target
device_order     numbers the GPUs, best first
build_cache      keeps compiled kernels between runs
code_files       tracks the files that a kernel is built from
shared_library   finds and binds other projects' libraries
"""
