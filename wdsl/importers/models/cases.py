"""Turns a model into the cases that `wdsl import` writes."""

from wdsl.importers.models import config, reading
from wdsl.importers.models.collector import product_of
from wdsl.importers.models.layers import Model
from wdsl.importers.source import Source, TextSource
from wdsl.importers.tally import Found, Options, Tally
from wdsl.importers.text import NumberedLines

_PROMPT = 512
"""Any n but 1 is written as `tokens`."""


class _Matrices(Found):
    def weight(self) -> tuple[float, int]:
        """Sorts by the weights that a token meets, so that the head ranks as it does in generation."""
        problem = self.problem
        return 0, self.calls * problem.m * problem.k * problem.batch * (problem.used or 1)


def add(model: Model, tally: Tally) -> None:
    for layer in model.layers:
        product = product_of(layer, 1 if layer.is_head else _PROMPT)
        tally.found.setdefault(product.problem, _Matrices(product.problem))
        tally.add(product, layer.calls, name=layer.name)
    sizes = f"{_rounded(model.weights)} weights, of which a token uses {_rounded(model.active_weights)}"
    tally.remarks += [f"{sizes}, by {model.origin}", *model.remarks]


def _rounded(count: int) -> str:
    for size, unit in ((10**9, "B"), (10**6, "M")):
        if count >= size:
            return f"{count / size:,.{1 if count >= 10 * size else 2}f} {unit}"
    return f"{count:,}"


def _read_config(lines: NumberedLines, tally: Tally, options: Options) -> None:
    add(reading.from_config(config.parse(lines), options.path), tally)


GGUF = Source(name="gguf", title="a GGUF model", block="model", is_model=True)
CHECKPOINT = Source(name="huggingface", title="a model", block="model", is_model=True)
CONFIG = TextSource(
    name="huggingface",
    title="a Hugging Face config.json",
    block="model",
    is_model=True,
    read=_read_config,
    recognizes=config.recognizes,
    advice="it needs the sizes of a transformer",
)
