"""Tells from their names and shapes which tensors of a Hugging Face model are products, and of what kind."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from wdsl.base.errors import InputError
from wdsl.importers.models.collector import Collector
from wdsl.importers.models.config import Config
from wdsl.importers.models.layers import Layer
from wdsl.importers.text import plain

BY_HAND = "list its sizes in a table with the columns m, n, k and calls, and import that"

_OTHER_MEDIA = re.compile(
    r"vision|visual|(?<![a-z])vit[._]|image_|audio|speech|multi_?modal|mm_projector|^mlp1\.|talker|token2wav"
)
_OTHER_PARTS = {
    "layers that predict further tokens": re.compile(r"(?<![a-z])mtp|nextn"),
    "attention to an encoder": re.compile(r"encoder_attn|cross_?attention|cross_attn"),
    "the mixing of hyper-connections": re.compile(r"hc[._](?:\w+_)?fn$"),
}
_TABLE = re.compile(r"(?:^|\.)(?!\w*(?:proj|_out\b|_mapping))(?:\w*emb\w*|wte|wpe|w|shared)(?:\.[0-9]+)?$")
_TOKEN_TABLE = re.compile(
    r"(?:embed_tokens|(?:word|tok|tokens?)_embed\w*|wte|embed_in|embeddings?|embed|\bw)$"
)
_HEAD = re.compile(r"(?:^|\.)(?:lm_head|embed_out|head|output|output_layer|unembed)(?:\.[0-9]+)?$")
_NO_PRODUCT = re.compile(
    r"(?:norm(?:\.scale)?|conv\w*|A_log|\.D|bias|sinks?|\bape|tid2eid|_ids|mask|inv_freq|_cached|_token)$"
)
_BIAS = re.compile(r"(?:\.|_proj_)bias$")
_NUMBERED = re.compile(r"\.[0-9]+\.")
_LAYER = re.compile(r"(?:^|\.)layers\.([0-9]{1,9})\.")
_ONE_EXPERT = re.compile(r"(?<=experts\.)(?:expert_)?[0-9]+(?=\.)")
_DOWN = re.compile(r"(?:down_proj|down|w2|output_linear|fc2|wo|c_proj)$")
_SIDE_BY_SIDE = re.compile(r"shared_experts|embed_q$|unembed_out$|(?:_gate|_proj)_weight$")
"""A token meets every matrix of such a stack."""
_HOLDER = re.compile(r"^(?:self_attn|mlp|block_sparse_moe|feed_forward|mixer|model)\.")
_GENERATOR = re.compile(r"CausalLM|LMHead|ConditionalGeneration|MaskedLM|^$", re.IGNORECASE)
_LOOPING_TYPES = ("albert", "blt", "cpmant", "prophetnet", "xlnet", "xmod", "zamba2")
"""A token of these models meets some matrices several times or never, and no tensor shows it."""
_LOOP_KEY = re.compile(r"loops$|loop_num|num_loop|_cycles$|ut_steps$|recurrence$")


class Tensor(Struct, frozen=True):
    name: str
    """This is the module's name, without `.weight`. Experts that lie apart have `*` for their number."""
    shape: tuple[int, ...]
    a: str = ""
    scale_type: str = "auto"
    bias: bool = False
    dropped: tuple[str, ...] = ()
    is_table: bool = False
    is_convolution: bool = False
    """A table or a convolution that is not marked is still known by its name."""
    is_transposed: bool | None = None
    """The last axes are [k, m]. None leaves it to the shapes."""


def check_supported(config: Config) -> None:
    """Refuses a model whose tensors do not say how often a token meets them."""
    settings = config.language_model()
    if config.flag("is_encoder_decoder"):
        raise InputError(f"it is an encoder-decoder model, whose halves see different tokens; {BY_HAND}")
    loops = [key for key, value in settings.items() if _LOOP_KEY.search(key) and value not in (None, 0, 1)]
    if loops or settings.model_type() in _LOOPING_TYPES:
        key = plain(loops[0]) if loops else "model_type"
        raise InputError(f"by its `{key}`, a token does not pass through each layer exactly once; {BY_HAND}")


