"""Loads and sets up the ggml of ik_llama.cpp, a fork from before ggml had a registry of backends.

It is one library, of which wdsl runs the CPU backend. Its types have ggml's ids.
"""

from collections import deque
from contextlib import closing
from ctypes import POINTER, Structure, c_int, c_void_p
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from wdsl.backends.peers.ggml import api
from wdsl.backends.peers.ggml.arithmetic import Trials
from wdsl.backends.peers.ggml.build import Build, holds_text
from wdsl.backends.peers.ggml.context import Context
from wdsl.backends.peers.ggml.cpu import with_arithmetic
from wdsl.backends.peers.ggml.placing import Placing
from wdsl.backends.peers.library_hashes import library_hashes
from wdsl.base.errors import UnavailableError
from wdsl.formats import BLOCK_FORMATS
from wdsl.hardware.host_target import host_target
from wdsl.hardware.shared_library import SharedLibrary, Signatures
from wdsl.model import Job, Matmul, Plan, Target

_SIGNATURES: Signatures = {
    **api.BASE,
    "ggml_backend_cpu_init": (c_void_p,),
    "ggml_backend_cpu_set_n_threads": (None, c_void_p, c_int),
    "iqk_repacked_type": (c_int, c_void_p),
    "iqk_repack_tensor": (None, c_void_p),
}
_FEATURES = ("sse3", "avx", "avx2", "avx_vnni", "fma", "avx512", "avx512_vnni", "avx512_bf16", "neon", "sve")
_FORMAT_NAMES = {"q1_0": "q1_0_g128"}
_REPACKED_ROWS = 16
"""It repacks rows by fours or eights, but with AVX-512 aborts unless they come in sixteens."""


class _Graph(Structure):
    """This is the start of a `ggml_cgraph`."""

    _fields_ = (
        *((name, c_int) for name in ("size", "n_nodes", "n_leafs", "n_batch")),
        ("nodes", POINTER(c_void_p)),
    )


class _Library(SharedLibrary):
    def ggml_graph_add_node(self, address: int, node: int) -> None:
        """Stand in for the function that ggml has since gained."""
        graph = _Graph.from_address(address)
        graph.nodes[graph.n_nodes] = node
        graph.n_nodes += 1


class IkBuild(Build):
    def __init__(self, file: Path) -> None:
        self.base, self.log, self._file = _Library(file, _SIGNATURES), deque(), file

    def has_format(self, name: str) -> bool:
        return super().has_format(_FORMAT_NAMES.get(name, name))

    def module_files(self, family: str) -> list[Path]:
        if family != "cpu":
            raise UnavailableError(f"wdsl runs ik_llama.cpp only on the CPU, not with device = {family}")
        return [self._file]


def is_ik_llama(file: Path) -> bool:
    return file.stat().st_size > 0 and holds_text(file, "iqk_repack_tensor")


def probe(build: IkBuild, family: str) -> list[Target]:
    [file] = build.module_files(family)
    features = tuple(name for name in _FEATURES if build.base.bind(f"ggml_cpu_has_{name}", (c_int,))())
    versions = {"ggml": "ik_llama.cpp"} | library_hashes({"ggml": file})
    return [host_target("ggml", features, versions, family="cpu")]


class IkDevice:
    replays_graphs = False

    def __init__(self, build: IkBuild, job: Job) -> None:
        self._ggml, self._case = build.base, cast(Matmul, job.case)
        self._details = {"library": "ik_llama.cpp", "built_for": " ".join(job.target.features)}
        self.backend = int(self._ggml.ggml_backend_cpu_init())
        self._ggml.ggml_backend_cpu_set_n_threads(self.backend, job.plan.threads)

    def repackings(self) -> list[Placing]:
        """Only block formats are offered: it would repack f16 by rounding it to bf16."""
        ggml, case = self._ggml, self._case
        if case.a not in BLOCK_FORMATS or case.m % _REPACKED_ROWS:
            return []
        with closing(Context(ggml, case, 1)) as context:
            type_id = ggml.iqk_repacked_type(context.new_tensor("a"))
        if type_id == BLOCK_FORMATS[case.a].ggml_id:
            return []
        return [Placing(ggml.ggml_backend_get_default_buffer_type(self.backend), True, type_id, self._repack)]

    def describe(self, plan: Plan, trials: Trials) -> Plan:
        return replace(with_arithmetic(plan, trials), details=plan.details | self._details)

    def close(self) -> None:
        self._ggml.ggml_backend_free(self.backend)

    def _repack(self, tensor: int) -> None:
        """A tensor starts with its type, which says what to repack from and is then set to the result's."""
        c_int.from_address(tensor).value = cast(int, BLOCK_FORMATS[self._case.a].ggml_id)
        self._ggml.iqk_repack_tensor(tensor)
