"""Lists a model's tensors by building transformers' own model on the meta device, where it takes no memory.

Only classes that come with transformers are built, and the hub is switched off meanwhile.
"""

import inspect
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from wdsl.base.errors import InputError
from wdsl.importers.models.config import Config
from wdsl.importers.models.tensors import Tensor
from wdsl.importers.text import plain

REMEDY = "give the model's folder or its name on the hub, so that wdsl can read its tensors"

_OTHER_NAMES = {"kimi_k2": "deepseek_v3", "minimax_m3": "minimax_m3_vl_text"}
"""These models were published under one `model_type`, and came into transformers under another."""
_WITHHELD = re.compile(r"^_|_implementation|^auto_map$|^quantization|^compression_config$|dtype$")
"""Such keys could fetch code or need other packages, and change no shape."""
_SIZE = re.compile(
    r"(?!.*(?:mm_|vision|audio|mtp)).*(?:(?:hidden|intermediate|latent)_size|lora_rank|_experts|head_dim)"
)


def tensors(config: Config) -> list[Tensor]:
    kind = plain(config.language_model().model_type())
    try:
        transformers, torch = import_module("transformers"), import_module("torch")
    except ImportError:
        raise InputError(
            f"wdsl has no rules for this `{kind}`; {REMEDY}, or `pip install 'wdsl[transformers]'`"
        ) from None
    try:
        with _quiet_and_offline(transformers), torch.device("meta"):
            model = _build(config, transformers)
        _check_followed(config.language_model(), model)
        return list(_walk(model, torch))
    except InputError:
        raise
    except (
        Exception
    ) as error:  # A model's constructor may raise anything at a config that it does not expect.
        why = plain(f"{type(error).__name__}: {error}", 200)
        raise InputError(f"transformers cannot build this `{kind}` ({why}); {REMEDY}") from None


@contextmanager
def _quiet_and_offline(transformers: Any) -> Iterator[None]:
    constants: Any = import_module("huggingface_hub.constants")
    verbosity, was_offline = transformers.logging.get_verbosity(), constants.HF_HUB_OFFLINE
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    constants.HF_HUB_OFFLINE = True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        transformers.logging.set_verbosity(verbosity)
        constants.HF_HUB_OFFLINE = was_offline


def _build(config: Config, transformers: Any) -> Any:
    """Builds the language model alone, if transformers has it apart from the other media."""
    nest = config.nest()
    tie = {key: config[key] for key in ("tie_word_embeddings",) if key in config}
    inner = _settings(Config(tie | config[nest]), transformers) if nest else None
    if inner and type(inner) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return transformers.AutoModelForCausalLM.from_config(inner, trust_remote_code=False)
    if not (settings := _settings(config, transformers)):
        kind = plain(config.model_type())
        raise InputError(
            f"neither wdsl nor transformers {transformers.__version__} knows its `model_type`, "
            f"`{kind}`; {REMEDY}"
        )
    named = (
        getattr(transformers, config.architecture(), None) if config.architecture().isidentifier() else None
    )
    if getattr(named, "config_class", None) is type(settings) and named:
        return named(settings)
    for mapping, maker in (
        (transformers.MODEL_FOR_CAUSAL_LM_MAPPING, transformers.AutoModelForCausalLM),
        (transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING, transformers.AutoModelForImageTextToText),
    ):
        if type(settings) in mapping:
            return maker.from_config(settings, trust_remote_code=False)
    return transformers.AutoModel.from_config(settings, trust_remote_code=False)


def _settings(config: Config, transformers: Any) -> Any:
    kind = config.model_type()
    kind = kind if kind in transformers.CONFIG_MAPPING else _OTHER_NAMES.get(kind, kind)
    if kind not in transformers.CONFIG_MAPPING:
        return None
    stated = _passed_on(config)
    del stated["model_type"]
    if config.model_type() == "minimax_m3" and (dense := config.size("first_k_dense_replace", default=0)):
        stated.setdefault("moe_layer_freq", [int(number >= dense) for number in range(config.layers())])
    if (
        kind == "gemma4_text"
        and "head_dim" in stated
        and "full_attention" not in str(stated.get("layer_types", "full_attention"))
    ):
        # transformers makes the last layer global in any case, with a head size that this config never gave.
        stated.setdefault("global_head_dim", stated["head_dim"])
    return transformers.CONFIG_MAPPING[kind].from_dict(stated)


def _passed_on(value: Any) -> Any:
    if isinstance(value, list):
        return [_passed_on(each) for each in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"__float__"}:  # This is how transformers writes an infinity.
        return float(value["__float__"])
    return {key: _passed_on(each) for key, each in value.items() if not _WITHHELD.search(key)}


def _check_followed(stated: Config, model: Any) -> None:
    """A model with code of its own may borrow a `model_type`, and add sizes that transformers passes over."""
    classes = {type(each) for each in (*model.modules(), model.config, model.config.get_text_config())}
    modules = {
        inspect.getmodule(each) for each in classes if each.__module__.startswith("transformers.models.")
    }
    words = {word for module in modules if module for word in re.findall(r"\w+", inspect.getsource(module))}
    sizes = {key: value for key, value in stated.items() if type(value) is int and value > 1}
    followed = {value for key, value in sizes.items() if key in words}
    for key, value in sizes.items():
        if _SIZE.fullmatch(key) and value not in followed:
            raise InputError(f"transformers' model does not follow its `{plain(key)}`; {REMEDY}")


def _walk(model: Any, torch: Any) -> Iterator[Tensor]:
    """A module that several layers share comes once for each. A tied table comes only as the head."""
    head = getattr(model.get_output_embeddings(), "weight", None)
    for prefix, module in model.named_modules(remove_duplicate=False):
        is_table = isinstance(module, torch.nn.Embedding)
        if is_table and module.weight is head:
            continue
        own = dict(module.named_parameters(recurse=False))
        for name, parameter in own.items():
            yield Tensor(
                f"{prefix}.{name}".removesuffix(".weight").removeprefix("."),
                tuple(parameter.shape),
                bias=("bias" if name == "weight" else f"{name}_bias") in own,
                is_table=is_table,
                is_convolution=isinstance(module, torch.nn.Conv1d | torch.nn.Conv2d | torch.nn.Conv3d),
                is_transposed=getattr(module, "is_transposed", None),
            )
