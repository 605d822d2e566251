"""Counts the weights that one token meets, by running transformers' model and watching its products.

Each weight is one zero, stretched to its shape, and no product is computed, so any model fits in memory.
"""

from collections import Counter

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoModelForCausalLM

aten = torch.ops.aten
PRODUCTS = (aten.mm, aten.bmm, aten.addmm, aten.baddbmm)


def address(tensor):
    return tensor.untyped_storage().data_ptr()


class Watch(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names, self.met, self.kept = {}, Counter(), []

    def weight(self, name, shape, dtype):
        self.kept.append(torch.zeros((), dtype=dtype).expand(shape))
        self.names[address(self.kept[-1])] = name
        return self.kept[-1]

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        options, kind = options or {}, function.overloadpacket
        if kind in PRODUCTS:
            left, right = arguments[-2:]
            if name := self.names.get(address(left)) or self.names.get(address(right)):
                self.met[name] += left.numel() * right.shape[-1]
            return torch.zeros((*left.shape[:-1], right.shape[-1]), dtype=left.dtype)
        if kind in (aten.clone, aten._to_copy) and (name := self.names.get(address(arguments[0]))):
            return self.weight(name, arguments[0].shape, options.get("dtype") or arguments[0].dtype)
        return function(*arguments, **options)


def build(config):
    if config.model_type == "gemma3n":
        config = config.text_config  # Its part for images needs timm.
    if config.model_type == "rwkv":
        config.rescale_every = 0  # This would write to the weights.
    for key in ("chunk_size", "mamba_chunk_size"):
        if hasattr(config, key):
            setattr(config, key, 2)  # A recurrent layer pads its one token to a chunk.
    with torch.device("meta"):
        return AutoModelForCausalLM.from_config(
            config, attn_implementation="eager", experts_implementation="eager", dtype=torch.float32
        ).eval()


def weights_met(model):
    """By the name of the parameter. This uses the model up."""
    watch = Watch()
    for prefix, module in model.named_modules():
        for name, each in list(module.named_parameters(recurse=False)):
            stretched = watch.weight(f"{prefix}.{name}", each.shape, each.dtype)
            setattr(module, name, torch.nn.Parameter(stretched, requires_grad=False))
        for name, each in list(module.named_buffers(recurse=False)):
            setattr(module, name, torch.zeros((), dtype=each.dtype).expand(each.shape))
    with torch.no_grad(), watch:
        model(input_ids=torch.full((1, 1), 5), use_cache=False)
    if model.config.model_type == "llama4_text":
        # It runs every expert, and gives zeros to those that were not chosen.
        for name in filter(lambda name: ".experts." in name, watch.met):
            watch.met[name] *= model.config.num_experts_per_tok / model.config.num_local_experts
    return watch.met
