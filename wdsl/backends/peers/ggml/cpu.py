"""Sets up ggml's CPU backend as llama.cpp does, with one lasting threadpool and repacked weights."""

from ctypes import POINTER, c_int, c_void_p, create_string_buffer
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from wdsl.backends.peers.ggml.api import Feature
from wdsl.backends.peers.ggml.arithmetic import Arithmetic
from wdsl.backends.peers.ggml.build import Build
from wdsl.devices.host_target import host_target
from wdsl.model import Job, Plan, Target

_THREADPOOL_PARAMS_BYTES = 8192
"""This is ample room for a struct that holds a byte for each possible thread."""


def probe(build: Build) -> list[Target]:
    module = build.load_module("cpu")
    features = _features(build, module.ggml_backend_cpu_reg())
    return [replace(host_target("ggml", features, build.versions("cpu", module.file)), family="cpu")]


class CpuDevice:
    def __init__(self, build: Build, job: Job) -> None:
        self._build = build
        module = build.load_module("cpu")
        self._registry = registry = module.ggml_backend_cpu_reg()
        self._details = {"library": Path(module.location).name, "built_for": " ".join(job.target.features)}
        self.backend = build.start_backend(registry)

        threads = job.plan.threads
        params = create_string_buffer(_THREADPOOL_PARAMS_BYTES)
        build.base.ggml_threadpool_params_init(params, threads)
        self._threadpool = module.bind("ggml_threadpool_new", (c_void_p, c_void_p))(params)
        self._free_threadpool = module.bind("ggml_threadpool_free", (None, c_void_p))
        module.bind("ggml_backend_cpu_set_n_threads", (None, c_void_p, c_int))(self.backend, threads)
        attach = module.bind("ggml_backend_cpu_set_threadpool", (None, c_void_p, c_void_p))
        attach(self.backend, self._threadpool)

    def repacking_buffer_types(self) -> list[int]:
        name = "ggml_backend_dev_get_extra_bufts"
        listed = self._build.extension(self._registry, name, POINTER(c_void_p), c_void_p)
        device = self._build.base.ggml_backend_reg_dev_get(self._registry, 0)
        return list(takewhile(bool, listed(device))) if listed else []

    def describe(self, plan: Plan, arithmetic: Arithmetic) -> Plan:
        if arithmetic.activation_block:
            plan = replace(plan, activation_block=arithmetic.activation_block)
        return replace(plan, details=plan.details | self._details)

    def close(self) -> None:
        self._build.base.ggml_backend_free(self.backend)
        self._free_threadpool(self._threadpool)


def _features(build: Build, registry: int) -> tuple[str, ...]:
    """List what the library was compiled for, such as `avx2`, `llamafile` and `repack`."""
    listed = build.extension(registry, "ggml_backend_get_features", POINTER(Feature), c_void_p)
    features = takewhile(lambda feature: feature.name, listed(registry)) if listed else ()
    return tuple(feature.name.decode().lower() for feature in features)
