"""Runs calls one after another from command buffers that are recorded once, and times them on both clocks."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from wdsl.base.sizes import ceil_div
from wdsl.hardware.vulkan.loader import checked, vk
from wdsl.hardware.vulkan.pipeline import Dispatch
from wdsl.hardware.vulkan.scope import Scope, barrier
from wdsl.model import Timing

SUBMISSION_OPERATIONS = 2**39
"""A display's watchdog ends a submission after some 2 s; this much takes a slow GPU about 1 s."""
SUBMISSION_DISPATCHES = 512
_KEPT_RECORDINGS = 64

_SHADERS = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
_shader_barrier = barrier(
    (_SHADERS, vk.VK_ACCESS_SHADER_WRITE_BIT),
    (_SHADERS, vk.VK_ACCESS_SHADER_READ_BIT | vk.VK_ACCESS_SHADER_WRITE_BIT),
)


def seconds_between(start_ticks: int, end_ticks: int, valid_bits: int, nanoseconds_per_tick: float) -> float:
    return (end_ticks - start_ticks) % (1 << valid_bits) * nanoseconds_per_tick * 1e-9


def in_parts(whole: Dispatch, most_groups: int) -> Iterator[Dispatch]:
    """Split a dispatch along x into parts that each fit the device's grid and one submission.

    The parts may run at the same time.
    """
    total = whole.groups[0]
    group_operations = ceil_div(whole.operations, total)
    part = max(1, min(most_groups, SUBMISSION_OPERATIONS // group_operations))
    for first in range(0, total, part):
        groups = min(part, total - first)
        yield whole._replace(
            groups=(groups, 1, 1),
            push_word=first,
            operations=groups * group_operations,
            follows_barrier=whole.follows_barrier and first == 0,
        )


def submissions_of(dispatches: Iterable[Dispatch]) -> Iterator[list[Dispatch]]:
    """Cut the dispatches, in order, into submissions of which none has too much work."""
    current: list[Dispatch] = []
    operations = 0
    for dispatch in dispatches:
        operations += dispatch.operations
        if current and (operations > SUBMISSION_OPERATIONS or len(current) == SUBMISSION_DISPATCHES):
            yield current
            current, operations = [], dispatch.operations
        current.append(dispatch)
    yield current


class Timer:
    """Successive calls, also across runs, take the `chains` of dispatches in turn."""

    def __init__(self, scope: Scope, chains: Sequence[Sequence[Dispatch]]) -> None:
        self._scope = scope
        self._chains = chains
        self._next_chain = 0
        self._recordings: dict[tuple[int, int], list[Any]] = {}
        self._queries = None
        if scope.target.device_clock:
            self._queries = scope.create("QueryPool", queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=2)

    def run(self, calls: int) -> Timing:
        with checked():
            submissions = self._recording(self._next_chain, calls)
            self._next_chain = (self._next_chain + calls) % len(self._chains)
            start = time.perf_counter()
            self._scope.device.execute(submissions)
            host_seconds = time.perf_counter() - start
            if self._queries and len(submissions) > 1 and not self._scope.device.clock_spans_submissions:
                return Timing(host_seconds, host_seconds)
            return Timing(host_seconds, self._device_seconds())

    def _recording(self, first_chain: int, calls: int) -> list[Any]:
        if (first_chain, calls) not in self._recordings:
            if len(self._recordings) == _KEPT_RECORDINGS:
                for submission in self._recordings.pop(next(iter(self._recordings))):
                    self._scope.discard(submission)
            chains = (self._chains[(first_chain + call) % len(self._chains)] for call in range(calls))
            parts = list(submissions_of(dispatch for chain in chains for dispatch in chain))
            self._recordings[first_chain, calls] = [
                self._record(part, first=part is parts[0], last=part is parts[-1]) for part in parts
            ]
        return self._recordings[first_chain, calls]

    def _record(self, dispatches: list[Dispatch], first: bool, last: bool) -> Any:
        def write(commands: Any) -> None:
            if first and self._queries:
                vk.vkCmdResetQueryPool(commands, self._queries, 0, 2)
                vk.vkCmdWriteTimestamp(commands, vk.VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, self._queries, 0)
            for dispatch in dispatches:
                if dispatch.follows_barrier:
                    _shader_barrier(commands)
                dispatch.record(commands)
            if last and self._queries:
                vk.vkCmdWriteTimestamp(commands, vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, self._queries, 1)

        return self._scope.record(write)

    def _device_seconds(self) -> float | None:
        if not self._queries:
            return None
        device, ticks = self._scope.device, vk.ffi.new("uint64_t[2]")
        flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
        vk.vkGetQueryPoolResults(device.handle, self._queries, 0, 2, 16, ticks, 8, flags)
        adapter = device.adapter
        return seconds_between(ticks[0], ticks[1], adapter.timestamp_bits, adapter.nanoseconds_per_tick)
