"""Element types and ggml's block formats. Importing this loads the tables only, not numpy."""

from wdsl.formats.table import BLOCK_FORMATS, PLAIN_TYPES, BlockFormat, Coding, PlainType, storage_bytes

__all__ = ["BLOCK_FORMATS", "PLAIN_TYPES", "BlockFormat", "Coding", "PlainType", "storage_bytes"]
