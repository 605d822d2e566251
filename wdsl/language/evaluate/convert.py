"""Checks a value against a field's domain, and gives it the form that a case holds."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from wdsl import catalog
from wdsl.base.diagnostics import Edit, Fix, clip, did_you_mean, literally, series
from wdsl.language import vocabulary
from wdsl.language.evaluate.arithmetic import MOST_INTEGER
from wdsl.language.evaluate.paths import joined
from wdsl.model import ALL, Backend
from wdsl.model.case import Duration
from wdsl.model.fields import COUNT, PATH, Domain, Function
from wdsl.model.values import (
    UNITS,
    BadValueError,
    Call,
    Quantity,
    Shape,
    Text,
    Value,
    is_number,
    mention,
    show,
    unit_suffix,
)

_QUANTITIES = {
    "duration": "a duration such as 500ms",
    "percentage": "a percentage such as 5%",
    "rate": "a figure such as 20 TFLOPS",
    "bandwidth": "a figure such as 900 GB/s",
}
_GPU = Domain(least=0, text=True, words=(ALL,))
_PARAMETER = Domain(least=-MOST_INTEGER)


def convert(name: str, domain: Domain, value: Any) -> Any:
    """Give the value as a case holds it, or raise `BadValueError` about the field or option `name`."""
    if is_number(value):
        if domain.least is not None and (value.denominator == 1 or not domain.dimension):
            return _integer(name, domain, value)
        if domain.number:
            return float(value)
    elif isinstance(value, str) and value in domain.words:
        return Backend(value) if domain.backend else value
    elif isinstance(value, str) and value == domain.unset:
        return None
    elif isinstance(value, str | Call):
        call = Call(value) if isinstance(value, str) else value
        try:
            if domain.backend and call.name in catalog.backends():
                return _backend(call)
            for function in domain.functions:
                if function.name == call.name:
                    return _function(function, call)
        except BadValueError as error:
            error.function = call.name
            raise
    elif isinstance(value, Quantity) and value.dimension == domain.dimension:
        if value.amount.numerator < (0 if domain.from_zero else 1):
            least = "at least" if domain.from_zero else "more than"
            raise BadValueError(f"`{name}` must be {least} zero, not {show(value)}", culprit=value)
        # Beside a count, a bare number would not say which it is.
        return float(value.amount) if domain.least is None else Duration(float(value.amount))
    elif isinstance(value, Shape) and domain.shape:
        return tuple(_integer(f"a size of `{name}`", COUNT, size_of(at, value, name)) for at in range(3))
    elif isinstance(value, Text) and domain.text:
        if not value.text.strip():
            raise BadValueError(f"`{name}` cannot be empty", culprit=value)
        return joined(value.directory, value.text) if domain.path else value.text
    elif isinstance(value, bool) and domain.boolean:
        return value
    message = f"`{name}` takes {describe(domain)}, not {mention(value)}"
    raise BadValueError(message, _fix(domain, value), culprit=value)


def size_of(part: int, shape: Value, name: str = "shape") -> Any:
    if not isinstance(shape, Shape) or len(shape.sizes) != 3:
        message = f"`{name}` takes three sizes, not {mention(shape)}"
        raise BadValueError(
            message, "write MxNxK, as in 4096x488x4096" if name == "shape" else None, culprit=shape
        )
    return shape.sizes[part]


def common_data(a_data: Value, b_data: Value) -> Value:
    """Give the value that the shorthand `data` has in an expression."""
    if a_data != b_data:
        raise BadValueError("`data` has no one value where `a_data` and `b_data` differ", "name one of those")
    return a_data


def _integer(name: str, domain: Domain, value: Any) -> int:
    assert domain.least is not None
    if value.denominator == 1 and domain.least <= value <= MOST_INTEGER:
        return int(value)
    name = name if "`" in name else f"`{name}`"
    if abs(value) > MOST_INTEGER:
        raise BadValueError(f"{name} is {show(value)}, beyond the limit of 2**63", culprit=value)
    if value.denominator != 1:
        fix = f"arithmetic is exact; the nearest are {value // 1} and {value // 1 + 1}"
        raise BadValueError(f"{name} must be an integer, not {show(value)}", fix, culprit=value)
    raise BadValueError(f"{name} must be at least {domain.least}, not {show(value)}", culprit=value)


def _option(name: str, domain: Domain, value: Value) -> Any:
    try:
        return convert(name, domain, value)
    except BadValueError as error:
        error.option = name
        raise


def _unknown_option(owner: str, option: str, known: Sequence[str], call: Call) -> BadValueError:
    fix = did_you_mean(option, known) or (f"it takes {series(known, 'and')}" if known else None)
    if vocabulary.PARAMS in known and "_" in option:
        fix = f"a kernel's parameter goes in `params({clip(option)} = ...)`"
    return BadValueError(f"`{owner}` has no option `{clip(option)}`", fix, culprit=call, option=option)


def _function(function: Function, call: Call) -> object:
    names = list(function.parameters)
    if function.repeats:
        if call.options or not call.arguments:
            raise BadValueError(f"`{function.name}` is written {_signature(function)}", culprit=call)
        domain = function.parameters[names[0]]
        return function.result(tuple(convert(function.name, domain, each) for each in call.arguments))
    given = dict(zip(names, call.arguments, strict=False))
    for option, value in call.options:
        if option not in names:
            raise _unknown_option(function.name, option, names, call)
        if option in given:
            raise BadValueError(f"`{option}` is set twice", culprit=call, option=option)
        given[option] = value
    if len(call.arguments) > len(names) or any(name not in given for name in names[: function.required]):
        raise BadValueError(f"`{function.name}` is written {_signature(function)}", culprit=call)
    return function.result(**{name: _option(name, function.parameters[name], given[name]) for name in given})


def _signature(function: Function) -> str:
    parameters = [*function.parameters, *(["..."] if function.repeats else [])]
    return f"{function.name}({', '.join(parameters)})" if parameters else function.name


@cache
def option_domains(backend: str) -> dict[str, Domain]:
    """Give the values that each of a backend's options takes."""
    info = catalog.backends()[backend]
    domains = {
        "device": Domain(words=(*info.families, ALL)) if info.families else _GPU,
        "gpu": _GPU,
        "threads": COUNT,
        "repack": Domain(boolean=True),
        "path": Domain(words=(*info.paths, ALL)),
        "arrays": Domain(words=info.arrays),
        "coop": Domain(shape=True, words=(ALL,)),
    }
    return {option: domains.get(option, PATH) for option in info.options}