def check_whole(tensors: Iterable[Tensor], config: Config) -> None:
    """Refuses a checkpoint that has fewer layers than its config, as one shard under another name has."""
    settings = config.language_model()
    stated = min(settings.layers(), settings.size("num_layers", default=0) or settings.layers())
    numbers = {found[1] for each in tensors if (found := _LAYER.search(each.name))}
    if 0 < len(numbers) < stated:
        raise InputError(
            f"it holds {len(numbers)} of the {stated} layers in its config.json; give the whole model"
        )


def is_head(tensor: Tensor, settings: Config) -> bool:
    if _HEAD.search(tensor.name) and not _NUMBERED.search(tensor.name):
        return True
    is_outer = not _NUMBERED.search(tensor.name) and not is_table(tensor)
    return is_outer and tensor.shape[0] == settings.size("vocab_size", default=0)


def is_table(tensor: Tensor) -> bool:
    return tensor.is_table or (len(tensor.shape) == 2 and bool(_TABLE.search(tensor.name)))


def is_router(tensor: Tensor, settings: Config) -> bool:
    is_named = re.search(r"\.(?:gate|router)(?:\.(?:classifier|layer|proj|wg|linear|gate))?$", tensor.name)
    return bool(is_named and settings.experts() and len(tensor.shape) == 2)


def collect(tensors: Iterable[Tensor], config: Config, found: Collector, folder: Path | None = None) -> None:
    """Adds a model's products to `found`. The weights are in `folder`, if there is one."""
    settings = config.language_model()
    matrices = list(_stacked(each for each in tensors if len(each.shape) > 1 and not _BIAS.search(each.name)))
    reads_text = "vocab_size" in settings or bool(_token_table(matrices))
    products, tables = {}, []
    for tensor in matrices:
        if reads_text and _OTHER_MEDIA.search(tensor.name):
            found.leave_out("the parts for images and sound", tensor.name)
        elif reason := _why_left_out(tensor, settings):
            found.leave_out(reason, tensor.name)
        elif is_table(tensor):
            tables.append(tensor)
        elif _is_no_product(tensor):
            found.leave_out("a table, a norm or a convolution", tensor.name)
        else:
            products[tensor.name] = tensor
    found.table_weights += sum(math.prod(table.shape) for table in tables)
    _tie_head(_token_table(tables), products, config, found, folder)
    # GPT-2's Conv1D is a linear layer that stores [k, m]. Its q, k and v together are wider than its input.
    has_conv1d = any(
        name.endswith(".c_attn") and each.shape[0] < each.shape[1] for name, each in products.items()
    )
    for tensor in products.values():
        data = (folder, tensor.name) if folder else None
        if _is_transposed(tensor, products, settings, has_conv1d):
            tensor, data = replace(tensor, shape=(*tensor.shape[:-2], *tensor.shape[:-3:-1])), None
        found.add(_layer(tensor, settings, data))
    if settings.size("zero_expert_num", default=0):
        found.remarks.append("some of its experts compute nothing, so a token uses at most these weights")


def _token_table(tensors: Iterable[Tensor]) -> Tensor | None:
    tables = (each for each in tensors if is_table(each) and _TOKEN_TABLE.search(each.name))
    return max(tables, key=lambda each: each.shape, default=None)


def _tie_head(
    table: Tensor | None, products: dict[str, Tensor], config: Config, found: Collector, folder: Path | None
) -> None:
    """Adds the head where the table of tokens serves as one, and counts such weights once."""
    settings = config.language_model()
    head = next((each for each in products.values() if is_head(each, settings)), None)
    is_tied = settings.flag("tie_word_embeddings")
    may_be_tied = is_tied or "tie_word_embeddings" not in settings
    if head:
        if table and is_tied and table.shape == head.shape:
            found.table_weights -= math.prod(table.shape)
    elif not config:
        found.remarks.append("it has no head, and no config.json to say whether its embeddings serve as one")
    elif table and may_be_tied and _GENERATOR.search(config.architecture()):
        found.add(_layer(replace(table, name="lm_head"), settings, (folder, table.name) if folder else None))
        found.table_weights -= math.prod(table.shape)
    else:
        found.remarks.append("it has no head")


