"""Reads the console output of ggml's `test-backend-ops`."""

import math
import re

from wdsl.importers.problem import DAMAGED, LeftOutError, Product, integer, product, real, routed
from wdsl.importers.source import TextSource
from wdsl.importers.tally import Options, Tally
from wdsl.importers.text import NumberedLines

_DEVICE = re.compile(r"device description:(.*)", re.IGNORECASE)
_SIGNATURE = re.compile(r"mul_mat(_id)?\(type_a=")
_ARGUMENT = re.compile(r"(\w{1,20})=(\[[^\]]{0,80}\]|[^,]{0,40})")
_TIME = re.compile(r"runs\s{1,20}-\s{1,20}([-+.0-9e]{1,30})\s{0,20}us/run")


def read(lines: NumberedLines, tally: Tally, _: Options) -> None:
    def read_line(line: str) -> None:
        lowered = line.lower()
        if start := _SIGNATURE.search(lowered):
            arguments, closed, outcome = lowered[start.start() :].partition(")")
            if not closed:
                raise LeftOutError(DAMAGED)
            time = _TIME.search(outcome)
            found = _product(dict(_ARGUMENT.findall(arguments)), bool(start[1]))
            # `runs` counts the benchmark's repeats, not an application's calls.
            tally.add(found, 1, real(time[1]) * 1e-6 if time else None)
        elif device := _DEVICE.search(line):
            tally.name_device(device[1])

    tally.read(lines, read_line)


def _product(arguments: dict[str, str], is_routed: bool) -> Product:
    def listed(key: str) -> list[int]:
        return [integer(item.strip()) for item in arguments.get(key, "1").strip("[]").split(",")]

    m, n, k = (integer(arguments.get(key)) for key in "mnk")
    a, b = arguments.get("type_a"), arguments.get("type_b")
    if is_routed:
        return routed(m, n, k, integer(arguments.get("n_used", "1")), a=a, b=b)
    repeats = math.prod(listed("nr"))
    features = {
        "broadcast": repeats > 1,
        "permuted operands": listed("per") != sorted(listed("per")),
        "strided views": arguments.get("k_v", arguments.get("v", "0")) != "0",
        "several outputs": arguments.get("o", "1") != "1",
    }
    dropped = [feature for feature, is_used in features.items() if is_used]
    return product(m, n, k, math.prod(listed("bs")) * repeats, dropped, a=a, b=b)


SOURCE = TextSource(
    name="test-backend-ops",
    title="a test-backend-ops log",
    block="ggml",
    read=read,
    recognizes=_SIGNATURE.search,
    mark="device description:",
    advice="`test-backend-ops perf -o MUL_MAT` prints them",
)
