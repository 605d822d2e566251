"""Finds the weight matrices of a language model, in its files' headers or from its `config.json`.

    layers        says what a model is to the rest of wdsl
    reading       tells a folder, a file and a hub name apart, and chooses a reader
    cases         turns a model into the cases that `wdsl import` writes
    gguf          reads a GGUF file's header

A Hugging Face model comes as a list of tensors, from one of three places.

    checkpoint    the headers of safetensors files, here or fetched by `hub`
    rules         a config whose `model_type` has built-in rules
    skeleton      any other config, through transformers' own model

The other modules serve those.

    hub           fetches a config and the headers from the Hugging Face hub
    config        parses a `config.json`
    quantization  says which format a config gives a matrix, where there are no headers
    tensors       tells from their names which tensors are products, and of what kind
    collector     merges like matrices into layers
    variants      converts the layers to another format, for `wdsl model`
    sweep         writes that command's workload
"""

from wdsl.importers.models.layers import Layer, Model
from wdsl.importers.models.reading import read_model

__all__ = ["Layer", "Model", "read_model"]
