"""Allocates device-local buffers, and transfers to and from them through a staging buffer."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.base.sizes import round_up
from wdsl.hardware.vulkan.loader import checked, vk
from wdsl.hardware.vulkan.scope import Scope, barrier

_ALIGNMENT = 256
"""This is the largest alignment that Vulkan lets a device ask of a buffer's offset."""
_STAGING_BYTES = 16 << 20

_DEVICE_LOCAL = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
_MAPPABLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_EVERYTHING = (
    vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | vk.VK_PIPELINE_STAGE_HOST_BIT,
    vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT,
)
_full_barrier = barrier(_EVERYTHING, _EVERYTHING)


class Span(NamedTuple):
    """A span is a range of a buffer's bytes, which a kernel can be bound to."""

    buffer: Any
    offset: int
    size: int


class VulkanMemory(Scope):
    """This is Vulkan's `Memory`. A buffer is a `Span`."""

    @cached_property
    def _staging(self) -> tuple[Any, Array]:
        """Make a buffer that the host can reach, and return it with its bytes."""
        preferences = (_MAPPABLE | vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT, _MAPPABLE)
        buffer, memory = self._buffer(_STAGING_BYTES, preferences)
        with checked():
            mapped = vk.vkMapMemory(self.device.handle, memory, 0, _STAGING_BYTES, 0)
        return buffer, np.frombuffer(mapped, np.uint8)

    def fitted_size(self, what: str, size_bytes: int) -> int:
        """Give the size of the span that holds so many bytes, or skip the case if no buffer does."""
        target = self.target
        size, limit = round_up(max(size_bytes, 1), _ALIGNMENT), target.limits["buffer_bytes"]
        if size > limit:
            raise UnavailableError(
                f"{what} takes {size:,} bytes, and a buffer on {target.name} holds at most {limit:,}"
            )
        return size

    def allocate(self, what: str, size_bytes: int, copies: int = 1) -> list[Span]:
        """The copies share buffers, since a device may allow few allocations."""
        size, limit = self.fitted_size(what, size_bytes), self.target.limits["buffer_bytes"]
        spans: list[Span] = []
        while together := min(copies - len(spans), limit // size):
            buffer, _ = self._buffer(together * size, (_DEVICE_LOCAL,))
            spans += [Span(buffer, place * size, size) for place in range(together)]
        return spans

    def after(self, buffer: Span, skipped_bytes: int) -> Span:
        return Span(buffer.buffer, buffer.offset + skipped_bytes, buffer.size - skipped_bytes)

    def write(self, buffers: Sequence[Span], data: Array) -> None:
        staging, mapped = self._staging
        for start in range(0, data.nbytes, _STAGING_BYTES):
            part = data.reshape(-1).view(np.uint8)[start : start + _STAGING_BYTES]
            mapped[: part.size] = part
            self._copy(
                [(Span(staging, 0, part.size), self.after(span, start)) for span in buffers], part.size
            )

    def read(self, buffer: Span, size_bytes: int) -> Array:
        (staging, mapped), data = self._staging, np.empty(size_bytes, np.uint8)
        for start in range(0, size_bytes, _STAGING_BYTES):
            part = data[start : start + _STAGING_BYTES]
            self._copy([(self.after(buffer, start), Span(staging, 0, part.size))], part.size)
            part[:] = mapped[: part.size]
        return data

    def _copy(self, pairs: list[tuple[Span, Span]], size: int) -> None:
        def write(commands: Any) -> None:
            _full_barrier(commands)
            for source, destination in pairs:
                region = vk.VkBufferCopy(source.offset, destination.offset, size)
                vk.vkCmdCopyBuffer(commands, source.buffer, destination.buffer, 1, region)
            _full_barrier(commands)

        with checked():
            submission = self.record(write)
            self.device.execute([submission])
            self.discard(submission)

    def _buffer(self, size: int, preferences: tuple[int, ...]) -> tuple[Any, Any]:
        """Make a buffer in the first memory type that holds it and meets the earliest preference."""
        device = self.device
        usage = vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
        buffer = self.create("Buffer", size=size, usage=usage | vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT)
        needs = vk.vkGetBufferMemoryRequirements(device.handle, buffer)
        fitting = (
            index
            for wanted in preferences
            for index, (flags, heap_bytes) in enumerate(device.adapter.memory_types)
            if needs.memoryTypeBits >> index & 1 and flags & wanted == wanted and needs.size <= heap_bytes
        )
        if (memory_type := next(fitting, None)) is None:
            raise UnavailableError(f"no memory heap of {self.target.name} holds {needs.size:,} bytes")
        with checked():
            request = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=memory_type)
            memory = self.own(vk.vkAllocateMemory(device.handle, request, None), vk.vkFreeMemory)
            vk.vkBindBufferMemory(device.handle, buffer, memory, 0)
        return buffer, memory
