"""Finds the weight matrices of a language model, in its files' headers or from its `config.json`.

layers  says what a model is to the rest of wdsl
"""
