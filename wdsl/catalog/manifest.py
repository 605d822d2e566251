"""Reads the TOML manifests that `kernels/README.md` describes."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import tomli

from wdsl.base.errors import InputError
from wdsl.base.resources import bundled
from wdsl.catalog import checks
from wdsl.catalog.rows import Manifest
from wdsl.model.backend import backends


@cache
def manifest(backend: str) -> Manifest:
    """Read all of a backend's bundled manifests as one."""
    paths = sorted(bundled("kernels").glob(backends()[backend].manifests))
    parts = [read_manifest(path, is_bundled=True) for path in paths]
    return Manifest(
        tuple(kernel for part in parts for kernel in part.kernels),
        tuple(tuned for part in parts for tuned in part.tuned),
        {feature: hint for part in parts for feature, hint in part.hints.items()},
    )


def read_manifest(path: Path, is_bundled: bool = False) -> Manifest:
    """Raises `InputError`, which gives the line of a misspelt name or a malformed expression."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        read = msgspec.convert(_with_likenesses(tomli.loads(text)), Manifest)
        checks.check(read, is_bundled)
    except OSError as error:
        raise InputError(f"cannot read the manifest {path}: {error.strerror}") from None
    except (UnicodeError, tomli.TOMLDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    except msgspec.ValidationError as error:
        raise InputError(f"{path}:{_line_of(str(error), text)}: {error}") from None
    return read


def _line_of(message: str, text: str) -> int:
    """TOML's reader keeps no places. So find the row that a message names, and in it the words it quotes."""
    start = 0
    if row := re.search(r"`\$\.(\w+)\[(\d+)\]", message):
        headers = [header.start() for header in re.finditer(rf"\[\[\s*{row[1]}\s*\]\]", text)]
        start = next(iter(headers[int(row[2]) :]), 0)
    if quoted := re.search(r"(?:unknown|unknown field|expression) `([^`\n]+)", message):
        found = re.compile(rf"(?m)^[^#\n]*?(?<!\w){re.escape(quoted[1])}(?!\w)").search(text, start)
        start = found.start() if found else start
    return text.count("\n", 0, start) + 1


def _with_likenesses(document: dict[str, Any]) -> dict[str, Any]:
    """Fill each row that has `like` from the earlier row of that name. Their tables merge key by key."""
    rows = document.get("kernel")
    earlier: list[dict[str, Any]] = []
    for place, row in enumerate(rows if isinstance(rows, list) else ()):
        if not isinstance(row, dict):
            continue
        if (name := row.pop("like", None)) is not None:
            model = next((other for other in earlier if other.get("name") == name), None)
            if model is None:
                message = f"`like` must name an earlier kernel of this file, not {name}"
                raise msgspec.ValidationError(f"{message} - at `$.kernel[{place}]`")
            for key, value in model.items():
                own = row.get(key, value)
                row[key] = value | own if isinstance(value, dict) and isinstance(own, dict) else own
        earlier.append(row)
    return document
