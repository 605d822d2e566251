"""Builds compute pipelines, and dispatches them on spans of memory."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from wdsl.hardware.vulkan import extensions
from wdsl.hardware.vulkan.loader import checked, vk
from wdsl.hardware.vulkan.memory import Span
from wdsl.hardware.vulkan.scope import Scope
from wdsl.hardware.vulkan.spirv import Module

_STORAGE = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
_COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT
_REQUIRE_FULL_SUBGROUPS = 2


class Dispatch(NamedTuple):
    pipeline: "Pipeline"
    descriptors: Any
    groups: tuple[int, int, int]
    push_word: int = 0
    """This is the kernel's one 32-bit push constant."""
    operations: int = 0
    """This estimates the dispatch's work, so that a submission's can be bounded."""
    follows_barrier: bool = True

    def record(self, commands: Any) -> None:
        layout, point = self.pipeline.layout, vk.VK_PIPELINE_BIND_POINT_COMPUTE
        vk.lib.vkCmdBindPipeline(commands, point, self.pipeline.handle)
        vk.lib.vkCmdBindDescriptorSets(commands, point, layout, 0, 1, [self.descriptors], 0, vk.ffi.NULL)
        vk.lib.vkCmdPushConstants(commands, layout, _COMPUTE, 0, 4, vk.ffi.new("uint32_t*", self.push_word))
        vk.lib.vkCmdDispatch(commands, *self.groups)


class Pipeline:
    def __init__(self, scope: Scope, module: Module, constants: Mapping[str, Any]) -> None:
        self._scope = scope
        self._bindings = max(module.bindings, default=0) + 1
        bindings = [
            vk.VkDescriptorSetLayoutBinding(index, _STORAGE, 1, _COMPUTE) for index in range(self._bindings)
        ]
        self._set_layout = scope.create("DescriptorSetLayout", pBindings=bindings)
        self.layout = scope.create(
            "PipelineLayout",
            pSetLayouts=[self._set_layout],
            pPushConstantRanges=[vk.VkPushConstantRange(_COMPUTE, 0, 4)],
        )
        entries, data = [], bytearray()
        for identifier, value in module.specialization(constants).items():
            entries.append(vk.VkSpecializationMapEntry(identifier, len(data), len(value)))
            data += value
        pointer = vk.ffi.from_buffer(data)
        specialization = vk.VkSpecializationInfo(pMapEntries=entries, dataSize=len(data), pData=pointer)
        full_subgroups = module.cooperative and "full_subgroups" in scope.target.features
        required_size = _required_subgroup_size(scope, module)
        stage = vk.VkPipelineShaderStageCreateInfo(
            pNext=extensions.head(required_size),
            flags=_REQUIRE_FULL_SUBGROUPS if full_subgroups else 0,
            stage=_COMPUTE,
            module=scope.create("ShaderModule", codeSize=len(module.code), pCode=module.code),
            pName="main",
            pSpecializationInfo=specialization,
        )
        description = vk.VkComputePipelineCreateInfo(stage=stage, layout=self.layout)
        with checked():
            created = vk.vkCreateComputePipelines(scope.device.handle, vk.ffi.NULL, 1, description, None)
            self.handle = scope.own(created[0], vk.vkDestroyPipeline)

    def bind(self, choices: Sequence[Sequence[Span]]) -> list[Any]:
        """Make a descriptor set for each choice of spans, which fill the shader's bindings from 0 upwards."""
        device = self._scope.device.handle
        sizes = [vk.VkDescriptorPoolSize(_STORAGE, self._bindings * len(choices))]
        pool = self._scope.create("DescriptorPool", maxSets=len(choices), pPoolSizes=sizes)
        request = vk.VkDescriptorSetAllocateInfo(
            descriptorPool=pool, pSetLayouts=[self._set_layout] * len(choices)
        )
        with checked():
            sets = list(vk.vkAllocateDescriptorSets(device, request))
            for descriptors, choice in zip(sets, choices, strict=True):
                spans = choice[: self._bindings]
                write = vk.VkWriteDescriptorSet(
                    dstSet=descriptors,
                    descriptorCount=len(spans),
                    descriptorType=_STORAGE,
                    pBufferInfo=[vk.VkDescriptorBufferInfo(*span) for span in spans],
                )
                vk.vkUpdateDescriptorSets(device, 1, write, 0, None)
        return sets


def _required_subgroup_size(scope: Scope, module: Module) -> list[Any]:
    """Make the chain that holds AMD's and Intel's drivers to the subgroup size that a shader counts on."""
    adapter = scope.device.adapter
    counts_on_it = module.cooperative or "subgroup_size" in map(str.lower, module.constants)
    if not (counts_on_it and adapter.pins_subgroup_size):
        return []
    structures = extensions.chain((extensions.REQUIRED_SUBGROUP_SIZE,), adapter.extensions)
    structures[0].size = adapter.target.limits["subgroup_size"]
    return structures
