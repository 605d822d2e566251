"""Reads a checkpoint's config or index."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from wdsl.base.errors import InputError
from wdsl.formats.files import lookup

_LONGEST = 256 << 20


def read(path: Path) -> dict[str, Any]:
    return _read(path, lookup.identity(path))


@lru_cache(maxsize=16)
def _read(path: Path, known_as: lookup.Identity) -> dict[str, Any]:
    if known_as[1] > _LONGEST:
        raise InputError(f"{path} is damaged: it has {known_as[1]:,} bytes")
    try:
        # Real configs hold `Infinity`, which msgspec's parser refuses.
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: it does not parse as JSON: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is damaged: it holds no JSON object")
    return content
