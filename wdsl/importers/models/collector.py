"""Merges like matrices into layers, and keeps count of what was left out."""

from msgspec.structs import replace

from wdsl.base.errors import InputError
from wdsl.formats import QUANTIZED
from wdsl.formats.files import operand
from wdsl.importers.models.layers import Layer, Model
from wdsl.importers.problem import LeftOutError, Product, product
from wdsl.importers.tally import left_out_note
from wdsl.importers.text import plain


def product_of(layer: Layer, tokens: int) -> Product:
    routing = {"experts": layer.experts, "used": layer.used, "b_per": layer.b_per} if layer.experts else {}
    types = {"a": layer.a, "b": layer.b, "scale_type": layer.scale_type}
    return product(layer.m, tokens, layer.k, layer.batch, layer.dropped, bias=layer.bias, **types, **routing)


class Collector:
    def __init__(self) -> None:
        self.table_weights = 0
        self.remarks: list[str] = []
        self._alike: dict[Layer, list[Layer]] = {}
        self._left_out: dict[str, list[str]] = {}

    def add(self, layer: Layer) -> None:
        self._alike.setdefault(replace(layer, calls=1, data=None), []).append(layer)

    def leave_out(self, reason: str, tensor: str) -> None:
        self._left_out.setdefault(reason, []).append(tensor)

    def model(self, name: str, origin: str) -> Model:
        layers = []
        for alike in self._alike.values():
            # The first and last layers of a model are the least typical.
            layer = replace(alike[len(alike) // 2], calls=sum(each.calls for each in alike))
            try:
                layers.append(_expressible(layer))
            except LeftOutError as error:
                self.leave_out(str(error), layer.name)
        remarks = list(dict.fromkeys(self.remarks))
        for reason, names in self._left_out.items():
            remarks.append(left_out_note(reason, len(names), plain(names[0])))
        if not layers:
            raise InputError("; ".join([f"by {origin}, it has no matrix product", *remarks]))
        return Model(
            name=plain(name, 100),
            origin=origin,
            layers=tuple(layers),
            table_weights=self.table_weights,
            remarks=tuple(remarks),
        )


def _expressible(layer: Layer) -> Layer:
    """Gives the layer types that the language takes, and keeps its `data` only if `file(...)` reads it."""
    if (block := QUANTIZED.get(layer.a)) and layer.k % block.block_values:
        note = f"{layer.a}, as k is no multiple of {block.block_values}"
        layer = replace(layer, a="f16", scale_type="auto", data=None, dropped=(*layer.dropped, note))
    found = product_of(layer, 1)
    if layer.experts and (found.problem.experts, found.problem.used) != (layer.experts, layer.used):
        raise InputError(
            f"a token would use {layer.used} of the {layer.experts} experts of {plain(layer.name)}"
        )
    return replace(
        layer,
        name=plain(layer.name),
        a=found.problem.a,
        scale_type=found.problem.scale_type,
        bias=found.problem.bias,
        dropped=found.dropped,
        data=layer.data if _is_readable(layer) else None,
    )


def _is_readable(layer: Layer) -> bool:
    try:
        shape = operand.describe(*layer.data).shape if layer.data else None
    except InputError:
        return False
    stack = layer.experts or layer.batch
    return shape == (stack, layer.m, layer.k) or (stack == 1 and shape == (layer.m, layer.k))
