"""Finds the CUDA devices and describes each as a target."""

from wdsl.hardware.cuda import driver
from wdsl.hardware.cuda.visible import visible_uuids
from wdsl.model import Target

_NAME_BYTES = 256
_FIRST_WITH = {"int_dot": 61, "mma": 80, "mma_f8": 89}
"""A GPU has each of these features from this compute capability on."""
_HOPPER = 90


def targets(backend: str, versions: dict[str, str] | None = None, family: str | None = None) -> list[Target]:
    """Describe the devices for this backend, or for a library on top of CUDA."""
    driver.api()
    return [
        _describe(backend, index, uuid, versions or {}, family) for index, uuid in enumerate(visible_uuids())
    ]


def features(capability: int) -> tuple[str, ...]:
    later = (feature for feature, first in _FIRST_WITH.items() if capability >= first)
    return ("fp64", "ptx", *later, *(["wgmma", "clusters"] if capability == _HOPPER else []))


def _describe(backend: str, index: int, uuid: str, versions: dict[str, str], family: str | None) -> Target:
    device = driver.call("cuDeviceGet", index)

    def attribute(name: str) -> int:
        key = getattr(driver.api().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(driver.call("cuDeviceGetAttribute", key, device))

    capability = 10 * attribute("COMPUTE_CAPABILITY_MAJOR") + attribute("COMPUTE_CAPABILITY_MINOR")
    memory_bytes = driver.call("cuDeviceTotalMem", device)
    return Target(
        backend=backend,
        index=index,
        name=driver.call("cuDeviceGetName", _NAME_BYTES, device).partition(b"\0")[0].decode(),
        type="gpu",
        family=family,
        vendor="nvidia",
        driver="CUDA {}.{}".format(*driver.version()),
        integrated=bool(attribute("INTEGRATED")),
        uuid=uuid,
        features=features(capability),
        limits={
            "shared_bytes": attribute("MAX_SHARED_MEMORY_PER_BLOCK"),
            "invocations": attribute("MAX_THREADS_PER_BLOCK"),
            "compute_units": attribute("MULTIPROCESSOR_COUNT"),
            "buffer_bytes": memory_bytes,
            "compute_capability": capability,
            "ptx_shared_bytes": attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        },
        memory_bytes=memory_bytes,
        cache_bytes=attribute("L2_CACHE_SIZE"),
        device_clock=True,
        versions=versions,
    )
