"""Implements the `Device` protocol for Vulkan."""

from wdsl.hardware.protocol import Copies, Steps, Timer
from wdsl.hardware.vulkan import timing
from wdsl.hardware.vulkan.memory import Span, VulkanMemory
from wdsl.hardware.vulkan.pipeline import Dispatch, Pipeline
from wdsl.hardware.vulkan.spirv import Module
from wdsl.model import Constants


class Device(VulkanMemory):
    def build(self, source: Module, constants: Constants) -> Pipeline:
        return Pipeline(self, source, constants)

    def timer(self, steps: Steps[Pipeline], copies: Copies[Span], clock: str = "host") -> Timer:
        """A shader takes numbers as constants, so only the buffers among a launch's arguments are passed."""
        chains: list[list[Dispatch]] = [[] for _ in copies]
        for pipeline, launch in steps:
            names = [name for name in launch.arguments if isinstance(name, str)]
            x, y, z = (*launch.groups, 1, 1)[:3]
            descriptor_sets = pipeline.bind([[copy[name] for name in names] for copy in copies])
            for chain, descriptors in zip(chains, descriptor_sets, strict=True):
                whole = Dispatch(pipeline, descriptors, (x, y, z), 0, launch.operations, launch.waits)
                chain += timing.in_parts(whole, self.target.limits["groups"]) if launch.divisible else [whole]
        return timing.Timer(self, chains).run
