"""The `Runnable`: it chooses how the weights lie, and finds out the arithmetic that follows."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import cast

from msgspec.structs import replace

from wdsl.backends import require_stated
from wdsl.backends.peers.ggml.arithmetic import Trials, loosest, trial_routings
from wdsl.backends.peers.ggml.build import Build
from wdsl.backends.peers.ggml.context import operations
from wdsl.backends.peers.ggml.device import Device
from wdsl.backends.peers.ggml.graph import Graph, unsupported
from wdsl.backends.peers.ggml.placing import Placing
from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.formats import BLOCK_FORMATS
from wdsl.model import Job, Matmul, Operands, Timing

_LAP_SECONDS = 0.002
_RACE_SECONDS = 0.1
_FEWEST_LAPS = 3


class GgmlMatmul:
    def __init__(self, build: Build, device: Device, job: Job) -> None:
        self.plan = job.plan
        self._device, self._case = device, cast(Matmul, job.case)
        self._described = False
        with ExitStack() as cleanup:
            cleanup.callback(device.close)
            self._graphs = [
                cleanup.enter_context(closing(Graph(build, device, job, placing)))
                for placing in self._placings(build, job)
            ]
            self._cleanup = cleanup.pop_all()

    def load(self, operands: Operands) -> None:
        if not self._described:
            self._keep_the_fastest(operands)
            self._describe()
        self._graphs[0].storage.load(operands)

    def overwrite(self, **operands: Array) -> None:
        for name, data in operands.items():
            self._graphs[0].storage.write(name, data)

    def read(self, name: str) -> Array:
        return self._graphs[0].storage.read(name)

    def run(self, calls: int) -> Timing:
        return self._graphs[0].run(calls)

    def close(self) -> None:
        self._cleanup.close()

    def _placings(self, build: Build, job: Job) -> list[Placing]:
        """List the ways in which to try the weights: repacked, plain, or both."""
        case, backend = self._case, self._device.backend
        if case.a in BLOCK_FORMATS and not build.has_format(case.a):
            raise UnavailableError(f"this version of ggml has no {case.a}")
        padded = max(case.lda, case.ldb) > case.k  # The repacked kernels take rows for contiguous.
        offered = [] if padded else self._device.repackings()
        repacking = [each for each in offered if not unsupported(build, backend, case, each.buffer_type)][:1]
        default_type = build.base.ggml_backend_get_default_buffer_type(backend)
        lacking = unsupported(build, backend, case, default_type)
        plain = [] if lacking else [Placing(default_type)]
        repack = case.backend.repack
        if repack is None:
            repack = {"true": True, "false": False}.get(job.first_details.get("repack", ""))
        if allowed := {True: repacking, False: plain, None: repacking + plain}[repack]:
            return allowed
        shape = f"{case.m}x{case.n}x{case.k}"
        shape += f" for {case.experts:,} experts" if case.experts else ""
        shape += " with padded rows" if padded else ""
        if repack:
            raise UnavailableError(f"ggml does not repack {case.a} at {shape} on this device")
        if lacking in operations(case)[1:]:
            raise UnavailableError(f"ggml has no {lacking} on this device")
        raise UnavailableError(f"ggml does not multiply {case.a} by {case.b} at {shape} on this device")

    def _keep_the_fastest(self, operands: Operands) -> None:
        if len(self._graphs) == 1:
            return
        for graph in self._graphs:
            graph.storage.load(operands)
        winner = self._graphs.pop(fastest(self._graphs))
        for loser in self._graphs:
            loser.close()
        self._graphs = [winner]

    def _describe(self) -> None:
        graph = self._graphs[0]
        repacked = graph.placing.is_repacked
        details = {"buffer": graph.buffer_name}
        if self._device.repackings():
            details["repack"] = "true" if repacked else "false"
        nodes = operations(self._case)
        if nodes != ["MUL_MAT"]:
            details["graph"] = ", ".join(nodes)
        plan = replace(
            self.plan, kernel=nodes[0].lower() + ("_repacked" if repacked else ""), details=details
        )
        graph.write_filler_weights()
        plans = []
        for ids in trial_routings(self._case):
            if ids is not None:
                graph.storage.write_first("ids", ids)
            plans.append(self._device.describe(plan, Trials(self._case, graph.first_output)))
        self.plan = loosest(plans)
        require_stated(self._case, self.plan)
        self._described = True


def fastest(graphs: Sequence[Graph]) -> int:
    """Time the graphs in turn, and give the index of the one whose best lap is best, as noise only slows."""
    best = [graph.run(1).seconds("host") for graph in graphs]
    laps, elapsed = 1, sum(best)
    while laps < _FEWEST_LAPS or elapsed < _RACE_SECONDS:
        calls = math.ceil(_LAP_SECONDS / min(best))
        seconds = [graph.run(calls).seconds("host") for graph in graphs]
        best = [min(earlier, lap / calls) for earlier, lap in zip(best, seconds, strict=True)]
        laps, elapsed = laps + 1, elapsed + sum(seconds)
    return best.index(min(best))
