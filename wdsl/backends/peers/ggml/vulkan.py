"""Sets the path of ggml's Vulkan backend, and reports the one that a case takes."""

import os
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple, cast

from msgspec.structs import replace

from wdsl.backends.peers.ggml.arithmetic import Trials
from wdsl.backends.peers.ggml.build import Build, holds_text
from wdsl.backends.peers.ggml.placing import Placing
from wdsl.backends.peers.ggml.shaders import Abilities, shader_for
from wdsl.base.errors import UnavailableError
from wdsl.hardware.vulkan.visibility import LOADER_NUMBERS
from wdsl.model import Job, Matmul, Plan, Target

_PATH_VARIABLES = (
    "GGML_VK_DISABLE_COOPMAT2",
    "GGML_VK_DISABLE_COOPMAT",
    "GGML_VK_DISABLE_INTEGER_DOT_PRODUCT",
    "GGML_VK_DISABLE_MMVQ",
    "GGML_VK_FORCE_MMVQ",
)
"""Each of these acts by being set, even to nothing."""
_NO_NARROW_TILES = "GGML_VK_DISABLE_NARROW_MUL_MAT"
_DEVICE_LINE = re.compile(r"ggml_vulkan: 0 = (?P<device>.*?) \| (?P<facts>.*)")
_COOPMAT2_FEATURES = {
    *("coopmat2", "coopmat2_flexible", "coopmat2_reductions", "coopmat2_conversions"),
    *("coopmat2_per_element", "coopmat2_tensor_addressing", "coopmat2_block_loads"),
}


class _Started(NamedTuple):
    registry: int
    device: str
    facts: dict[str, str]
    """These come from ggml's start-up line: `fp16`, `bf16`, `int dot` and `matrix cores`."""
    variables: list[str]
    narrow_tiles: bool


def probe(build: Build) -> list[Target]:
    """The devices come from our own Vulkan backend.

    ggml's reads its variables once, as it starts, and some versions abort where there is no driver.
    """
    versions = build.versions("vulkan", build.module_files("vulkan")[0])
    from wdsl.hardware.vulkan.discovery import adapters

    return [
        replace(
            target,
            backend="ggml",
            family="vulkan",
            features=target.features + ("whole_coopmat2",) * (set(target.features) >= _COOPMAT2_FEATURES),
            device_clock=False,
            versions=target.versions | versions,
        )
        for target in (adapter.target for adapter in adapters())
    ]


class VulkanDevice:
    replays_graphs = False

    def __init__(self, build: Build, job: Job) -> None:
        from wdsl.hardware.vulkan.discovery import adapters

        self._build = build
        self._case = cast(Matmul, job.case)
        if job.plan.path:
            for name in _PATH_VARIABLES:
                os.environ.pop(name, None)
            os.environ.update(job.plan.environment)
        # This narrows the user's list to one device. It also brings back a software one, which ggml hides.
        os.environ[LOADER_NUMBERS] = str(adapters()[job.target.index].loader_index)
        self._started = _start(build)
        if not self._started.device.startswith(job.target.name):
            raise UnavailableError(f"ggml opened {self._started.device}, not {job.target.name}")
        self.backend = build.start_backend(self._started.registry)
        self._target = job.target

    def repackings(self) -> list[Placing]:
        return []

    def describe(self, plan: Plan, trials: Trials) -> Plan:
        facts, cores = self._started.facts, self._matrix_cores()
        abilities = Abilities(
            matrix_cores=cores,
            vendor=self._target.vendor,
            fp16=facts.get("fp16") != "0",
            bf16=facts.get("bf16") == "1",
            narrow_tiles=self._started.narrow_tiles,
        )
        block = trials.activation_block()
        path, kernel, mul = shader_for(self._case, abilities, quantizes=block is not None)
        details = {"int dot": facts.get("int dot", "0"), "matrix cores": cores}
        if self._started.variables:
            details["variables"] = " ".join(self._started.variables)
        if plan.path not in (None, path):
            reported = ", ".join(f"{name}: {value}" for name, value in details.items())
            raise UnavailableError(
                f"ggml takes {path} ({kernel}) for this case, not {plan.path} ({reported})"
            )
        return replace(
            plan,
            path=path,
            kernel=kernel,
            mul=mul,
            acc=trials.acc(mul),
            activation_block=block,
            matrix_unit=path.startswith("coopmat"),
            details=plan.details | details,
        )

    def close(self) -> None:
        self._build.base.ggml_backend_free(self.backend)

    def _matrix_cores(self) -> str:
        """The start-up line goes by extensions alone. Opening the device, ggml may settle for less."""
        cores, features = self._started.facts.get("matrix cores", "none"), self._target.features
        if "coopmat2" in cores:
            if "whole_coopmat2" in features:
                return cores
            usable = "coopmat" in features and "GGML_VK_DISABLE_COOPMAT" not in self._started.variables
            cores = "KHR_coopmat" if usable else "none"
        return "none" if any("Disabling matrix cores" in line for line in self._build.log) else cores


@cache
def _start(build: Build) -> _Started:
    module = build.load_module("vulkan")
    registry = build.registry(module, "vulkan")
    line = next(filter(None, map(_DEVICE_LINE.match, build.log)), None)
    if not registry or not line:
        raise UnavailableError("ggml's Vulkan backend did not start; it needs a driver for Vulkan 1.2")
    facts = dict(fact.partition(": ")[::2] for fact in line["facts"].split(" | "))
    names = sorted(name for name in os.environ if name.startswith("GGML_VK_") and name != LOADER_NUMBERS)
    narrow_tiles = _NO_NARROW_TILES not in names and holds_text(Path(module.location), _NO_NARROW_TILES)
    return _Started(registry, line["device"], facts, names, narrow_tiles)
