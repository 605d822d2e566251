"""Turns `--backend`, `--old` and `--new` into overrides, and shows errors in them as they were typed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from wdsl.base.diagnostics import Diagnostic, Document, SourceError, Span

_FIELDS = {"--backend": "backend", "--old": "baseline", "--new": "backend"}

Shorthands = Mapping[str, str | None]
"""This gives each flag's value, or None if the flag was not given."""


def overrides(settings: Sequence[str] | None, shorthands: Shorthands) -> tuple[str, ...]:
    given = (f"{_FIELDS[flag]}={value}" for flag, value in shorthands.items() if value is not None)
    return (*(settings or ()), *given)


@contextmanager
def errors_as_typed(shorthands: Shorthands) -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        raise SourceError(*(_as_typed(each, shorthands) for each in error.diagnostics)) from None


def _as_typed(diagnostic: Diagnostic, shorthands: Shorthands) -> Diagnostic:
    span = diagnostic.span
    for flag, value in shorthands.items():
        name = f"{_FIELDS[flag]}="
        if value is not None and (span.document.name, span.document.text) == ("--set", name + value):
            # An error about the field's name is about the whole flag.
            start, end = (
                (0, len(value)) if span.start < len(name) else (span.start - len(name), span.end - len(name))
            )
            if diagnostic.message.startswith("--set takes"):
                diagnostic = replace(diagnostic, message=f"{flag} takes one value", fix=f"as in {flag} cpu")
            return replace(diagnostic, span=Span(Document(flag, value), start, end))
    return diagnostic