def _is_no_product(tensor: Tensor) -> bool:
    is_thin = sum(size > 1 for size in tensor.shape) < len(tensor.shape) - 1
    is_convolution = tensor.is_convolution or (len(tensor.shape) > 2 and "conv" in tensor.name)
    return is_thin or is_convolution or bool(_NO_PRODUCT.search(tensor.name))


def _stacked(tensors: Iterable[Tensor]) -> Iterator[Tensor]:
    """Joins experts that are stored apart."""
    stacks: dict[str, list[Tensor]] = {}
    for tensor in tensors:
        if _ONE_EXPERT.search(tensor.name):
            stacks.setdefault(_ONE_EXPERT.sub("*", tensor.name), []).append(tensor)
        else:
            yield tensor
    for name, (first, *others) in stacks.items():
        if any((each.shape, each.a) != (first.shape, first.a) for each in others):
            raise InputError(f"the experts of {plain(name)} differ in shape or type; {BY_HAND}")
        yield replace(first, name=name, shape=(1 + len(others), *first.shape), is_transposed=False)


def _why_left_out(tensor: Tensor, settings: Config) -> str | None:
    for reason, pattern in _OTHER_PARTS.items():
        if pattern.search(tensor.name):
            return reason
    if not (layer := _LAYER.search(tensor.name)) or not (layers := settings.layers()):
        return None
    number, crossing = int(layer[1]), settings.get("cross_attention_layers")
    if number >= layers and settings.size("num_nextn_predict_layers", default=0):
        return "layers that predict further tokens"
    if isinstance(crossing, list) and number in crossing:
        return "attention to an encoder"
    is_shared = layers > number >= layers - settings.size("num_kv_shared_layers", default=0)
    return (
        "keys and values that an earlier layer gives"
        if is_shared and tensor.name.endswith((".k_proj", ".v_proj"))
        else None
    )


def _is_transposed(tensor: Tensor, products: dict[str, Tensor], settings: Config, has_conv1d: bool) -> bool:
    if tensor.is_transposed is not None:
        return tensor.is_transposed
    holder, _, role = tensor.name.rpartition(".")
    if len(tensor.shape) == 2:
        return has_conv1d and role.startswith("c_")
    # Gate and up together are twice as wide as down is deep, which shows the order even of a square stack.
    if (both := products.get(f"{holder}.gate_up_proj")) and (down := products.get(f"{holder}.down_proj")):
        return both.shape[-2:] == (down.shape[-1], 2 * down.shape[-2])
    m, k = tensor.shape[-2:]
    return m != k and (k if _DOWN.search(role) else m) == settings.hidden()


def _layer(tensor: Tensor, settings: Config, data: tuple[Path, str] | None) -> Layer:
    *stack, m, k = tensor.shape
    name = _HOLDER.sub("", _NUMBERED.split(tensor.name, maxsplit=1)[-1].replace(".*.", "."))
    layer = Layer(
        name="router" if is_router(tensor, settings) else name,
        m=m,
        k=k,
        a=tensor.a,
        scale_type=tensor.scale_type,
        bias=tensor.bias,
        is_head=is_head(tensor, settings),
        data=data,
        dropped=tensor.dropped,
    )
    if (
        name.endswith(("o_a_proj", "wo_a"))
        and not stack
        and not m % (groups := settings.size("o_groups", default=1) or 1)
    ):
        return replace(layer, m=m // groups, batch=groups)
    if not stack and not re.search(r"\bexperts\.(?:mlp\.)?\w+$", name):
        return layer
    if len(stack) == 1 and _SIDE_BY_SIDE.search(name):
        return replace(layer, batch=stack[0])
    if len(stack) == 1 and ("experts" in name or stack[0] == settings.experts()):
        if not settings:
            raise InputError("it has experts; put its config.json beside it, to say how many a token uses")
        b_per = "slot" if _DOWN.search(name) else "token"
        return replace(layer, experts=stack[0], used=settings.experts_used(), b_per=b_per)
    raise InputError(
        f"wdsl cannot tell how {plain(tensor.name)}, of {list(tensor.shape)}, is used; {BY_HAND}"
    )