def _backend(call: Call) -> Backend:
    info, domains = catalog.backends()[call.name], option_domains(call.name)
    options: dict[str, Any] = {}
    for option, value in call.options:
        if option not in domains:
            raise _unknown_option(call.name, option, info.options, call)
        if option == vocabulary.PARAMS:
            raise BadValueError("`params` takes no `=`", "write params(tile_m = 128)", option=option)
        options[option] = _option(option, domains[option], value)
    for argument in call.arguments:
        if not isinstance(argument, Call) or argument.arguments:
            fix: Fix = "write NAME = VALUE"
            if isinstance(argument, str) and argument in info.paths:
                fix = Edit(f"write {call.name}(path = {argument})", ("path = {}",), literally(argument))
            raise BadValueError(f"{mention(argument)} needs the name of its option", fix, culprit=argument)
        if vocabulary.PARAMS not in domains:
            raise _unknown_option(call.name, vocabulary.PARAMS, info.options, call)
        if vocabulary.PARAMS in options:
            raise BadValueError("`params` is set twice", culprit=argument)
        options[vocabulary.PARAMS] = {
            name: _option(name, _PARAMETER, int(value) if isinstance(value, bool) else value)
            for name, value in argument.options
        }
    if options.get("arrays") == "cupy":
        options.setdefault("device", "cuda")
    backend = Backend(call.name, **options)
    _check_backend(backend, call)
    return backend


