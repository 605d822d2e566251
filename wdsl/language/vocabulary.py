"""Gathers the built-in words and functions from the table of fields and from the catalog."""

from collections.abc import Iterator, Sequence
from functools import cache

from wdsl import catalog
from wdsl.base.diagnostics import series
from wdsl.formats import PLAIN_TYPES, QUANTIZED
from wdsl.model import ALL, KINDS
from wdsl.model.fields import Domain

PARAMS = "params"

SYNONYMS = {
    **dict.fromkeys(("type", "dtype", "precision", "quant", "format"), "a"),
    **dict.fromkeys(("size", "sizes", "dims"), "shape"),
    **dict.fromkeys(("iterations", "iters", "repeat", "repeats", "runs", "samples"), "reps"),
    **dict.fromkeys(("transa", "transb", "transpose"), "layout"),
}
"""These are other tools' names for a field. They only suggest a fix."""

WORD_HINTS = {
    **dict.fromkeys(("fp8", "f8", "float8"), "there are two: `f8_e4m3` and `f8_e5m2`"),
    "gpu": "GPUs are reached through `cuda`, `vulkan` and `opencl`",
    "pytorch": "the backend is `torch`",
    "triton": 'a Triton kernel runs as `python(call = "file.py:function", arrays = torch, device = cuda)`',
    **dict.fromkeys(("q4_k_m", "q4_k_s"), "that names a model's mix of formats; its main one is `q4_K`"),
    **dict.fromkeys(("openblas", "blas"), "`numpy` runs the BLAS that it was built with"),
    "tokens": "define it with `let tokens = ...`",
    "range": "a range is written as in `256..4096 step 256`",
}
"""These hints are for words that people try and the language lacks."""

_MOST_LISTED_WORDS = 16


def abridged(listed: Sequence[str]) -> list[str]:
    """Shortens a long list of words for a message, by leaving out its block formats."""
    if len(listed) <= _MOST_LISTED_WORDS or not any(word in QUANTIZED for word in listed):
        return list(listed)
    return [*(word for word in listed if word not in QUANTIZED), "a block format such as q4_K"]


def domain_words(domain: Domain) -> Iterator[str]:
    """Yields the words that stand for a value of the domain."""
    yield from catalog.backends() if domain.backend else ()
    yield from domain.words
    yield from (function.name for function in domain.functions)
    if domain.unset:
        yield domain.unset


@cache
def field_words(field: str) -> tuple[str, ...]:
    """Returns the words that a field or shorthand takes, in any kind of block."""
    names = (name for kind in KINDS.values() for name in kind.shorthands.get(field, (field,)))
    domains = (kind.fields[name].domain for name in names for kind in KINDS.values() if name in kind.fields)
    return tuple(dict.fromkeys(word for domain in domains for word in domain_words(domain)))


@cache
def option_words(option: str) -> tuple[str, ...]:
    """Returns the words that an option takes, on any backend."""
    infos = catalog.backends().values()
    key = {"path": "paths", "device": "families", "arrays": "arrays"}.get(option)
    listed = [getattr(info, key) for info in infos] if key else []
    takes_all = option in ("device", "gpu", "path", "coop")
    return (*dict.fromkeys(word for words in listed for word in words), *([ALL] if takes_all else []))


@cache
def words() -> dict[str, str]:
    """Maps every spelling of a word, in lower case, to the canonical one."""
    fields = dict.fromkeys(name for kind in KINDS.values() for name in kind.fields)
    canonical = [word for name in fields for word in field_words(name)]
    canonical += [word for option in options() for word in option_words(option)]
    aliases = {alias: plain.name for plain in PLAIN_TYPES.values() for alias in plain.aliases}
    return {word.lower(): word for word in canonical} | aliases


@cache
def functions() -> tuple[str, ...]:
    domains = (field.domain for kind in KINDS.values() for field in kind.fields.values())
    named = (function.name for domain in domains for function in domain.functions)
    return tuple(dict.fromkeys((*catalog.backends(), PARAMS, *named)))


@cache
def options() -> tuple[str, ...]:
    """Returns the names of the options of all backends."""
    return tuple(dict.fromkeys(option for info in catalog.backends().values() for option in info.options))


def option_hint(name: str) -> str | None:
    """Returns the fix for something that was written as a field but is none."""
    owners = [backend for backend, info in catalog.backends().items() if name in info.options]
    if not owners:
        return None
    written = f"{PARAMS}(...)" if name == PARAMS else f"{name} = ..."
    return f"it is an option of a backend, as in `backend = {owners[0]}({written})`"


def backends_with_path(path: str) -> str:
    return series([backend for backend, info in catalog.backends().items() if path in info.paths], "and")
