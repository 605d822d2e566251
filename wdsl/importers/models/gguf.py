"""Reads the weight matrices of a GGUF model, from its header alone."""

import math
import re
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from wdsl.base.errors import InputError
from wdsl.formats.files import gguf
from wdsl.formats.files.entry import DamagedError, Entry, UnsupportedError
from wdsl.formats.files.lookup import parts
from wdsl.importers.models.collector import Collector
from wdsl.importers.models.layers import Layer, Model
from wdsl.importers.text import BLOCK_BYTES

MAGIC = gguf.MAGIC

_LONGEST_HEADER = 128 << 20
_EMBEDDINGS, _HEAD = "token_embd.weight", "output.weight"
_TABLE = re.compile(r"embd(?!_proj)|embed|token_types")
_NO_PRODUCT = re.compile(r"norm|conv|rel_b|ssm_[ad]\b|lerp|time_mix_first|_ape\b")
_INTEGERS = ("i8", "i32", *(f"ggml's type {number}" for number in (25, 27)))
"""The last two are ggml's i16 and i64."""
_BLOCK = re.compile(r"^blk\.([0-9]{1,9})\.")


def read(start: bytes, rest: BinaryIO, path: Path | None) -> Model:
    numbers, entries = _header(start, rest)
    if (numbers.get("split.count") or 1) > 1:
        numbers, entries = _all_shards(path)
    settings = {key.partition(".")[2]: value for key, value in numbers.items()}
    head = _EMBEDDINGS if _HEAD not in entries and settings.get("attention.causal", True) else _HEAD
    blocks = (settings.get("block_count") or math.inf) - (settings.get("nextn_predict_layers") or 0)
    found = Collector()
    for name, entry in entries.items():
        if len(entry.shape) < 2 or name.endswith(".bias"):
            continue
        if (block := _BLOCK.match(name)) and int(block[1]) >= blocks:
            found.leave_out("layers that predict further tokens", name)
        elif name != head and _TABLE.search(name):
            found.table_weights += math.prod(entry.shape)
        elif len(entry.shape) > 3 or _NO_PRODUCT.search(name) or entry.type_name in _INTEGERS:
            found.leave_out("a table, a norm or a convolution", name)
        else:
            stem = name.removesuffix(".weight")
            batch, m, k = (1, *entry.shape)[-3:]
            layer = Layer(
                name="output" if name == head else _BLOCK.sub("", stem),
                m=m,
                k=k,
                batch=batch,
                a=entry.type_name,
                b="f32",
                bias=f"{stem}.bias" in entries,
                is_head=name == head,
                data=(path, name) if path else None,
            )
            is_routed = stem.endswith(("_exps", "_chexps"))
            found.add(_routed(layer, settings.get("expert_used_count")) if is_routed else layer)
    return found.model(path.stem if path else "model", "the header of a GGUF file")


def _routed(layer: Layer, used: float | None) -> Layer:
    layer = replace(layer, batch=1, experts=layer.batch, b_per="slot" if "down" in layer.name else "token")
    if isinstance(used, int) and used > 0:
        return replace(layer, used=min(used, layer.experts or 1))
    return replace(
        layer, used=layer.experts, dropped=("how many experts a token uses, which is not in the file",)
    )


def _header(data: bytes, rest: BinaryIO) -> gguf.Header:
    """Nothing says how long a header is, so this reads on until it parses."""
    if not data.startswith(MAGIC):
        raise InputError("it does not start as a GGUF file does")
    while True:
        try:
            return gguf.header(data)
        except UnsupportedError as error:
            raise InputError(str(error)) from None
        except DamagedError as error:
            if not (more := rest.read(min(3 * len(data), _LONGEST_HEADER - len(data)))):
                raise InputError(f"it is damaged: {error}") from None
            data += more


def _all_shards(named: Path | None) -> gguf.Header:
    paths = parts(named) if named else []
    if not paths:
        raise InputError("it is one part of a split model; give its path, as NAME-00001-of-0000N.gguf")
    numbers: dict[str, float | None] = {}
    entries: dict[str, Entry] = {}
    for path in paths:
        if not path.is_file():
            raise InputError(f"it is one part of a split model, and {path.name} is missing")
        with path.open("rb") as stream:
            its_numbers, its_entries = _header(stream.read(BLOCK_BYTES), stream)
        numbers |= its_numbers
        entries |= its_entries
    return numbers, entries
