"""Reads the modules of safetensors checkpoints, quantized or not, with the checkpoint's own numbers.

All but `unpack` read only headers and configs, and load no numpy. No model's code or pickle is ever loaded.

    search.py              finds the module or the experts that a name stands for
    shards.py              says which file holds each tensor
    config.py              finds the quantization config
    json_file.py           reads a config or an index
    module.py              gathers a module's tensors, checks them, and describes how they are packed
    gptq.py                checks a module against its config, for GPTQ and AWQ
    compressed_tensors.py  does so for compressed-tensors
    floats.py              does so for FP8, MXFP4 and NVFP4
    unpack.py              turns a packed module's rows into those of wdsl's format
"""
