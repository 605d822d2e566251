"""Reads the weight matrices of a GGUF model, from its header alone."""

import re
from typing import BinaryIO

from wdsl.base.errors import InputError
from wdsl.formats.files import gguf
from wdsl.formats.files.entry import DamagedError, Entry, UnsupportedError
from wdsl.formats.files.lookup import parts
from wdsl.importers.problem import LeftOutError, Product, product, routed
from wdsl.importers.source import Source
from wdsl.importers.tally import Options, Tally
from wdsl.importers.text import BLOCK_BYTES, plain

MAGIC = gguf.MAGIC
SOURCE = Source(name="gguf", title="a GGUF model", block="model", is_model=True)

_LONGEST_HEADER = 128 << 20
_EMBEDDINGS = "token_embd.weight"
_NO_PRODUCT = re.compile(r"embd|embed|token_types|norm|conv|rel_b|ssm_[ad]\b|lerp|time_mix_first")


def read(start: bytes, rest: BinaryIO, tally: Tally, options: Options) -> None:
    numbers, entries = _header(start, rest)
    if (numbers.get("split.count") or 1) > 1:
        numbers, entries = _all_shards(options)
    settings = {key.partition(".")[2]: value for key, value in numbers.items()}
    used = settings.get("expert_used_count")
    has_tied_head = "output.weight" not in entries and settings.get("attention.causal", True)
    for name, entry in entries.items():
        is_head = name == _EMBEDDINGS and has_tied_head
        if len(entry.shape) < 2 or name.endswith(".bias") or (name == _EMBEDDINGS and not is_head):
            continue
        stem = name.removesuffix(".weight")
        try:
            if not is_head and (len(entry.shape) > 3 or _NO_PRODUCT.search(name)):
                raise LeftOutError("a table, a norm or a convolution")
            found = _product(stem, entry, used, ["bias"] if f"{stem}.bias" in entries else [])
            tally.add(found, name="output" if is_head else re.sub(r"^blk\.[0-9]+\.", "", stem))
        except LeftOutError as error:
            tally.leave_out(str(error), plain(name))


def _product(name: str, entry: Entry, experts_used: float | None, dropped: list[str]) -> Product:
    batch, m, k = (1, *entry.shape)[-3:]
    if not name.endswith("_exps"):
        return product(m, 1, k, batch, dropped, a=entry.type_name, b="f32")
    if not isinstance(experts_used, int):
        experts_used, dropped = batch, [*dropped, "how many experts a token uses, which is not in the file"]
    return routed(m, 1, k, int(experts_used), dropped, a=entry.type_name, b="f32")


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


def _all_shards(options: Options) -> gguf.Header:
    paths = parts(options.path) if options.path else []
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
