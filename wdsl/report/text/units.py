"""Writes quantities as text, to three significant digits."""

from collections.abc import Iterable

from wdsl.model import Case

_TIME_UNITS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns"))
_RATE_PREFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"))
_BYTE_UNITS = ((1 << 40, "TiB"), (1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB"), (1, "B"))


def digits(value: float) -> str:
    if value and not 1e-3 <= abs(value) < 1e6:
        return f"{value:.2e}"
    decimals = sum(abs(value) < limit for limit in (99.95, 9.995, 0.9995, 0.09995, 0.009995))
    return f"{value:.{decimals}f}"


def duration(seconds: float) -> str:
    return _scaled(seconds, _TIME_UNITS)


def rate(operations_per_second: float, case: Case) -> str:
    if not case.is_product:
        return f"{digits(operations_per_second / 1e9)} G{case.rate_unit}"
    return _scaled(operations_per_second, _RATE_PREFIXES) + case.rate_unit


def bandwidth(bytes_per_second: float) -> str:
    return f"{digits(bytes_per_second / 1e9)} GB/s"


def memory(size_bytes: int) -> str:
    return _scaled(size_bytes, _BYTE_UNITS)


def percent(share: float) -> str:
    return f"{share:.1%}" if abs(share) < 0.0995 else f"{share:.0%}"


def ratio(value: float) -> str:
    if value < 0.1:
        return f"{value:.2g}x"
    return f"{value:.2f}x" if value < 10 else f"{digits(value)}x"


def interval(ends: tuple[float, float] | None) -> str:
    return " to ".join(ratio(end).removesuffix("x") for end in ends or ())


def date(iso_text: str) -> str:
    """Give the day and the minute, in the text's own time zone."""
    return iso_text[:16].replace("T", " ") + (" UTC" if iso_text.endswith(("+00:00", "Z")) else iso_text[19:])


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _scaled(value: float, units: Iterable[tuple[float, str]]) -> str:
    """Write the value in the largest unit that it reaches once it is rounded."""
    *larger, smallest = units
    size, unit = next(((size, unit) for size, unit in larger if value >= 0.9995 * size), smallest)
    return f"{digits(value / size)} {unit}"
