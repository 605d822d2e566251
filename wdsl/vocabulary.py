"""The built-in words and functions, gathered from the table of fields and from the catalog."""

from collections.abc import Iterator
from functools import cache

from wdsl import catalog
from wdsl.case import ALL
from wdsl.diagnostics import series
from wdsl.fields import KINDS, Domain
from wdsl.formats import PLAIN_TYPES

PARAMS = "params"

_ELSEWHERE_CALLED = {
    **dict.fromkeys(("type", "dtype", "precision", "quant", "format"), "the types are `a`, `b` and `c`"),
    **dict.fromkeys(("size", "sizes", "dims"), "did you mean `shape`?"),
    **dict.fromkeys(("iterations", "iters", "repeat", "repeats", "runs", "samples"), "did you mean `reps`?"),
    **dict.fromkeys(("transa", "transb", "transpose"), "did you mean `layout`?"),
}


def domain_words(domain: Domain) -> Iterator[str]:
    """The words that stand for a value of the domain."""
    yield from catalog.backends() if domain.backend else ()
    yield from domain.words
    yield from (function.name for function in domain.functions)
    if domain.unset:
        yield domain.unset


@cache
def field_words(field: str) -> tuple[str, ...]:
    """The words that a field or shorthand takes, in any kind of block."""
    names = (name for kind in KINDS.values() for name in kind.shorthands.get(field, (field,)))
    domains = (kind.fields[name].domain for name in names for kind in KINDS.values() if name in kind.fields)
    return tuple(dict.fromkeys(word for domain in domains for word in domain_words(domain)))


@cache
def option_words(option: str) -> tuple[str, ...]:
    """The words that an option takes, on any backend."""
    infos = catalog.backends().values()
    listed = (
        info.paths if option == "path" else info.families if option == "device" else () for info in infos
    )
    takes_all = option in ("device", "gpu", "path", "coop")
    return (*dict.fromkeys(word for words in listed for word in words), *([ALL] if takes_all else []))


@cache
def words() -> dict[str, str]:
    """Every spelling in lower case, with its canonical one."""
    fields = dict.fromkeys(name for kind in KINDS.values() for name in kind.fields)
    canonical = (*(word for name in fields for word in field_words(name)), *option_words("path"))
    aliases = {alias: plain.name for plain in PLAIN_TYPES.values() for alias in plain.aliases}
    return {word.lower(): word for word in canonical} | aliases


@cache
def functions() -> tuple[str, ...]:
    domains = (field.domain for kind in KINDS.values() for field in kind.fields.values())
    named = (function.name for domain in domains for function in domain.functions)
    return tuple(dict.fromkeys((*catalog.backends(), PARAMS, *named)))


@cache
def options() -> tuple[str, ...]:
    """Of any backend."""
    return tuple(dict.fromkeys(option for info in catalog.backends().values() for option in info.options))


def option_hint(name: str) -> str | None:
    """The fix for something that was written as a field but is none."""
    owners = [backend for backend, info in catalog.backends().items() if name in info.options]
    if not owners:
        return _ELSEWHERE_CALLED.get(name)
    written = f"{PARAMS}(...)" if name == PARAMS else f"{name} = ..."
    return f"it is an option of a backend, as in `backend = {owners[0]}({written})`"


def backends_with_path(path: str) -> str:
    return series([backend for backend, info in catalog.backends().items() if path in info.paths], "and")
