"""Builds and times OpenCL kernels, through pyopencl.

    with closing(Device(discovery.targets()[0])) as device:
        program = device.build("kernel void one(global int *x) { *x = 1; }", {})
        [x] = device.allocate("x", 4)
        timer = device.timer([(program, Launch("one", ("x",), (1,), (1,)))], [{"x": x}])
        timer(10)    # the `Timing` of ten calls

device       the `Device` that backends use
discovery    finds the devices, and describes each as a target
memory       a case's queue and buffers
program      builds source, or loads a cached binary
includes     puts in place the files that a user's kernel includes
hopper       edits a binary so that it can use wgmma
launch       enqueues the kernels of a call
timing       runs calls in batches, and times them
head_start   keeps the device busy while the host enqueues short calls
loader       the OpenCL loader's own functions
"""
