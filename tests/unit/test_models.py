"""What `wdsl import` and `read_model` make of folders, safetensors, GGUF files and configs."""

import json
import struct
import sys

import pytest

from tests.importing import MODEL, entries, imported, write_model
from tests.models import LLAMA, llama_tensors, write_checkpoint
from wdsl import InputError
from wdsl.importers.models import read_model

MOE = LLAMA | {
    "model_type": "qwen3_moe",
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 128,
}
DOWN = "model.layers.0.mlp.down_proj"


def by_name(source):
    return {layer.name: layer for layer in read_model(source).layers}


def from_config(folder, config):
    (folder / "config.json").write_text(json.dumps(config))
    return by_name(folder / "config.json")


def one_layer(folder, tensors, **settings):
    return by_name(write_checkpoint(folder, tensors, LLAMA | {"num_hidden_layers": 1} | settings))


def test_a_folder_gives_its_shapes_and_where_its_weights_are(tmp_path):
    model = read_model(write_checkpoint(tmp_path, llama_tensors(), LLAMA, shards=2))
    layers = {layer.name: layer for layer in model.layers}
    assert (layers["k_proj"].m, layers["k_proj"].k, layers["k_proj"].calls, layers["k_proj"].a) == (
        64,
        128,
        2,
        "f16",
    )
    assert layers["down_proj"].data == (tmp_path, "model.layers.1.mlp.down_proj")
    assert (layers["lm_head"].is_head, layers["lm_head"].data) == (True, (tmp_path, "model.embed_tokens"))
    assert model.weights == model.active_weights == read_model(tmp_path / "config.json").weights
    assert read_model(next(tmp_path.glob("*2-of*"))).layers == model.layers


def test_the_head_runs_for_the_last_token_and_ranks_by_its_weights(tmp_path):
    write_checkpoint(tmp_path, llama_tensors(), LLAMA)
    assert {entry.case.n for entry in entries(tmp_path) if "lm_head" in entry.name} == {1}
    assert {entry.case.n for entry in entries(tmp_path) if "down_proj" in entry.name} == {1, 512}
    assert "lm_head" in imported(tmp_path, top=2).text
    assert "of which a token uses" in imported(tmp_path).notes[1]


def test_what_a_token_does_not_meet_is_left_out(tmp_path):
    others = {
        "vision_tower.blocks.0.attn.qkv.weight": (96, 32),
        "model.layers.2.eh_proj.weight": (128, 256),
        "mtp.fc.weight": (128, 256),
        "model.layers.0.mixer.conv1d.weight": (128, 1, 4),
        "model.layers.0.mixer.A_log": (128, 16),
        "model.layers.0.mlp.gate.tid2eid": ((1000, 2), "I64"),
    }
    model = read_model(
        write_checkpoint(tmp_path, llama_tensors() | others, LLAMA | {"num_nextn_predict_layers": 1})
    )
    assert model.active_weights == read_model(tmp_path / "config.json").active_weights
    assert len(model.remarks) == 3


def test_experts_apart_or_in_a_transposed_stack(tmp_path):
    apart = {f"model.layers.0.mlp.experts.{number}.down_proj.weight": (128, 64) for number in range(4)}
    (down,) = one_layer(tmp_path / "apart", apart, num_experts_per_tok=2).values()
    assert (down.m, down.k, down.experts, down.used, down.b_per) == (128, 64, 4, 2, "slot")
    assert down.data
    stack = {
        "model.layers.0.mlp.experts.gate_up_proj": (4, 128, 256),
        "model.layers.0.mlp.experts.down_proj": (4, 128, 128),
    }
    layers = one_layer(tmp_path / "stack", stack, num_experts_per_tok=2)
    assert [(each.m, each.k, each.data) for each in layers.values()] == [(256, 128, None), (128, 128, None)]


