"""Describes a model as the weight matrices that its tokens meet."""

from pathlib import Path

from msgspec import Struct


class Layer(Struct, frozen=True, kw_only=True):
    """Describes the matrices that have one role, shape and type, wherever in the model they are."""

    name: str
    """This is the role, such as `down_proj` or `experts.up_proj`, without a layer's number."""
    m: int
    k: int
    calls: int = 1
    """A token meets so many of them."""
    a: str
    b: str | None = None
    """None leaves the language's default."""
    scale_type: str = "auto"
    batch: int = 1
    bias: bool = False
    experts: int | None = None
    used: int | None = None
    b_per: str = "token"
    is_head: bool = False
    """The head runs for the last token only."""
    data: tuple[Path, str] | None = None
    """If the weights are on this machine, `file(...)` reads one of these matrices by this path and name."""
    dropped: tuple[str, ...] = ()

    @property
    def weights(self) -> int:
        return self.calls * self.batch * (self.experts or 1) * self.m * self.k

    @property
    def active_weights(self) -> int:
        return self.calls * self.batch * (self.used or 1) * self.m * self.k


class Model(Struct, frozen=True, kw_only=True):
    name: str
    origin: str
    """This says what the layers were read from, such as "the headers of 3 safetensors files"."""
    layers: tuple[Layer, ...]
    table_weights: int = 0
    """So many weights are only looked up, as embeddings are unless the head shares them."""
    remarks: tuple[str, ...] = ()
    """Each says what was assumed or left out, in lower case and without a full stop."""

    @property
    def weights(self) -> int:
        return self.table_weights + sum(layer.weights for layer in self.layers)

    @property
    def active_weights(self) -> int:
        return sum(layer.active_weights for layer in self.layers)