def _check_backend(backend: Backend, call: Call) -> None:
    info = backend.info
    example = 'as in python(call = "file.py:function")'
    for option in info.required:
        if getattr(backend, option) is None:
            fix = example if option == "call" else None
            raise BadValueError(f"`{backend.name}` needs the option `{option}`", fix, culprit=call)
    if backend.call is not None:
        file, _, function = backend.call.rpartition(":")
        if not file or not function.isidentifier():
            raise BadValueError("`call` names a file and a function in it", example, option="call")
    if (backend.arrays, backend.device) in (("numpy", "cuda"), ("cupy", "cpu")):
        message = f"the arrays of {backend.arrays} cannot lie on `device = {backend.device}`"
        raise BadValueError(message, "those of `torch` can lie on either", culprit=call, option="arrays")
    if backend.coop is not None and backend.path not in (None, ALL, info.coop_path):
        message = f"`coop` is the shape for `path = {info.coop_path}`, and the path is `{backend.path}`"
        raise BadValueError(message, culprit=call, option="coop")
    if info.families and backend.device in (None, info.families[0]):
        for option in ("path", "gpu"):
            if getattr(backend, option) not in (None, ALL):
                message = f"`{backend.name}` has no `{option}` to choose on the {info.families[0]}"
                raise BadValueError(
                    message, f"add `device = {info.families[1]}`", culprit=call, option=option
                )
    if info.path_family and backend.path not in (None, ALL) and backend.device not in (ALL, info.path_family):
        message = f"`{backend.name}` has no `path` to choose on {backend.device}"
        raise BadValueError(message, f"write `device = {info.path_family}`", culprit=call, option="path")


def describe(domain: Domain) -> str:
    """List in words what a field or an option takes."""
    words = vocabulary.abridged(domain.words)
    integer = {1: "a positive integer", 0: "an integer from 0"}.get(domain.least or 0, "an integer")
    forms = {
        integer: domain.least is not None,
        "a number": domain.number,
        "true or false": domain.boolean,
        "text in double quotes": domain.text,
        "a shape of three sizes": domain.shape,
        _QUANTITIES.get(domain.dimension or "", ""): domain.dimension is not None,
    }
    backends = list(catalog.backends()) if domain.backend else []
    functions = [_signature(function) for function in domain.functions]
    unset = [domain.unset] if domain.unset else []
    return series([*(form for form, fits in forms.items() if fits), *functions, *backends, *words, *unset])


def _fix(domain: Domain, value: Value) -> Fix | None:
    if is_number(value) and domain.dimension:
        units = [unit for unit, meaning in UNITS.items() if meaning.dimension == domain.dimension]
        choices = tuple("{}" + unit_suffix(unit) for unit in units)
        return Edit(f"add a unit: {series(units)}", choices, literally(show(value))) if units[1:] else None
    words = tuple(vocabulary.domain_words(domain))
    if value == "tf32":
        return "tf32 is a precision of the multiplies: write `a = f32` and `mul = tf32`"
    gpu_families = [
        name for info in catalog.backends().values() for name in info.families[1:] if name in domain.words
    ]
    if gpu_families and (is_number(value) or (isinstance(value, Text) and value.text not in words)):
        return f"to pick a GPU, write `device = {gpu_families[0]}, gpu = {clip(show(value))}`"
    if isinstance(value, Text) and vocabulary.words().get(value.text.lower()) in words:
        return Edit("leave out the quotes", (value.text,), literally(show(value)))
    if domain.backend and isinstance(value, str) and value in catalog.backends()["ggml"].families:
        return vocabulary.WORD_HINTS.get(value, f"it is a device of ggml: write `ggml(device = {value})`")
    if isinstance(value, str) and (owners := vocabulary.backends_with_path(value)):
        return f"`{value}` is a `path` of {owners}"
    return None
