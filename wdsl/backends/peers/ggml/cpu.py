"""Sets up ggml's CPU backend as llama.cpp does, with one lasting threadpool."""

from ctypes import POINTER, c_int, c_void_p, create_string_buffer
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from wdsl.backends.peers.ggml.arithmetic import Trials
from wdsl.backends.peers.ggml.build import Build
from wdsl.backends.peers.ggml.placing import Placing
from wdsl.hardware.host_target import host_target
from wdsl.model import Job, Plan, Target

_THREADPOOL_PARAMS_BYTES = 8192
"""This is ample room for a struct that holds a byte for each possible thread."""


def probe(build: Build) -> list[Target]:
    module = build.load_module("cpu")
    features = build.features(build.registry(module, "cpu"))
    return [host_target("ggml", features, build.versions("cpu", module.file), family="cpu")]


def with_arithmetic(plan: Plan, trials: Trials) -> Plan:
    if block := trials.activation_block():
        return replace(plan, activation_block=block)
    if plan.loads:  # Beside f16 weights, ggml 1.0 keeps b in f32, and earlier versions narrow it.
        mul = trials.mul()
        return replace(plan, mul=mul, acc=trials.acc(mul))
    return plan


class CpuDevice:
    replays_graphs = False

    def __init__(self, build: Build, job: Job) -> None:
        self._build = build
        module = build.load_module("cpu")
        self._registry = registry = build.registry(module, "cpu")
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

    def repackings(self) -> list[Placing]:
        name = "ggml_backend_dev_get_extra_bufts"
        listed = self._build.extension(self._registry, name, POINTER(c_void_p), c_void_p)
        device = self._build.devices(self._registry)[0]
        return [Placing(each, is_repacked=True) for each in takewhile(bool, listed(device))] if listed else []

    def describe(self, plan: Plan, trials: Trials) -> Plan:
        return replace(with_arithmetic(plan, trials), details=plan.details | self._details)

    def close(self) -> None:
        self._build.base.ggml_backend_free(self.backend)
        self._free_threadpool(self._threadpool)
