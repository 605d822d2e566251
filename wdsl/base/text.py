"""Turns the bytes of a workload or a record into text."""

import json


def decode(data: bytes) -> str:
    """Reads UTF-8, UTF-16 or UTF-32 and drops a byte-order mark. Anything else is a `UnicodeDecodeError`."""
    return data.decode(json.detect_encoding(data))
