"""Opens a device and its queue, and frees what one case made on it."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from wdsl.base.errors import UnavailableError
from wdsl.hardware.vulkan.discovery import Adapter, FeatureChain, adapters
from wdsl.hardware.vulkan.extensions import CALIBRATED_TIMESTAMPS, FEATURE_LAYOUTS
from wdsl.hardware.vulkan.loader import checked, vk
from wdsl.model import Target

_FOREVER = 2**64 - 1


class OpenDevice:
    """A device opens with all its target's features, and lasts as long as the process unless lost."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.lost = False
        # Waking from a wait can take longer than a product. A software device needs the core, though.
        self._polling_seconds = 0.05 if adapter.target.type == "gpu" else 0.0
        wanted = {layout.extension for layout in FEATURE_LAYOUTS} | {"VK_KHR_portability_subset"}
        calibrated = sorted(CALIBRATED_TIMESTAMPS & adapter.listed_extensions)[:1]
        self.clock_spans_submissions = bool(calibrated)
        features = FeatureChain(adapter.extensions, adapter.target.features)
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=adapter.queue_family, pQueuePriorities=[1.0])
        description = vk.VkDeviceCreateInfo(
            pNext=features.head,
            pQueueCreateInfos=[queue],
            ppEnabledExtensionNames=[*sorted(wanted & adapter.listed_extensions), *calibrated],
        )
        with checked():
            self.handle = vk.vkCreateDevice(adapter.handle, description, None)
            self._queue = vk.vkGetDeviceQueue(self.handle, adapter.queue_family, 0)
            self._fences = vk.ffi.new(
                "VkFence[]", [vk.vkCreateFence(self.handle, vk.VkFenceCreateInfo(), None)]
            )

    def execute(self, submissions: Sequence[Any]) -> None:
        """Queue each `VkSubmitInfo` and wait for the last. The binding's wrappers would show in timings."""
        try:
            for submission in submissions:
                fence = self._fences[0] if submission is submissions[-1] else vk.ffi.NULL
                _succeed(vk.lib.vkQueueSubmit(self._queue, 1, vk.ffi.addressof(submission), fence))
            deadline = time.perf_counter() + self._polling_seconds
            while time.perf_counter() < deadline:
                if vk.lib.vkGetFenceStatus(self.handle, self._fences[0]) != vk.VK_NOT_READY:
                    break
            _succeed(vk.lib.vkWaitForFences(self.handle, 1, self._fences, True, _FOREVER))
            _succeed(vk.lib.vkResetFences(self.handle, 1, self._fences))
        except vk.VkErrorDeviceLost:
            self.lost = True
            raise
        except vk.VkError:
            # What was queued before the refusal still uses objects that the case is about to destroy.
            vk.lib.vkDeviceWaitIdle(self.handle)
            raise


def _succeed(result: int) -> None:
    if result != vk.VK_SUCCESS:
        raise vk.exception_codes[result]


_devices: dict[int, OpenDevice] = {}


class Scope:
    """Owns Vulkan objects on a target's device, and destroys them in reverse order on `close`."""

    def __init__(self, target: Target) -> None:
        if "vulkan_1_2" not in target.features:
            raise UnavailableError(f"{target.name} lacks Vulkan 1.2")
        if target.index not in _devices or _devices[target.index].lost:
            _devices[target.index] = OpenDevice(adapters()[target.index])
        self.target = target
        self.device = _devices[target.index]
        self._cleanup = ExitStack()
        self._pool = self.create("CommandPool", queueFamilyIndex=self.device.adapter.queue_family)

    def create(self, kind: str, **description: Any) -> Any:
        """Call `vkCreate<kind>` with these members of its `Vk<kind>CreateInfo`."""
        info = getattr(vk, f"Vk{kind}CreateInfo")(**description)
        with checked():
            handle = getattr(vk, f"vkCreate{kind}")(self.device.handle, info, None)
            return self.own(handle, getattr(vk, f"vkDestroy{kind}"))

    def own(self, handle: Any, destroy: Callable[[Any, Any, None], None]) -> Any:
        self._cleanup.callback(destroy, self.device.handle, handle, None)
        return handle

    def record(self, write: Callable[[Any], None]) -> Any:
        """Have `write` fill a new command buffer, and return its `VkSubmitInfo`."""
        request = vk.VkCommandBufferAllocateInfo(commandPool=self._pool, commandBufferCount=1)
        commands = vk.vkAllocateCommandBuffers(self.device.handle, request)[0]
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        write(commands)
        vk.vkEndCommandBuffer(commands)
        return vk.VkSubmitInfo(pCommandBuffers=[commands])

    def discard(self, submission: Any) -> None:
        vk.vkFreeCommandBuffers(self.device.handle, self._pool, 1, submission.pCommandBuffers)

    def close(self) -> None:
        with checked():
            self._cleanup.close()


def barrier(source: tuple[int, int], destination: tuple[int, int]) -> Callable[[Any], None]:
    """Return a function that records a memory barrier from one pair of stages and accesses to another."""
    memory = vk.VkMemoryBarrier(srcAccessMask=source[1], dstAccessMask=destination[1])
    none = (0, vk.ffi.NULL)
    return lambda commands: vk.lib.vkCmdPipelineBarrier(
        commands, source[0], destination[0], 0, 1, vk.ffi.addressof(memory), *none, *none
    )
