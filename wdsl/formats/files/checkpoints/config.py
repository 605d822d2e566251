"""Finds the config that says how a checkpoint is quantized."""

import os
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from wdsl.base.errors import InputError
from wdsl.formats.files.checkpoints import json_file

Settings = TypeVar("Settings")

OTHER_NAMES = ("hf_quant_config.json", "quantize_config.json", "quant_config.json")
"""ModelOpt, AutoGPTQ and AutoAWQ write these, which count where `config.json` says nothing."""


class Config(msgspec.Struct, frozen=True):
    path: Path
    method: str
    settings: dict[str, Any]

    def read(self, kind: type[Settings], **overrides: Any) -> Settings:
        return _converted(self.path, self.settings | overrides, kind)

    def matches(self, pattern: str, name: str) -> bool:
        try:
            return bool(re.match(pattern, name))
        except (re.error, RecursionError, OverflowError) as error:
            raise InputError(f"{self.path} has a bad pattern, {pattern[:100]!r}: {error}") from None


class _Model(msgspec.Struct):
    quantization_config: dict[str, Any] | None = None
    compression_config: dict[str, Any] | None = None
    text_config: "_Model | None" = None
    expert_dtype: str | None = None


class _Method(msgspec.Struct):
    quant_method: str | None = None
    quantization: dict[str, Any] | None = None


def find(folder: Path) -> Config | None:
    path = folder / "config.json"
    return completed(stated_in(path, json_file.read(path)) if os.path.lexists(path) else None, folder)


def stated_in(path: Path, content: dict[str, Any]) -> Config | None:
    """`content` is that of a `config.json`."""
    model = _converted(path, content, _Model)
    for each in filter(None, (model, model.text_config)):
        if settings := each.quantization_config or each.compression_config:
            outside = {"expert_dtype": each.expert_dtype} if each.expert_dtype else {}
            return _config(path, settings | outside)
    return None


def completed(found: Config | None, folder: Path) -> Config | None:
    """Turn to the folder's other files where `config.json` says too little."""
    if found and (found.method != "modelopt" or "quant_algo" in found.settings):
        return found
    for path in filter(os.path.lexists, (folder / name for name in OTHER_NAMES)):
        return _config(path, json_file.read(path))
    return found


def _config(path: Path, settings: dict[str, Any]) -> Config:
    """Older files name no method, but each maker has keys of its own."""
    stated = _converted(path, settings, _Method)
    settings = settings | (stated.quantization or {})
    signs = {"quant_algo": "modelopt", "w_bit": "awq", "desc_act": "gptq"}
    method = (stated.quant_method or next((signs[key] for key in signs if key in settings), "")).lower()
    return Config(path, "modelopt" if method.startswith("modelopt") else method, settings)


def _converted(path: Path, content: dict[str, Any], kind: type[Settings]) -> Settings:
    try:
        return msgspec.convert(content, kind)
    except (msgspec.ValidationError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
