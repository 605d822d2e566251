"""Parses a Hugging Face `config.json`, and reads the settings that all architectures share."""

import json
import re
from pathlib import Path
from typing import Any

from wdsl.base.errors import InputError
from wdsl.importers.problem import LARGEST_COUNT
from wdsl.importers.text import BLOCK_BYTES, NumberedLines, blocks, lines, plain

_LONGEST_CONFIG = 8 << 20
_MOST_LAYERS = 2000
_HIDDEN = ("hidden_size", "n_embd", "n_embed", "d_model")
_MARKS = (*_HIDDEN, "model_type")
_NESTS = ("text_config", "llm_config", "language_config")
_LAYERS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers")
_EXPERTS = ("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts")
_USED = (
    *("num_experts_per_tok", "num_experts_per_token", "experts_per_token", "top_k_experts"),
    *("moe_k", "moe_topk", "moe_top_k"),
)


class MissingKeyError(InputError):
    pass


class Config(dict[str, Any]):
    def size(self, *keys: str, default: int | None = None) -> int:
        """Returns the size under the first of these keys that is set."""
        key = next((key for key in keys if self.get(key) is not None), None)
        if key is None:
            if default is None:
                raise MissingKeyError(f"it has no `{keys[0]}`")
            return default
        found = re.fullmatch(r"([0-9]{1,15})(?:\.0)?", str(self[key]).strip())
        if not found or int(found[1]) >= LARGEST_COUNT or (default is None and not int(found[1])):
            raise InputError(f"`{key}` is `{plain(str(self[key]), 30)}`, and not one positive integer")
        return int(found[1])

    def flag(self, *keys: str) -> bool:
        return any(str(self.get(key)).lower() in ("true", "1") for key in keys)

    def nest(self) -> str | None:
        """Names the key under which a model of several media keeps its language model."""
        return next((key for key in _NESTS if isinstance(self.get(key), dict)), None)

    def language_model(self) -> "Config":
        nest = self.nest()
        return (
            Config(self | {key: each for key, each in self[nest].items() if each is not None})
            if nest
            else self
        )

    def model_type(self) -> str:
        return str(self.get("model_type") or "").strip().lower()

    def architecture(self) -> str:
        names = self.get("architectures")
        return str(names[0]) if isinstance(names, list) and names else ""

    def dtype(self) -> str | None:
        return str(self.get("dtype") or self.get("torch_dtype") or "").strip() or None

    def hidden(self) -> int:
        return self.size(*_HIDDEN, default=0)

    def layers(self) -> int:
        if (layers := self.size(*_LAYERS, default=0)) > _MOST_LAYERS:
            raise InputError(f"it claims {layers:,} layers")
        return layers

    def experts(self) -> int:
        return self.size(*_EXPERTS, default=0)

    def experts_used(self) -> int:
        """Some configs list the number for each layer."""
        stated = {key: self.get(key) for key in _USED}
        for key, value in stated.items():
            if isinstance(value, list) and value and all(each == value[0] for each in value):
                stated[key] = value[0]
        return Config(stated).size(*_USED)


def load(path: Path) -> Config:
    with path.open("rb") as stream:
        if not (start := stream.read(BLOCK_BYTES)):
            raise InputError(f"{path.name} is empty")
        return parse(lines(blocks(start, stream)))


def parse(numbered: NumberedLines) -> Config:
    kept, length = [], 0
    for _, line in numbered:
        kept.append(line)
        if (length := length + len(line) + 1) > _LONGEST_CONFIG:
            raise InputError(f"it is over {_LONGEST_CONFIG >> 20} MiB, which no config.json is")
    text = "\n".join(kept)
    start = max(text.find("{"), 0)
    try:
        config, end = json.JSONDecoder(object_pairs_hook=_object, strict=False).raw_decode(text, start)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON: {plain(str(error), 120)}") from None
    if not isinstance(config, Config) or recognizes(text[end:].lower()):
        raise InputError("it is not one JSON object")
    return config


def _object(pairs: list[tuple[str, Any]]) -> Config:
    """Builds a JSON object. A model's settings must be unique, but its labels may differ only in case."""
    config, twice = Config(), None
    for key, value in pairs:
        # The keys of a model are in lower case, but for a few such as `H_cycles` and the names of modules.
        key = key.strip()
        if (
            first := config.setdefault(key.lower() if key.isupper() else key, value)
        ) is not value and first != value:
            twice = twice or key
    if twice is not None and not config.keys().isdisjoint(_MARKS):
        raise InputError(f"`{plain(twice)}` is set twice")
    return config


def recognizes(text: str) -> bool:
    return "{" in text and any(f'"{key}"' in text for key in _MARKS)
