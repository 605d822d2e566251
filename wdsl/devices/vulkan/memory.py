"""Device-local buffers, and transfers to and from them through a staging buffer."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.base.sizes import round_up
from wdsl.devices.vulkan.device import Scope, barrier
from wdsl.devices.vulkan.loader import checked, vk
from wdsl.model.operands import GUARD_BYTES

_ALIGNMENT = 256
"""The largest alignment that Vulkan lets a device ask of a buffer's offset."""
_STAGING_BYTES = 16 << 20

_DEVICE_LOCAL = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
_MAPPABLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_EVERYTHING = (
    vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | vk.VK_PIPELINE_STAGE_HOST_BIT,
    vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT,
)
_full_barrier = barrier(_EVERYTHING, _EVERYTHING)


class Span(NamedTuple):
    """Bytes of a buffer: what a kernel is bound to."""

    buffer: Any
    offset: int
    size: int

    def after(self, skipped_bytes: int) -> "Span":
        return Span(self.buffer, self.offset + skipped_bytes, self.size - skipped_bytes)


class Memory:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        preferences = (_MAPPABLE | vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT, _MAPPABLE)
        self._staging, memory = self._buffer(_STAGING_BYTES, preferences)
        with checked():
            mapped = vk.vkMapMemory(scope.device.handle, memory, 0, _STAGING_BYTES, 0)
        self._mapped = np.frombuffer(mapped, np.uint8)

    def allocate(self, what: str, size: int) -> Span:
        return self.allocate_copies(what, size, 1)[0]

    def allocate_copies(self, what: str, size: int, copies: int) -> list[Span]:
        """Spans of at least `size` bytes. They share buffers, since a device may allow few allocations."""
        target = self._scope.target
        size, limit = round_up(max(size, 1), _ALIGNMENT), target.limits["buffer_bytes"]
        if size > limit:
            raise UnavailableError(
                f"{what} takes {size:,} bytes, and a buffer on {target.name} holds at most {limit:,}"
            )
        spans: list[Span] = []
        while together := min(copies - len(spans), limit // size):
            buffer, _ = self._buffer(together * size, (_DEVICE_LOCAL,))
            spans += [Span(buffer, place * size, size) for place in range(together)]
        return spans

    def write(self, spans: Iterable[Span], array: Array) -> None:
        """Put the array's bytes at the start of each span."""
        data, spans = array.reshape(-1).view(np.uint8), list(spans)
        for start in range(0, data.size, _STAGING_BYTES):
            part = data[start : start + _STAGING_BYTES]
            self._mapped[: part.size] = part
            self._copy([(Span(self._staging, 0, part.size), span.after(start)) for span in spans], part.size)

    def read(self, span: Span, array: Array) -> None:
        """Fill a contiguous array from the start of the span."""
        data = array.reshape(-1).view(np.uint8)
        for start in range(0, data.size, _STAGING_BYTES):
            part = data[start : start + _STAGING_BYTES]
            self._copy([(span.after(start), Span(self._staging, 0, part.size))], part.size)
            part[:] = self._mapped[: part.size]

    def _copy(self, pairs: list[tuple[Span, Span]], size: int) -> None:
        def write(commands: Any) -> None:
            _full_barrier(commands)
            for source, destination in pairs:
                region = vk.VkBufferCopy(source.offset, destination.offset, size)
                vk.vkCmdCopyBuffer(commands, source.buffer, destination.buffer, 1, region)
            _full_barrier(commands)

        with checked():
            submission = self._scope.record(write)
            self._scope.device.execute([submission])
            self._scope.discard(submission)

    def _buffer(self, size: int, preferences: tuple[int, ...]) -> tuple[Any, Any]:
        """In the first memory type whose heap holds it and that has the flags of the earliest preference."""
        device = self._scope.device
        usage = vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
        buffer = self._scope.create("Buffer", size=size, usage=usage | vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT)
        needs = vk.vkGetBufferMemoryRequirements(device.handle, buffer)
        fitting = (
            index
            for wanted in preferences
            for index, (flags, heap_bytes) in enumerate(device.adapter.memory_types)
            if needs.memoryTypeBits >> index & 1 and flags & wanted == wanted and needs.size <= heap_bytes
        )
        if (memory_type := next(fitting, None)) is None:
            raise UnavailableError(f"no memory heap of {self._scope.target.name} holds {needs.size:,} bytes")
        with checked():
            request = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=memory_type)
            memory = self._scope.own(vk.vkAllocateMemory(device.handle, request, None), vk.vkFreeMemory)
            vk.vkBindBufferMemory(device.handle, buffer, memory, 0)
        return buffer, memory


class OperandBuffers:
    """`a` and `b` hold a span for each copy; `c` starts after the output's first guard band."""

    def __init__(self, memory: Memory, a_bytes: int, b_bytes: int, c_bytes: int, copies: int = 1) -> None:
        self._memory = memory
        self.a = memory.allocate_copies("a", a_bytes, copies)
        self.b = memory.allocate_copies("b", b_bytes, copies)
        self._guarded_bytes = c_bytes + 2 * GUARD_BYTES
        self._guarded = memory.allocate("c", self._guarded_bytes)
        self.c = self._guarded.after(GUARD_BYTES)
        self._b_bytes = b_bytes
        self._b_type = self._output_type = np.dtype(np.uint8)

    def write_a(self, a: Array) -> None:
        self._memory.write(self.a, a)

    def overwrite(self, b: Array, c: Array) -> None:
        self._memory.write(self.b, b)
        self._memory.write([self._guarded], c)
        self._b_type, self._output_type = b.dtype, c.dtype

    def stored_b(self) -> Array:
        stored = np.empty(self._b_bytes, np.uint8)
        self._memory.read(self.b[0], stored)
        return stored.view(self._b_type)

    def result(self) -> Array:
        output = np.empty(self._guarded_bytes, np.uint8)
        self._memory.read(self._guarded, output)
        return output.view(self._output_type)
