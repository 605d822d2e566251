"""Converts a model's layers to another format, as a quantizer would, and counts the bytes."""

from msgspec import Struct
from msgspec.structs import replace

from wdsl.base.diagnostics import did_you_mean, series
from wdsl.base.errors import InputError
from wdsl.formats import PLAIN_TYPES, QUANTIZED, storage_bytes
from wdsl.importers.models.layers import Layer, Model
from wdsl.importers.problem import type_named

STORED = "stored"
"""This stands for the types that the model's own files have."""
_FLOATS = ("f32", "f16", "bf16", "f8_e4m3", "f8_e5m2")
_FALLBACKS = {
    **dict.fromkeys(("iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s", "iq4_xs"), "iq4_nl"),
    **dict.fromkeys(("q2_K", "q3_K", "tq1_0", "tq2_0", "q2_0"), "q4_0"),
    **{"q4_K": "q5_0", "q5_K": "q5_1", "q6_K": "q8_0"},
}
"""llama.cpp takes these where k is no whole number of blocks, and f16 where they do not fit either."""


class Variant(Struct, frozen=True):
    format: str
    layers: tuple[Layer, ...]
    size_bytes: int
    notes: tuple[str, ...]
    """These say which layers fell back to another format."""


def format_named(spelling: str) -> str:
    name = STORED if spelling.lower() == STORED else type_named(spelling)
    known = [STORED, *_FLOATS, *QUANTIZED]
    if name not in known:
        hint = did_you_mean(spelling, known) or f"there are {series(known, 'and')}"
        raise InputError(f"a model cannot have the format `{spelling}`; {hint}")
    return name


def variant(model: Model, format: str) -> Variant:
    experts = {layer.experts for layer in model.layers}
    layers, fallen = [], dict[str, list[Layer]]()
    for layer in model.layers:
        is_router = not layer.experts and layer.m in experts  # Quantizers leave these alone.
        layers.append(
            layer if format == STORED or is_router else _converted(layer, _fitting(format, layer.k))
        )
        if format not in (STORED, layers[-1].a) and not is_router:
            fallen.setdefault(layers[-1].a, []).append(layer)
    notes = tuple(
        f"{sum(layer.weights for layer in own) / sum(layer.weights for layer in layers):.0%} of the weights "
        f"are in {name}, as k = {series([str(k) for k in sorted({layer.k for layer in own})], 'and')} "
        f"is no multiple of {QUANTIZED[format].block_values}"
        for name, own in fallen.items()
    )
    # Embeddings have the head's shape, and are quantized as it is.
    head = max(layers, key=lambda layer: (layer.is_head, layer.weights))
    table_bytes = model.table_weights * size_bytes(head) // head.weights
    return Variant(format, tuple(layers), table_bytes + sum(map(size_bytes, layers)), notes)


def size_bytes(layer: Layer) -> int:
    matrix_bytes = layer.m * storage_bytes(layer.a, layer.k)
    if layer.a in QUANTIZED and (scales := QUANTIZED[layer.a].with_scale_type(layer.scale_type).scales):
        rows, columns = scales.shape(layer.m, layer.k)
        matrix_bytes += rows * columns * (PLAIN_TYPES[scales.type].bytes + scales.zeros)
    return layer.weights // (layer.m * layer.k) * matrix_bytes


def _fitting(format: str, k: int) -> str:
    candidates = (format, _FALLBACKS.get(format, "f16"), "f16")
    return next(name for name in candidates if name not in QUANTIZED or k % QUANTIZED[name].block_values == 0)


def _converted(layer: Layer, format: str) -> Layer:
    """Real weights cannot be put in a format that wdsl does not encode, so it gets random blocks."""
    if format == layer.a:
        return layer
    has_encoder = format not in QUANTIZED or QUANTIZED[format].encodable
    return replace(layer, a=format, scale_type="auto", data=layer.data if has_encoder else None)
