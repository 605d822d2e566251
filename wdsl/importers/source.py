"""Says what the module for one kind of file must declare."""

from collections.abc import Callable

from msgspec import Struct

from wdsl.importers.tally import Options, Tally
from wdsl.importers.text import NumberedLines


class Source(Struct, frozen=True, kw_only=True):
    name: str
    """The option `--from` takes this name."""
    title: str
    """Messages use the title, which starts with "a" or "an"."""
    block: str
    """The block that is written gets this name."""
    backend: str | None = None
    is_model: bool = False
    """A model leaves n, the number of tokens, to the user."""


class TextSource(Source, frozen=True, kw_only=True):
    read: Callable[[NumberedLines, Tally, Options], None]
    recognizes: Callable[[str], object]
    """This tells whether a block of lines, in lower case, holds a product in this form."""
    mark: str | None = None
    """A log's lines hold this word, in lower case, even where it has no product."""
    advice: str
    """The advice says what a file needs to give a case."""
