"""Builds and times CUDA kernels, through NVIDIA's `cuda-bindings`. It needs a driver, but no toolkit.

    with closing(Device(discovery.targets("cuda")[0])) as device:
        program = device.build("kernel void one(global int *x) { *x = 1; }", {})
        [x] = device.allocate("x", 4)
        timer = device.timer([(program, Launch("one", ("x",), (1,), (1,)))], [{"x": x}])
        timer(10)    # the `Timing` of ten calls

device      the `Device` that backends use
driver      calls the driver, and turns its errors into ours
discovery   finds the devices, and describes each as a target
visible     lists the cards in CUDA's order, for machines without `cuda-bindings` too
memory      a case's stream and buffers
compiler    builds source with NVRTC, or loads a cached binary
includes    gives the compiler the files that a user's kernel includes
graphs      captures calls in CUDA graphs, and times their replay
"""
