"""Compiles C for this machine's CPU, and gives it memory and threads to run on.

    target = discovery.cpu_target()
    library = toolchain.load_library(bundled("kernels", "cpu", "peak.c"), target.features)

discovery   describes the CPU as a target
features    detects the instruction sets, and names them for compilers
toolchain   finds a C compiler, and builds and loads libraries
memory      allocates buffers that start on a cache line
team        runs a kernel's tasks on several threads
"""
