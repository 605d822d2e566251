"""`wdsl fmt` and `wdsl import`."""


def fmt() -> None:
    """Lay files out in the canonical way, keeping comments."""


def import_() -> None:
    """Turn another tool's log, shape list or model into .wl text."""
