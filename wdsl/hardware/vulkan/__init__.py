"""Builds and times Vulkan compute shaders. Importing most of these modules needs the Vulkan loader.

    with closing(Device(discovery.adapters()[0].target)) as device:
        [span] = device.allocate("an example", 1024)
        pipeline = device.build(spirv.bundled_module("peak.read"), {"threads": 128, "steps": 8})

device         the `Device` that backends use
loader         the binding, the instance and the validation layers
discovery      describes each physical device as a target
extensions     reads the features and properties of extensions
visibility     hides the devices that a scheduler has not given this job
scope          opens a device, and frees what one case made on it
memory         buffers, and transfers to and from them
spirv          reads a shader's constants, bindings and capabilities
requirements   checks that a device has what a shader needs
pipeline       compute pipelines and their dispatches
timing         records dispatches in command buffers, and times them
"""
