"""Defines the exceptions that wdsl raises on purpose."""


class InputError(Exception):
    """Something that the user gave is at fault: a file, a record, an argument. The text is for them."""


class UnavailableError(Exception):
    """This machine cannot run the case. The text, which says why and what would help, becomes a skip."""
