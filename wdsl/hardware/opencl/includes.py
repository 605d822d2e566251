"""Puts in place the files that a user's kernel includes, so that the driver itself reads none.

A driver neither says which files it read nor looks at them again before it reuses a binary. Only it knows
its own macros, though, so it is asked which `#include`s it reaches: it builds the kernel's conditions alone,
with an empty kernel for each `#include` that they let through.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from wdsl.base.errors import InputError
from wdsl.hardware import code_files
from wdsl.hardware.c_source import INCLUDE, read_text, with_includes
from wdsl.hardware.opencl.device import Device
from wdsl.model import Constants

_COMMENT = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|//[^\n]*|/\*[\s\S]*?\*/""")
_CONDITION = re.compile(r"\s*#\s*((el)?if(n?def)?|else|endif|define|undef|pragma\s+OPENCL)\b")
_MARKER = "wdsl_include"
"""With the numbers of the lines that lead to it, this names an `#include`."""


def own_source(device: Device, path: Path, defines: Constants) -> str:
    """Return the source with its includes in place. Raises `BuildError` if the conditions do not compile."""
    markers: list[str] = []
    conditions = _conditions((path,), _MARKER, markers)
    reached: list[str] = []
    if markers:
        kernels = "".join(
            f"\n#ifdef {name}\n#undef {name}\n{_empty_kernel(name)}\n#endif" for name in markers
        )
        reached = device.build(
            f"{conditions}{kernels}\n{_empty_kernel(_MARKER)}", defines
        ).kernel_names.split(";")
    return _expanded((path,), _MARKER, reached)


def _empty_kernel(name: str) -> str:
    return f"__kernel void {name}(__global int *unused) {{}}"


def _conditions(chain: tuple[Path, ...], marker: str, markers: list[str]) -> str:
    """Gather the conditions and macros of the last file in a chain of includes, and of all it may include."""
    lines, included, continued = [], {}, False
    for number, line in enumerate(_without_comments(read_text(chain[-1])), 1):
        is_kept = continued or bool(_CONDITION.match(line))
        continued = is_kept and line.endswith("\\")
        lines.append(line if is_kept else "")
        if found := INCLUDE.match(line):
            markers.append(inner := f"{marker}_{number}")
            included[number] = f"#define {inner}\n"
            with suppress(InputError):  # It is no fault unless the driver reaches it.
                longer = _longer(chain, found, number)
                code_files.read(longer[-1])  # The driver's messages must quote nothing but source code.
                included[number] += _conditions(longer, inner, markers)
    return with_includes(chain[-1].name, lines, included)


def _expanded(chain: tuple[Path, ...], marker: str, reached: Collection[str]) -> str:
    text = read_text(chain[-1])
    code_files.note(chain[-1])
    lines = _without_comments(text)
    included = {
        number: _expanded(_longer(chain, found, number), f"{marker}_{number}", reached)
        for number, line in enumerate(lines, 1)
        if f"{marker}_{number}" in reached and (found := INCLUDE.match(line))
    }
    # An `#include` may share its line with one end of a comment.
    return with_includes(chain[-1].name, lines if included else text.split("\n"), included)


def _longer(chain: tuple[Path, ...], include: re.Match[str], number: int) -> tuple[Path, ...]:
    """Extend the chain with the file that this line of its last one includes."""
    place = f"{chain[-1].name}:{number}"
    if not include[1]:
        raise InputError(f'{place}: an #include must name its file, as in #include "body.h"; choose with #if')
    path = chain[-1].parent / include[1]
    if not path.is_file():
        raise code_files.MissingFileError(f"{place}: there is no file {include[1]} to include")
    if sum(map(path.samefile, chain)) > 1:
        raise InputError(f"{path.name} includes itself")
    return (*chain, path)


def _without_comments(text: str) -> list[str]:
    """Split the text into lines without comments. The lines keep their numbers."""
    return _COMMENT.sub(lambda found: found[1] or " " + "\\\n" * found[0].count("\n"), text).split("\n")
