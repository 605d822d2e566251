"""Writes the workload of `wdsl model`: a block for each format, with a case for each distinct layer."""

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from wdsl.importers.models.layers import Layer, Model
from wdsl.importers.models.variants import Variant, size_bytes
from wdsl.importers.text import plain
from wdsl.importers.writer import joined
from wdsl.language.syntax.format import format_text
from wdsl.model import Matmul
from wdsl.planning.lower import MOST_COPIES

_SHARED = {"b": "f32", "reps": "until(time = 200ms)"}
"""Activations are f32 beside every format, as in llama.cpp."""
_USUAL = {
    "batch": 1,
    "bias": False,
    "experts": None,
    "used": None,
    "b_per": "token",
    "scale_type": "auto",
    "calls": 1,
}


def sweep_text(
    model: Model,
    variants: Sequence[Variant],
    tokens: Sequence[int],
    settings: Mapping[str, str],
    cache_bytes: Sequence[int] = (),
) -> str:
    """`settings` has the text of fields that hold for every case. `cache_bytes` are the devices' caches."""
    comments = [
        f"{model.name}, from {model.origin}: {weights_text(model)}.",
        *(f"{remark[0].upper()}{remark[1:]}." for remark in model.remarks),
    ]
    stated = _SHARED | dict(settings)
    counts = stated.pop("tokens", str(list(tokens)))
    lines = [
        *(f"# {plain(comment, 400)}" for comment in comments),
        "wdsl 1",
        "",
        f"let tokens = {counts}",
        "",
    ]
    lines += [f"{name} = {value}" for name, value in stated.items()]
    taken = {field for name in stated for field in Matmul.shorthands.get(name, (name,))}
    for variant in variants:
        lines += ["", *(f"# {note}." for note in variant.notes), *_block(variant, taken, cache_bytes)]
    return format_text("\n".join([*lines, ""]))


def weights_text(model: Model) -> str:
    return f"{model.weights:,} weights, of which a token uses {model.active_weights:,}"


def is_cold(variant: Variant, cache_bytes: Sequence[int]) -> bool:
    return any(variant.size_bytes > size for size in cache_bytes)


def _block(variant: Variant, taken: set[str], cache_bytes: Sequence[int]) -> Iterator[str]:
    def statements(fields: Mapping[str, object]) -> list[str]:
        return [f"{name} = {value}" for name, value in fields.items() if name not in taken]

    cold = is_cold(variant, cache_bytes)
    a = max(variant.layers, key=lambda layer: layer.weights).a
    yield f"matmul {variant.format} {{"
    yield from statements({"n": "tokens", "a": a, **({"cache": "cold"} if cold else {})})
    yield ""
    for label, layer in _distinct(variant.layers):
        fields: dict[str, object] = {"m": layer.m, "k": layer.k}
        fields |= ({"n": 1} if layer.is_head else {}) | ({"a": layer.a} if layer.a != a else {})
        fields |= {
            name: str(value).lower()
            for name, usual in _USUAL.items()
            if (value := getattr(layer, name)) != usual
        }
        touched_bytes = size_bytes(layer) // layer.calls // (layer.experts or 1)
        if cold and touched_bytes * MOST_COPIES < 2 * max(cache_bytes):  # It is too small to rotate.
            fields["cache"] = "warm"
        if (
            layer.data
            and _can_quote(path := layer.data[0].as_posix())
            and _can_quote(tensor := layer.data[1])
        ):
            fields["a_data"] = f'file("{path}", "{tensor}")'
        yield f"case {label} {{ {'; '.join(statements(fields))} }}"
    yield "}"


def _distinct(layers: Sequence[Layer]) -> Iterator[tuple[str, Layer]]:
    """Layers that are the same product run once, on the first one's weights."""
    alike: dict[Layer, list[Layer]] = {}
    for layer in layers:
        alike.setdefault(replace(layer, name="", calls=1, data=None, dropped=()), []).append(layer)
    used: set[str] = set()
    for number, own in enumerate(alike.values(), 1):
        names = list(dict.fromkeys(re.sub(r"[^\w.-]", "_", layer.name, flags=re.ASCII) for layer in own))
        label = joined(names)
        label += f"#{number}" if label.lower() in used else ""
        used.add(label.lower())
        yield f'"{label}"', replace(own[0], calls=sum(layer.calls for layer in own))


def _can_quote(text: str) -> bool:
    """The language's text has no escapes."""
    return text.isprintable() and '"' not in text