@pytest.mark.parametrize(
    ("settings", "parts", "expected"),
    [
        (
            {"quantization_config": {"quant_method": "gptq", "bits": 4, "group_size": 128}},
            {"qweight": ((32, 128), "I32"), "qzeros": ((2, 16), "I32"), "scales": (2, 128)},
            "int4_g128",
        ),
        (
            {"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}},
            {"weight": ((128, 256), "F8_E4M3"), "weight_scale_inv": ((1, 2), "F32")},
            "fp8_block",
        ),
        (
            {"quantization": {"bits": 4, "group_size": 64}},
            {"weight": ((128, 32), "U32"), "scales": (128, 4), "biases": (128, 4)},
            "int4_g64z",
        ),
    ],
    ids=["gptq", "fp8", "mlx"],
)
def test_quantization_is_carried_over(settings, parts, expected, tmp_path):
    (down,) = one_layer(
        tmp_path, {f"{DOWN}.{part}": each for part, each in parts.items()}, **settings
    ).values()
    assert (down.m, down.k, down.a) == (128, 256, expected)
    assert bool(down.data) == ("quantization" not in settings)
    assert by_name(tmp_path / "config.json")["down_proj"].a == expected
    assert entries(tmp_path)


def test_packed_shapes_are_never_taken_for_the_matrices(tmp_path):
    method = {"quant_method": "bitsandbytes"}
    down = one_layer(tmp_path, {f"{DOWN}.weight": ((16384, 1), "U8")}, quantization_config=method)[
        "down_proj"
    ]
    assert (down.m, down.k, down.dropped) == (128, 256, ("quantization by bitsandbytes",))


def test_a_config_says_which_matrices_are_quantized(tmp_path):
    method = {"quant_method": "mxfp4", "modules_to_not_convert": ["model.layers.*.self_attn", "lm_head"]}
    layers = from_config(tmp_path, MOE | {"quantization_config": method, "torch_dtype": None})
    assert {name for name, layer in layers.items() if layer.a == "mxfp4"} == {
        f"experts.{each}_proj" for each in ("gate", "up", "down")
    }
    assert "bf16 is assumed" in imported(tmp_path).text
    group = {"targets": ["Linear"], "weights": {"num_bits": 4, "group_size": 32}}
    method = {
        "quant_method": "compressed-tensors",
        "config_groups": {"g": group},
        "ignore": ["re:.*self_attn", "lm_head"],
    }
    layers = from_config(tmp_path, MOE | {"quantization_config": method})
    assert [layers[name].a for name in ("q_proj", "router", "experts.up_proj")] == ["f16", "f16", "int4_g32"]


@pytest.mark.parametrize(
    ("tensors", "settings", "message"),
    [
        ({"model.layers.0.mix": (3, 8, 8)}, {"num_hidden_layers": 1}, "cannot tell how model.layers.0.mix"),
        ({f"{DOWN}.weight": (128, 256)}, {}, "it holds 1 of the 2 layers"),
        (llama_tensors(), {"total_ut_steps": 4}, "by its `total_ut_steps`"),
        (llama_tensors(), {"is_encoder_decoder": True}, "encoder-decoder"),
        ({f"{DOWN}.lora_A.weight": (8, 256)}, {}, "it is an adapter"),
        (
            llama_tensors() | {"model.layers.0.mlp.experts.up_proj": (4, 8, 128)},
            {},
            "how many experts a token uses",
        ),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_a_checkpoint_that_cannot_be_followed_is_refused(tensors, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_model(write_checkpoint(tmp_path, tensors, LLAMA | settings))


def test_missing_and_damaged_files(tmp_path):
    with pytest.raises(InputError, match="a folder with no safetensors"):
        read_model(tmp_path)
    first, last = sorted(write_checkpoint(tmp_path, llama_tensors(), LLAMA, shards=2).glob("*.safetensors"))
    with pytest.raises(InputError, match="give its path"):
        imported(first.read_bytes())
    last.write_bytes(struct.pack("<Q", 500) + b"{")
    with pytest.raises(InputError, match="is damaged"):
        read_model(tmp_path)
    last.unlink()
    with pytest.raises(InputError, match=f"{last.name} is missing"):
        read_model(tmp_path)


def test_without_transformers_an_unknown_config_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert from_config(tmp_path, LLAMA)
    with pytest.raises(InputError, match=r"no rules for this `arcee`.*wdsl\[transformers\]"):
        from_config(tmp_path, LLAMA | {"model_type": "arcee"})
    with pytest.raises(InputError, match="it has no `intermediate_size`; add it"):
        from_config(tmp_path, LLAMA | {"intermediate_size": None})


def test_a_models_own_code_is_not_run_and_its_own_sizes_are_not_passed_over(tmp_path):
    pytest.importorskip("transformers")
    pytest.importorskip("torch")
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = LLAMA | {"auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    with pytest.raises(InputError, match="neither wdsl nor transformers"):
        from_config(tmp_path, own | {"model_type": "own"})
    assert "gate_proj" not in from_config(tmp_path, own | {"model_type": "arcee"})
    with pytest.raises(InputError, match="does not follow its `moe_latent_size`"):
        from_config(tmp_path, own | {"architectures": ["OwnForCausalLM"], "moe_latent_size": 48})
    assert not (tmp_path / "ran").exists()


def test_the_rarer_tensors_of_gguf(tmp_path):
    rarer = {
        "blk.0.ffn_down_chexps.weight": ((3, 64, 32), "F16"),
        "blk.0.ffn_gate_tid2eid.weight": ((40, 2), "I32"),
        "blk.0.shortconv.in_proj.weight": ((8, 128), "Q1_0"),
    }
    path = write_model(tmp_path / "model.gguf", MODEL | rarer, experts_used=2)
    layers = by_name(tmp_path)
    down = layers["ffn_down_chexps"]
    assert (down.batch, down.experts, down.used, down.b_per) == (1, 3, 2, "slot")
    assert "ffn_gate_tid2eid" not in layers
    assert layers["shortconv.in_proj"].a == "q1_0"
    assert layers["output"].data == (path, "token_embd.weight")
