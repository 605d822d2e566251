"""Says how a case's weights lie in ggml's memory."""

from collections.abc import Callable
from typing import NamedTuple


class Placing(NamedTuple):
    """ggml repacks weights as they are written to a special type of buffer.

    ik_llama.cpp keeps them in a plain buffer, and gives repacked tensors a type of their own.
    """

    buffer_type: int
    is_repacked: bool = False
    type_id: int | None = None
    """The weights' tensors have this type, if not that of their format."""
    after_writing: Callable[[int], None] | None = None
    """This repacks a tensor whose bytes have just been written."""
