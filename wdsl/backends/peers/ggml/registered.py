"""Runs any other backend of a build, such as CUDA, HIP, Metal or SYCL, through the devices it registers."""

from contextlib import suppress
from ctypes import c_int, c_void_p

from msgspec.structs import replace

from wdsl.backends.peers.ggml import api
from wdsl.backends.peers.ggml.arithmetic import Trials
from wdsl.backends.peers.ggml.build import Build
from wdsl.backends.peers.ggml.placing import Placing
from wdsl.base.errors import UnavailableError
from wdsl.base.host import vendor_word
from wdsl.hardware.cuda.visible import visible_uuids
from wdsl.hardware.host_target import host_target
from wdsl.model import Job, Plan, Target

_VENDORS = {"cuda": "nvidia", "hip": "amd", "sycl": "intel"}
"""These stand in where a device's name does not give its maker."""


def probe(build: Build, family: str) -> list[Target]:
    """ggml is not asked for a device's memory, as it would open every GPU of the machine to answer."""
    module = build.load_module(family)
    registry = build.registry(module, family)
    devices = build.devices(registry)
    if not devices:
        raise UnavailableError(f"ggml's {family} backend finds no device{build.last_words}")
    features, versions = build.features(registry), build.versions(family, module.file)
    return [
        replace(_target(build, device, family, uuid), index=index, features=features, versions=versions)
        for index, (device, uuid) in enumerate(zip(devices, _uuids(family, len(devices)), strict=True))
    ]


class RegisteredDevice:
    def __init__(self, build: Build, job: Job) -> None:
        self._family = family = str(job.target.family)
        registry = build.registry(build.load_module(family), family)
        self._build = build
        self.backend = build.start_backend(registry, job.target.index)
        self.replays_graphs = job.target.type == "gpu"
        set_threads = build.extension(registry, "ggml_backend_set_n_threads", None, c_void_p, c_int)
        if set_threads and job.plan.threads:
            set_threads(self.backend, job.plan.threads)

    def repackings(self) -> list[Placing]:
        return []

    def describe(self, plan: Plan, trials: Trials) -> Plan:
        block = trials.activation_block()
        if block and trials.quantizes_below_8_bits():
            raise UnavailableError(
                "ggml quantizes b to fewer than 8 bits here, which wdsl cannot verify; "
                "on CUDA, set GGML_CUDA_MMQ_PREC=q8"
            )
        mul = "i8" if block else trials.mul()
        acc = trials.acc(mul)
        matrix_unit = trials.shows_a_matrix_unit(mul, acc)
        plan = replace(plan, kernel=f"{plan.kernel}_{self._family}")
        return replace(plan, mul=mul, acc=acc, activation_block=block, matrix_unit=matrix_unit)

    def close(self) -> None:
        self._build.base.ggml_backend_free(self.backend)


def _target(build: Build, device: int, family: str, uuid: str) -> Target:
    """An accelerator that works in the host's buffers is a library for the CPU, as BLAS is."""
    ggml = build.base
    kind = ggml.ggml_backend_dev_type(device)
    if kind != api.DEVICE_GPU and ggml.ggml_backend_buft_is_host(ggml.ggml_backend_dev_buffer_type(device)):
        return host_target("ggml", family=family)
    name = ggml.ggml_backend_dev_description(device).decode(errors="replace").strip()
    vendor = vendor_word(name) or _VENDORS.get(family, "")
    integrated = kind == api.DEVICE_INTEGRATED_GPU or vendor == "apple"
    return Target(
        backend="ggml", name=name, type="gpu", family=family, vendor=vendor, integrated=integrated, uuid=uuid
    )


def _uuids(family: str, devices: int) -> list[str]:
    """ggml gives no UUIDs. Its CUDA devices are the driver's, unless GGML_CUDA_DEVICES makes up others."""
    with suppress(UnavailableError):
        if family == "cuda" and len(uuids := visible_uuids()) == devices:
            return uuids
    return [""] * devices
