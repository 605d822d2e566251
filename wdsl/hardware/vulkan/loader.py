"""Loads the Vulkan binding, makes the process's one instance, and turns on validation if asked.

Importing this raises `UnavailableError` where there is no loader.

The binding copies a structure that is nested by value or put in a list, and frees what the original pointed
to: give such a structure a name that lives until the call returns.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from wdsl.base.errors import UnavailableError

_HOW_TO_GET_A_DRIVER = (
    "install your GPU's Vulkan driver, or for a software device Debian's mesa-vulkan-drivers "
    "or conda-forge's mesa-lavapipe"
)

try:
    import vulkan as vk
except OSError:
    raise UnavailableError(
        "no Vulkan loader was found; install Debian's libvulkan1, conda-forge's libvulkan-loader, "
        f"Homebrew's vulkan-loader or the Vulkan SDK, and {_HOW_TO_GET_A_DRIVER}"
    ) from None

__all__ = ["VulkanError", "checked", "instance", "instance_function", "no_driver", "vk"]

_VALIDATION_LAYER = "VK_LAYER_KHRONOS_validation"
_PORTABILITY = "VK_KHR_portability_enumeration"
_messages: list[str] = []


class VulkanError(Exception):
    """The driver failed, or the validation layers objected."""


@contextmanager
def checked() -> Iterator[None]:
    """Turns the binding's exceptions, and any validation message so far, into ours."""
    try:
        yield
    except (vk.VkErrorOutOfDeviceMemory, vk.VkErrorOutOfHostMemory):
        raise UnavailableError("the Vulkan device has too little free memory") from None
    except vk.VkErrorDeviceLost:
        raise VulkanError(
            "the device was lost (VK_ERROR_DEVICE_LOST): a kernel faulted or outlasted the driver's watchdog"
        ) from None
    except (vk.VkError, vk.VkException) as error:
        raise VulkanError(f"the Vulkan driver returned {type(error).__name__}") from None
    if _messages:
        text = "\n".join(dict.fromkeys(_messages))
        _messages.clear()
        raise VulkanError(f"the validation layers report:\n{text}")


@cache
def instance() -> Any:
    """With WDSL_VULKAN_VALIDATE=1 it has the validation layers, and `checked` raises their every message."""
    validate = os.environ.get("WDSL_VULKAN_VALIDATE", "0") not in ("", "0")
    offered = {extension.extensionName for extension in vk.vkEnumerateInstanceExtensionProperties(None)}
    # MoltenVK is hidden from an instance that does not ask for portability drivers.
    extensions = [_PORTABILITY] if _PORTABILITY in offered else []
    application = vk.VkApplicationInfo(pApplicationName="wdsl", apiVersion=vk.VK_MAKE_VERSION(1, 3, 0))
    description = vk.VkInstanceCreateInfo(
        flags=vk.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR if extensions else 0,
        pApplicationInfo=application,
        ppEnabledLayerNames=[_VALIDATION_LAYER] if validate else None,
        ppEnabledExtensionNames=[*extensions, *(["VK_EXT_debug_utils"] if validate else [])],
    )
    try:
        handle = vk.vkCreateInstance(description, None)
    except vk.VkErrorLayerNotPresent:
        raise UnavailableError(
            "WDSL_VULKAN_VALIDATE is set, but the validation layers are missing; install Debian's "
            "vulkan-validationlayers or conda-forge's vulkan-validation-layers"
        ) from None
    except vk.VkError:
        raise no_driver() from None
    if validate:
        _listen(handle)
    return handle


def no_driver() -> UnavailableError:
    return UnavailableError(f"the Vulkan loader finds no device; {_HOW_TO_GET_A_DRIVER}")


def instance_function(name: str, signature: str) -> Any:
    """Return an extension's bare function. The binding's wrapper may be missing or leave sType unset."""
    return vk.ffi.cast(signature, vk.lib.vkGetInstanceProcAddr(instance(), name.encode()))


def _listen(handle: Any) -> None:
    def keep(severity: int, kinds: int, data: Any, user: Any) -> int:
        _messages.append(vk.ffi.string(data.pMessage).decode(errors="replace"))
        return 0

    description = vk.VkDebugUtilsMessengerCreateInfoEXT(
        messageSeverity=vk.VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT
        | vk.VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        messageType=vk.VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
        pfnUserCallback=keep,
    )
    vk.vkGetInstanceProcAddr(handle, "vkCreateDebugUtilsMessengerEXT")(handle, description, None)
