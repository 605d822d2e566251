"""Reads the JSON that `export_chrome_trace` writes for `torch.profiler.profile(record_shapes=True)`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import msgspec
from msgspec import Struct, field

from wdsl.base.errors import InputError
from wdsl.importers.logs.torch_ops import OPERATORS, Input, product_of
from wdsl.importers.problem import DAMAGED, LeftOutError
from wdsl.importers.source import TextSource
from wdsl.importers.tally import Options, Tally
from wdsl.importers.text import NumberedLines, plain

_OTHER_PRODUCTS = re.compile(
    r"aten::(?:_scaled_dot_product_\w+(?<!_math)|_?addbmm_?|_\w+_mm\w*|mkldnn_linear|convolution)"
    r"|(?!aten::)\w+::\w*(?:gemm|linear|matmul|_mm)\w*"
)
"""These operators multiply matrices in ways that a trace does not describe well enough."""


class _Arguments(Struct, gc=False):
    operator_id: int | None = field(name="External id", default=None)
    """A kernel has the id of the innermost operator that launched it."""
    device: Any = None
    types: Any = field(name="Input type", default=None)
    sizes: Any = field(name="Input Dims", default=None)
    strides: Any = field(name="Input Strides", default=None)
    values: Any = field(name="Concrete Inputs", default=None)


class _Event(Struct, gc=False):
    name: str = ""
    cat: str = ""
    pid: int | str = 0
    tid: int | str = 0
    ts: float = 0
    dur: float = 0
    """`ts` and `dur` are in microseconds."""
    args: _Arguments = field(default_factory=_Arguments)


class _Device(Struct):
    id: int = 0
    name: str = ""


class _Trace(Struct, rename="camel"):
    trace_events: list[_Event]
    device_properties: list[_Device] = []


def read(lines: NumberedLines, tally: Tally, _: Options) -> None:
    trace = _decoded("".join(line for _, line in lines))
    kernels: dict[int | None, list[_Event]] = defaultdict(list)
    for event in trace.trace_events:
        if event.cat.lower() == "kernel":
            kernels[event.args.operator_id].append(event)
    has_gpu = bool(kernels or trace.device_properties)
    kernels.pop(None, None)
    for call, *inner in _calls(trace.trace_events):
        launched = [kernel for each in (call, *inner) for kernel in kernels.get(each.args.operator_id, ())]
        if launched:
            names = (each.name for each in trace.device_properties if each.id == launched[0].args.device)
            tally.name_device(next(names, ""))
        # Beside a GPU, an operator's own time may be only that of a launch.
        microseconds = sum(kernel.dur for kernel in launched) if has_gpu else call.dur
        try:
            if call.name not in OPERATORS:
                raise LeftOutError(f"{plain(call.name)}, which wdsl does not read")
            tally.add(product_of(call.name, _inputs(call.args)), 1, microseconds * 1e-6)
        except LeftOutError as error:
            tally.leave_out(str(error), f"the operator with External id {call.args.operator_id}")
        else:
            if has_gpu and not launched:
                tally.remark("the trace has a GPU, so a call with no kernel in the trace gives no time")


def _decoded(text: str) -> _Trace:
    try:
        return msgspec.json.decode(text[text.find("{") : text.rfind("}") + 1], type=_Trace, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"it is not a whole trace of PyTorch's profiler: {plain(str(error), 200)}") from None


def _calls(events: list[_Event]) -> Iterator[list[_Event]]:
    """Yields each operator that multiplies, and then those that it called, which may repeat its product."""
    threads: dict[object, list[_Event]] = defaultdict(list)
    for event in events:
        if event.cat.lower() in ("cpu_op", "operator"):
            threads[event.pid, event.tid].append(event)
    for operators in threads.values():
        operators.sort(key=lambda event: (event.ts, -event.dur))
        for call in _outermost(operators):
            # Another library's operator may only wrap PyTorch's own.
            is_wrapper = not call[0].name.startswith("aten::")
            wrapped = [each for each in call[1:] if each.name.startswith("aten::")] if is_wrapper else []
            yield from list(_outermost(wrapped)) or [call]


def _outermost(operators: list[_Event]) -> Iterator[list[_Event]]:
    call: list[_Event] = []
    for event in operators:
        # The middle of an event is safe from the rounding of its ends.
        if call and event.ts + event.dur / 2 < call[0].ts + call[0].dur:
            call.append(event)
        elif event.name in OPERATORS or _OTHER_PRODUCTS.fullmatch(event.name):
            if call:
                yield call
            call = [event]
    if call:
        yield call


def _inputs(arguments: _Arguments) -> list[Input]:
    if arguments.sizes is None or arguments.types is None:
        raise LeftOutError("its shapes were not recorded")
    try:
        types, values = (
            msgspec.convert(each or [], list[str]) for each in (arguments.types, arguments.values)
        )
        sizes, strides = (
            msgspec.convert(each or [], list[tuple[int, ...]])
            for each in (arguments.sizes, arguments.strides)
        )
    except msgspec.ValidationError:
        raise LeftOutError(DAMAGED) from None
    return [
        Input(kind or "", size or (), stride or (), value or "")
        for kind, size, stride, value in zip_longest(types, sizes, strides, values)
    ]


SOURCE = TextSource(
    name="torch-trace",
    title="a PyTorch profiler trace",
    block="torch",
    read=read,
    recognizes=re.compile(r'"traceevents"\s{0,9}:').search,
    advice="profile with `torch.profiler.profile(record_shapes=True)`, and include the CPU's activity",
)
