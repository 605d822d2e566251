"""Reads kernels in OpenCL C or CUDA C++, and writes the macros that a device adds to them."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from wdsl.base.errors import InputError
from wdsl.model import Constants, Target

INCLUDE = re.compile(r"""\s*#\s*(?:include|import|embed)\w*\s*(?:["<]([^">]+)[">])?""")
_BRANCH_END = re.compile(r"\s*#\s*(else|elif|endif)\b[^\\]*")


class BuildError(Exception):
    """A program did not compile. The text is the compiler's first error line."""

    def __init__(self, log: str) -> None:
        lines = [line.strip() for line in log.splitlines() if line.strip()]
        errors = (line for line in lines if re.search(r"\b(error|fatal)\b", line, re.IGNORECASE))
        super().__init__(next(errors, lines[0] if lines else "the compiler gave no reason"))
        self.log = log


def read_source(path: Path) -> str:
    """Read a bundled file, with its `#include "..."`s in place."""
    lines = read_text(path).split("\n")
    included = {
        number: read_source(path.parent / found[1])
        for number, line in enumerate(lines, 1)
        if (found := INCLUDE.match(line))
    }
    return with_includes(path.name, lines, included)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot read the kernel {path}: {error.strerror}") from None


def with_includes(name: str, lines: Sequence[str], included: Mapping[int, str]) -> str:
    """Replace some lines, by number, and mark the text so that errors name the right file and line."""
    marked = [f'#line 1 "{name}"']
    for number, line in enumerate(lines, 1):
        marked.append(included.get(number, line))
        # The mark that follows an include is lost where a condition leaves the include out.
        if number in included or _BRANCH_END.fullmatch(line):
            marked.append(f'#line {number + 1} "{name}"')
    return "\n".join(marked)


def source_sha256(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()


def define_lines(defines: Constants) -> str:
    return "".join(
        f"#define {name} {int(value) if isinstance(value, bool) else value}\n"
        for name, value in defines.items()
    )


def macros(target: Target, constants: Constants) -> Constants:
    """Add what kernels may ask of the device. One that uses wgmma gives its width as `wgmma_columns`."""
    columns = int(constants.get("wgmma_columns", 0))
    return {
        **(_wgmma_defines(columns) if columns else {}),
        "SOFTWARE": target.type == "software",
        "HAS_PTX": "ptx" in target.features,
        "COMPUTE_CAPABILITY": target.limits["compute_capability"],
        **constants,
    }


def _wgmma_defines(tile_n: int) -> Constants:
    """Write the operand lists of one wgmma, which the preprocessor cannot count out."""
    sums = range(tile_n // 2)
    return {
        "WGMMA_SUMS": '"' + ", ".join(f"%{place}" for place in sums) + '"',
        "WGMMA_OPERANDS(sums)": ", ".join(f"SUM(sums[{place}])" for place in sums),
        **{f"WGMMA_INPUT_{place}": f'"%{len(sums) + place}"' for place in range(5)},
    }
