"""Compares the weights that a token meets with those that transformers multiplies it by."""

import json

import pytest

from wdsl import InputError
from wdsl.importers.models import read_model, rules

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES  # noqa: E402

from tests.forward_pass import build, weights_met  # noqa: E402

SMALL = {
    **{"hidden_size": 64, "num_hidden_layers": 4, "num_attention_heads": 4, "num_key_value_heads": 2},
    **{"intermediate_size": 96, "vocab_size": 200, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2},
}
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 32}
LATENT = {"kv_lora_rank": 24, "qk_nope_head_dim": 12, "qk_rope_head_dim": 8, "v_head_dim": 20}
DEEPSEEK = LATENT | EXPERTS | {"n_routed_experts": 8, "n_group": 1, "topk_group": 1, "num_key_value_heads": 4}
RULED = [
    ("llama", {"head_dim": 24, "attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True}),
    ("mistral", {}),
    ("mixtral", {"num_local_experts": 6, "num_experts_per_tok": 2}),
    ("qwen2", {}),
    ("qwen3", {"head_dim": 24}),
    ("qwen3_moe", EXPERTS | {"num_experts": 6, "mlp_only_layers": [1], "decoder_sparse_step": 2}),
    ("deepseek_v3", DEEPSEEK | {"q_lora_rank": 40, "first_k_dense_replace": 1, "n_shared_experts": 2}),
    ("deepseek_v3", DEEPSEEK | {"q_lora_rank": None, "first_k_dense_replace": 0, "attention_bias": True}),
    ("gpt2", {}),
]
OTHERS = [
    ("gpt_oss", {"num_local_experts": 6, "num_experts_per_tok": 2, "head_dim": 16, "intermediate_size": 64}),
    ("lfm2", {"layer_types": ["conv", "full_attention", "conv", "conv"]}),
    ("arcee", {}),
    ("mamba2", {"num_heads": 4, "head_dim": 32, "n_groups": 2, "state_size": 8}),  # It holds an infinity.
]
NEVER_REFUSED = """
    apertus arcee deepseek_v32 deepseek_v4 ernie4_5 ernie4_5_moe gemma3 gemma4 gemma4_text glm_moe_dsa gpt_oss
    jais2 jamba kimi_linear lfm2 longcat_flash mimo_v2_flash minimax_m3_vl_text nanochat nemotron_h qwen3_5
    qwen3_5_moe qwen3_next
"""


def outline(model):
    """The calls by shape, however the matrices are named."""
    calls = {}
    for each in model.layers:
        key = (each.m, each.k, each.batch, each.experts, each.used, each.b_per, each.bias, each.is_head)
        calls[key] = calls.get(key, 0) + each.calls
    return calls


def test_every_rule_is_checked():
    assert {kind for kind, _ in RULED} == set(rules.MODEL_TYPES)


@pytest.mark.parametrize(("kind", "sizes"), RULED + OTHERS, ids=[kind for kind, _ in RULED + OTHERS])
def test_a_config_and_a_checkpoint_agree_with_a_forward_pass(kind, sizes, tmp_path, monkeypatch):
    config = transformers.AutoConfig.for_model(kind, **SMALL | sizes)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path)
    alone, saved = read_model(tmp_path / "config.json"), read_model(tmp_path)
    assert alone.active_weights == saved.active_weights == sum(weights_met(build(config)).values())
    assert alone.weights == saved.weights
    assert ("transformers" not in alone.origin) == (kind in rules.MODEL_TYPES)
    monkeypatch.setattr(rules, "MODEL_TYPES", ())
    assert outline(read_model(tmp_path / "config.json")) == outline(alone)
    if kind != "gpt_oss":  # Its checkpoint joins gate and up.
        assert outline(saved) == outline(alone)


@pytest.mark.heavy
@pytest.mark.parametrize("kind", MODEL_FOR_CAUSAL_LM_MAPPING_NAMES)
def test_every_causal_model_agrees_or_is_refused(kind, tmp_path):
    path = tmp_path / "config.json"
    try:
        config = transformers.AutoConfig.for_model(kind)
        path.write_text(config.to_json_string(use_diff=False))
    except Exception:
        path.write_text(json.dumps({"model_type": kind}))
    try:
        model = read_model(path)
    except InputError as refusal:
        assert kind not in NEVER_REFUSED.split()
        assert any(remedy in str(refusal) for remedy in ("give the model's folder", "in a table", "add it"))
        pytest.skip(f"refused: {str(refusal).partition('config.json: ')[2]}")
    assert model.active_weights == pytest.approx(sum(weights_met(build(config)).values()), rel=0.01)
