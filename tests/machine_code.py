"""Finds where Hopper's machine code touches a register that a product in flight still uses.

NVIDIA's assembler has moved such instructions ahead of their wait, and only a GPU would show the wrong sums.
"""

import re
import subprocess

from tests.harness import missing

_PRODUCT = re.compile(r"\wGMMA\.64x(\d+)x\S+ R(\d+), (?:R(\d+),)?")
_WAIT = re.compile(r"WARPGROUP\.DEPBAR\.LE gsb0, 0x(\d)")
_WRITES = re.compile(r"(?:@\S+ )?\S+ (?:P\w, )?R(\d+)")


def touches_in_flight(lines):
    """Follow every path. A state is a line and the groups in flight, the open one last."""
    assert any(_PRODUCT.match(line) for line in lines)
    found, seen, waiting = set(), set(), [(0, ((),))]
    while waiting:
        state = number, groups = waiting.pop()
        if state in seen:
            continue
        seen.add(state)
        line = lines[number]
        if product := _PRODUCT.match(line):
            groups = (*groups[:-1], (*groups[-1], _registers(product))) + ((),) * ("gsb0" in line)
        elif wait := _WAIT.match(line):
            groups = groups[-1 - int(wait[1]) :]
        elif any(_touches(line, *used) for group in groups for used in group):
            found.add(line)
        if branch := re.search(r"BRA.*`\((\S+)\)", line):
            waiting.append((lines.index(f"{branch[1]}:"), groups))
        if not re.match(r"EXIT|RET|BRA `", line):
            waiting.append((number + 1, groups))
    return sorted(found)


def instructions(cubin, kernel="matmul"):
    """The lines of one kernel in this file."""
    from cuda.pathfinder import find_nvidia_binary_utility

    program = find_nvidia_binary_utility("nvdisasm") or missing("nvrtc", "install nvidia-cuda-nvdisasm")
    text = subprocess.check_output([program, "--print-code", cubin], text=True)
    code = text.partition(f"\n.text.{kernel}:")[2].partition("\n//-----")[0]
    return [re.sub(r"/\*.*?\*/", "", line).strip() for line in code.splitlines()]


def _registers(product):
    """A product changes its sums, and may read a fragment of A."""
    columns, sums, fragment = (int(part or -4) for part in product.groups())
    return range(sums, sums + columns // 2), range(fragment, fragment + 4)


def _touches(line, sums, fragment):
    """Fragments are aligned as the widest result is, so a result's first register tells where it lies."""
    written = _WRITES.match(line)
    is_written = written and int(written[1]) in fragment
    return is_written or any(int(number) in sums for number in re.findall(r"\bR(\d+)", line))
