"""Writes small checkpoints of zeros."""

import json
import math
import struct

LLAMA = {
    **{"model_type": "llama", "hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4},
    **{"num_key_value_heads": 2, "intermediate_size": 256, "vocab_size": 1000},
    **{"tie_word_embeddings": True, "torch_dtype": "float16"},
}
_BYTES = {"F16": 2, "F32": 4, "I32": 4, "U32": 4, "I64": 8, "U8": 1, "F8_E4M3": 1}


def llama_tensors():
    layer = {
        **{f"self_attn.{name}_proj": (m, 128) for name, m in {"q": 128, "k": 64, "v": 64, "o": 128}.items()},
        **{"mlp.gate_proj": (256, 128), "mlp.up_proj": (256, 128), "mlp.down_proj": (128, 256)},
        "input_layernorm": (128,),
    }
    layers = {f"model.layers.{number}.{name}.weight": layer[name] for number in range(2) for name in layer}
    return {"model.embed_tokens.weight": (1000, 128)} | layers


def write_checkpoint(folder, tensors, config, shards=1):
    """`tensors` gives for each name a shape, of F16, or a shape and a type."""
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    for shard in range(shards):
        header, end = {}, 0
        for name, each in list(tensors.items())[shard::shards]:
            shape, kind = each if isinstance(each[0], tuple) else (each, "F16")
            start, end = end, end + math.prod(shape) * _BYTES[kind]
            header[name] = {"dtype": kind, "shape": shape, "data_offsets": (start, end)}
        text = json.dumps(header).encode()
        name = f"model-{shard + 1:05}-of-{shards:05}" if shards > 1 else "model"
        (folder / f"{name}.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + bytes(end))
    return folder
