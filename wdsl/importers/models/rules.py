"""Lists the tensors of the commonest architectures from their configs, so that these need no transformers.

The tests compare each of them with transformers' model. A key that matters must be stated.
"""

from collections.abc import Iterator

from wdsl.importers.models.config import Config
from wdsl.importers.models.tensors import Tensor

MODEL_TYPES = ("llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe", "deepseek_v3", "gpt2")


def cover(config: Config) -> bool:
    """A model that brings code of its own, or has another kind of head, only borrows its `model_type`."""
    settings = config.language_model()
    own = settings.model_type().replace("_", "")
    names = ("", f"{own}forcausallm", f"{own}lmheadmodel")
    inner = Config(config[nest]) if (nest := config.nest()) else config
    return settings.model_type() in MODEL_TYPES and inner.architecture().lower() in names


def tensors(config: Config) -> list[Tensor]:
    is_gpt2 = config.model_type() == "gpt2"
    hidden = config.size("hidden_size", "n_embd")
    vocabulary = (config.size("vocab_size"), hidden)
    found = [Tensor("model.embed_tokens", vocabulary)]
    if is_gpt2:
        found.append(Tensor("model.wpe", (config.size("n_positions", default=1024), hidden)))
    if not config.flag("tie_word_embeddings") and (not is_gpt2 or "tie_word_embeddings" in config):
        found.append(Tensor("lm_head", vocabulary))
    for number in range(config.size("num_hidden_layers", "n_layer")):
        parts = (
            _gpt2(config, hidden) if is_gpt2 else [*_attention(config, hidden), *_mlp(config, hidden, number)]
        )
        for name, shape, bias in parts:
            found.append(Tensor(f"model.layers.{number}.{name}", shape, bias=bias, is_transposed=False))
    return found


_Parts = Iterator[tuple[str, tuple[int, ...], bool]]
"""Each has a name and a shape, and says whether it has a bias."""


def _gpt2(config: Config, hidden: int) -> _Parts:
    width = config.size("n_inner", default=4 * hidden)
    yield "attn.c_attn", (3 * hidden, hidden), True
    yield "attn.c_proj", (hidden, hidden), True
    yield "mlp.c_fc", (width, hidden), True
    yield "mlp.c_proj", (hidden, width), True


def _attention(config: Config, hidden: int) -> _Parts:
    kind, heads = config.model_type(), config.size("num_attention_heads")
    bias = config.flag("attention_bias") and kind not in ("mistral", "mixtral", "qwen2")
    if kind == "deepseek_v3":
        yield from _latent_attention(config, hidden, heads, bias)
        return
    size = config.size("head_dim", default=None if kind == "qwen3" else hidden // heads)
    shared = config.size("num_key_value_heads", default=heads if kind == "llama" else None)
    for name, count in (("q", heads), ("k", shared), ("v", shared)):
        yield f"self_attn.{name}_proj", (count * size, hidden), bias or kind == "qwen2"
    yield "self_attn.o_proj", (hidden, heads * size), bias


def _latent_attention(config: Config, hidden: int, heads: int, bias: bool) -> _Parts:
    keys = ("kv_lora_rank", "qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim")
    rank, unrotated, rotary, value = map(config.size, keys)
    if config.get("q_lora_rank", "unstated") is None:
        yield "self_attn.q_proj", (heads * (unrotated + rotary), hidden), False
    else:
        yield "self_attn.q_a_proj", (config.size("q_lora_rank"), hidden), bias
        yield "self_attn.q_b_proj", (heads * (unrotated + rotary), config.size("q_lora_rank")), False
    yield "self_attn.kv_a_proj_with_mqa", (rank + rotary, hidden), bias
    yield "self_attn.kv_b_proj", (heads * (unrotated + value), rank), False
    yield "self_attn.o_proj", (hidden, heads * value), bias


def _mlp(config: Config, hidden: int, number: int) -> _Parts:
    def network(name: str, width: int, *experts: int) -> _Parts:
        bias = kind == "llama" and config.flag("mlp_bias")
        yield f"{name}.gate_proj", (*experts, width, hidden), bias
        yield f"{name}.up_proj", (*experts, width, hidden), bias
        yield f"{name}.down_proj", (*experts, hidden, width), bias

    kind = config.model_type()
    if not _has_experts(config, number):
        yield from network("mlp", config.size("intermediate_size"))
        return
    experts = config.size("num_experts", "num_local_experts", "n_routed_experts")
    width = config.size("intermediate_size" if kind == "mixtral" else "moe_intermediate_size")
    yield "mlp.gate", (experts, hidden), False
    yield from network("mlp.experts", width, experts)
    if kind == "deepseek_v3":
        yield from network("mlp.shared_experts", width * config.size("n_shared_experts"))


def _has_experts(config: Config, number: int) -> bool:
    if config.model_type() == "qwen3_moe":
        dense = config.get("mlp_only_layers")
        is_dense = isinstance(dense, list) and str(number) in map(str, dense)
        return not is_dense and (number + 1) % (config.size("decoder_sparse_step", default=1) or 1) == 0
    if config.model_type() == "deepseek_v3":
        key = "first_k_dense_replace"
        return str(config.get(key)) == "0" or number >= config.size(key)
    return config.model_type() == "mixtral"
