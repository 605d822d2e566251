"""Works out the linear layers of a transformer, from its Hugging Face `config.json`."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from wdsl.base.errors import InputError
from wdsl.importers.problem import LARGEST_COUNT, LeftOutError, product, routed
from wdsl.importers.source import TextSource
from wdsl.importers.tally import Options, Tally
from wdsl.importers.text import NumberedLines, plain

_LONGEST_CONFIG = 8 << 20
_MOST_LAYERS = 100_000
_HIDDEN = ("hidden_size", "n_embd", "n_embed", "d_model")
_MARKS = (*_HIDDEN, "model_type")
_UNGATED = (
    *("bert", "roberta", "xlm-roberta", "electra", "vit"),
    *("gpt2", "gptj", "gpt_neo", "gpt_neox", "gpt_bigcode", "opt", "bloom", "falcon", "mpt"),
    *("phi", "starcoder2", "nemotron", "persimmon", "codegen"),
)
"""These are the values of `model_type` whose feed-forward has no gate. No key says so."""


class _Layer(NamedTuple):
    name: str
    m: int
    k: int
    calls: int
    experts_used: int = 0
    has_bias: bool = False


class _Config(dict[str, Any]):
    def size(self, *keys: str, default: int | None = None) -> int:
        """Returns the size under the first of these keys that is set."""
        key = next((key for key in keys if self.get(key) is not None), None)
        if key is None:
            if default is None:
                raise InputError(f"it has no `{keys[0]}`")
            return default
        found = re.fullmatch(r"([0-9]{1,15})(?:\.0)?", str(self[key]).strip())
        if not found or int(found[1]) >= LARGEST_COUNT or (default is None and not int(found[1])):
            raise InputError(f"`{key}` is `{plain(str(self[key]), 30)}`, and not one positive integer")
        return int(found[1])

    def flag(self, *keys: str) -> bool:
        return any(str(self.get(key)).lower() in ("true", "1") for key in keys)

    def listed(self, key: str) -> list[str]:
        items = self[key] if isinstance(self.get(key), list) else []
        return [str(item).lower().removesuffix(".0") for item in items]


def read(lines: NumberedLines, tally: Tally, _: Options) -> None:
    config = _parse(lines)
    for key in ("text_config", "llm_config", "language_config"):
        if isinstance(config.get(key), dict):
            config = _Config(config | config[key])
            tally.remark(f"only the language model, `{key}`, is here")
    if config.flag("is_encoder_decoder"):
        raise InputError("it is an encoder-decoder model, whose layers wdsl does not know")
    kind = str(config.get("dtype") or config.get("torch_dtype") or "f32")
    quantization = ["quantization"] if config.get("quantization_config") else []
    for layer in _layers(config, tally):
        dropped = [*quantization, *(["bias"] if layer.has_bias else [])]
        make = routed if layer.experts_used else product
        try:
            if layer.calls > 0:
                found = make(layer.m, 1, layer.k, layer.experts_used or 1, dropped, a=kind)
                tally.add(found, layer.calls, name=layer.name)
        except LeftOutError as error:
            tally.leave_out(str(error), layer.name)


def _parse(lines: NumberedLines) -> _Config:
    kept, length = [], 0
    for _, line in lines:
        kept.append(line)
        if (length := length + len(line) + 1) > _LONGEST_CONFIG:
            raise InputError(f"it is over {_LONGEST_CONFIG >> 20} MiB, which no config.json is")
    text = "\n".join(kept)
    start = max(text.find("{"), 0)
    try:
        config, end = json.JSONDecoder(object_pairs_hook=_object, strict=False).raw_decode(text, start)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON: {plain(str(error), 120)}") from None
    if not isinstance(config, _Config) or _recognizes(text[end:].lower()):
        raise InputError("it is not one JSON object")
    return config


def _object(pairs: list[tuple[str, Any]]) -> _Config:
    """Builds a JSON object. A model's settings must be unique, but its labels may differ only in case."""
    config, twice = _Config(), None
    for key, value in pairs:
        if (first := config.setdefault(key.strip().lower(), value)) is not value and first != value:
            twice = twice or key
    if twice is not None and not config.keys().isdisjoint(_MARKS):
        raise InputError(f"`{plain(twice)}` is set twice")
    return config


