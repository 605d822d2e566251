"""What the module for one kind of file declares."""

from collections.abc import Callable

from msgspec import Struct

from wdsl.importers.tally import Options, Tally
from wdsl.importers.text import Lines


class Source(Struct, frozen=True, kw_only=True):
    name: str
    """For `--from`."""
    title: str
    """With its article."""
    block: str
    """The name of the block that it becomes."""
    backend: str | None = None
    is_model: bool = False
    """Its n is left to the user."""


class TextSource(Source, frozen=True, kw_only=True):
    read: Callable[[Lines, Tally, Options], None]
    recognizes: Callable[[str], object]
    """Whether a block of lines, in lower case, holds a product in this form."""
    mark: str | None = None
    """For a log, a word in lower case that its lines hold even where it has no product."""
    advice: str
    """What a file needs to give a case."""