def _layers(config: _Config, tally: Tally) -> Iterator[_Layer]:
    hidden = config.size(*_HIDDEN)
    layers = config.size("num_hidden_layers", "n_layer", "n_layers", "num_layers")
    if layers > _MOST_LAYERS:
        raise InputError(f"it claims {layers:,} layers")
    kinds = config.listed("layer_types") or config.listed("layers_block_type")
    others = sum(bool(re.search("linear|mamba|conv|recurrent", kind)) for kind in kinds)
    if others or any(re.match("mamba|ssm_|linear_(?:num|key|conv)|hybrid_", key) for key in config):
        tally.remark("this is a hybrid model, and its recurrent layers are not here")
    yield from _attention(config, hidden, layers - others)
    yield from _feed_forward(config, hidden, layers)
    if vocabulary := config.size("vocab_size", default=0):
        yield _Layer("head", vocabulary, hidden, 1)
    else:
        tally.remark("there is no `vocab_size`, so the head is not here")


def _attention(config: _Config, hidden: int, layers: int) -> Iterator[_Layer]:
    heads = config.size("num_attention_heads", "n_head", "n_heads")
    if rank := config.size("kv_lora_rank", default=0):
        plain_size, rotary, value = map(config.size, ("qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim"))
        if query_rank := config.size("q_lora_rank", default=0):
            yield _Layer("q_a", query_rank, hidden, layers)
        yield _Layer(
            "q_b" if query_rank else "q", heads * (plain_size + rotary), query_rank or hidden, layers
        )
        yield _Layer("kv_a", rank + rotary, hidden, layers)
        yield _Layer("kv_b", heads * (plain_size + value), rank, layers)
        yield _Layer("o", hidden, heads * value, layers)
        return
    size = config.size("head_dim", "kv_channels", default=hidden // heads)
    is_multi_query = config.flag("multi_query") and not config.flag("new_decoder_architecture")
    shared = 1 if is_multi_query else config.size("num_key_value_heads", "num_kv_heads", default=heads)
    has_bias = config.flag("attention_bias", "qkv_bias", "use_bias", "bias")
    for name, count in (("q", heads), ("k", shared), ("v", shared)):
        yield _Layer(name, count * size, hidden, layers, has_bias=has_bias)
    yield _Layer("o", hidden, heads * size, layers, has_bias=has_bias)


def _feed_forward(config: _Config, hidden: int, layers: int) -> Iterator[_Layer]:
    is_gated = str(config.get("model_type")).lower() not in _UNGATED
    has_bias = config.flag("mlp_bias", "use_bias", "bias")

    def network(prefix: str, width: int, calls: int, used: int = 0) -> Iterator[_Layer]:
        for name in ("gate", "up") if is_gated else ("up",):
            yield _Layer(prefix + name, width, hidden, calls, used, has_bias)
        yield _Layer(f"{prefix}down", hidden, width, calls, used, has_bias)

    widths = ("intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size")
    experts = config.size(
        "num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts", default=0
    )
    sparse = _sparse_layers(config, layers) if experts > 1 else 0
    if sparse < layers:
        width = config.size("intermediate_size_mlp", default=0)
        yield from network(
            "", width or config.size(*widths, default=None if is_gated else 4 * hidden), layers - sparse
        )
    if sparse:
        width = config.size("moe_intermediate_size", *widths)
        yield _Layer("router", experts, hidden, sparse)
        yield from network(
            "expert_", width, sparse, config.size("num_experts_per_tok", "experts_per_token", "moe_k")
        )
        shared = config.size(
            "n_shared_experts", "num_shared_experts", default=int("intermediate_size_mlp" in config)
        )
        if width := config.size(
            "shared_expert_intermediate_size", "shared_intermediate_size", default=shared * width
        ):
            yield from network("shared_", width, sparse)


def _sparse_layers(config: _Config, layers: int) -> int:
    first, dense = config.size("first_k_dense_replace", default=0), set(config.listed("mlp_only_layers"))
    step = (
        config.size("decoder_sparse_step", "interleave_moe_layer_step", "expert_layer_period", default=1) or 1
    )
    return sum((layer + 1) % step == 0 and str(layer) not in dense for layer in range(first, layers))


def _recognizes(text: str) -> bool:
    return "{" in text and any(f'"{key}"' in text for key in _MARKS)


SOURCE = TextSource(
    name="huggingface",
    title="a Hugging Face config.json",
    block="model",
    is_model=True,
    read=read,
    recognizes=_recognizes,
    advice="it needs the sizes of a transformer",
)
