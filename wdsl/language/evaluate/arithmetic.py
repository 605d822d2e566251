"""Does exact arithmetic on numbers and quantities, and checks its limits before it does the work."""

import math
import operator
import sys
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

from wdsl.model.values import (
    UNIT_SPELLINGS,
    UNITS,
    BadValueError,
    Number,
    Quantity,
    Value,
    is_number,
    mention,
)

MOST_INTEGER = 2**63

_MOST_FLOAT = int(sys.float_info.max)
_LEAST_FLOAT_EXPONENT = -1074
_MOST_BITS = 2400
"""A numerator or denominator may have so many bits. That holds any f64, and keeps every operation quick."""
_MOST_DIGITS = 720


def literal(digits: str, unit: str | None) -> Value:
    number = _read_number(digits.replace("_", "").lower())
    if unit is None:
        return number
    unit = UNIT_SPELLINGS[unit.lower()]
    return Quantity(_checked(Fraction(number) * UNITS[unit].size), unit)


def _read_number(digits: str) -> Number:
    digits = digits.lstrip("0") or "0"
    if digits.isdigit():
        return _checked(int(digits[:_MOST_DIGITS]))
    if len(digits) > _MOST_DIGITS:
        raise _too_long()
    mantissa, _, exponent = f"0{digits}".partition("e")
    whole, _, decimals = mantissa.partition(".")
    if not (significand := int(whole + decimals)):
        return Fraction(0)
    if abs(int(exponent or 0)) > 2 * _MOST_DIGITS:
        raise _beyond_float()
    power = int(exponent or 0) - len(decimals)
    return _checked(Fraction(significand * 10 ** max(power, 0), 10 ** max(-power, 0)))


def negate(value: Any) -> Value:
    if isinstance(value, Quantity):
        return Quantity(-value.amount, value.unit)
    if not is_number(value):
        raise BadValueError(f"`-` takes a number, not {mention(value)}")
    return _checked(-value)


def _binary(symbol: str, on_numbers: Callable[[Any, Any], Number], left: Value, right: Value) -> Value:
    if is_number(left) and is_number(right):
        return _checked(on_numbers(left, right))
    unit = _result_unit(symbol, left, right)
    amount = _checked(on_numbers(_amount(left), _amount(right)))
    return Quantity(amount, unit) if unit else amount


def _amount(value: Any) -> Fraction:
    return Fraction(value.amount if isinstance(value, Quantity) else value)


def _result_unit(symbol: str, left: Value, right: Value) -> str | None:
    for operand in (left, right):
        if not is_number(operand) and not isinstance(operand, Quantity):
            raise BadValueError(f"`{symbol}` takes numbers, not {mention(operand)}")

    def scales(value: Value) -> bool:
        return not isinstance(value, Quantity) or value.dimension == "percentage"

    if isinstance(left, Quantity):
        if isinstance(right, Quantity) and left.dimension == right.dimension and symbol in ("+", "-", "/"):
            return None if symbol == "/" else left.unit
        if symbol in ("*", "/") and scales(right):
            return left.unit
    if isinstance(right, Quantity) and symbol == "*" and scales(left):
        return right.unit
    message = f"cannot compute {mention(left)} {symbol} {mention(right)}"
    raise BadValueError(message, "a quantity scales by a number, and adds to one of its own kind")


def _divide(left: Number, right: Number) -> Number:
    if right == 0:
        raise BadValueError("division by zero")
    if isinstance(left, int) and isinstance(right, int) and left % right == 0:
        return left // right
    return Fraction(left, right)


def _modulo(left: Number, right: Number) -> Number:
    if right == 0:
        raise BadValueError("division by zero")
    return left % right


def _power(base: Number, exponent: Number) -> Number:
    if exponent.denominator != 1:
        raise BadValueError(f"arithmetic is exact, so an exponent is an integer, not {mention(exponent)}")
    whole = exponent.numerator
    if base == 0 and whole < 0:
        raise BadValueError("division by zero")
    stays_integer = isinstance(base, int) and whole >= 0
    if base in (-1, 0, 1):
        whole = whole and 2 + whole % 2
    elif abs(whole) * (max(abs(base.numerator), base.denominator).bit_length() - 1) > _MOST_BITS:
        magnitude = abs(math.log2(abs(base.numerator)) - math.log2(base.denominator)) * min(abs(whole), 1e300)
        raise _beyond_integer() if stays_integer else _beyond_float() if magnitude > 1024 else _too_long()
    power = Fraction(base) ** whole
    return power.numerator if stays_integer else power


def _checked(number: Number) -> Number:
    if isinstance(number, int):
        if abs(number) > MOST_INTEGER:
            raise _beyond_integer()
        return number
    numerator, denominator = abs(number.numerator), number.denominator
    if max(numerator, denominator) <= MOST_INTEGER:
        return number
    if numerator > _MOST_FLOAT * denominator or 0 < numerator << -_LEAST_FLOAT_EXPONENT < denominator:
        raise _beyond_float()
    if max(numerator, denominator).bit_length() > _MOST_BITS:
        raise _too_long()
    return number


def _beyond_integer() -> BadValueError:
    return BadValueError("this integer is beyond the limit of 2**63")


def _beyond_float() -> BadValueError:
    return BadValueError("this number is beyond the range of f64")


def _too_long() -> BadValueError:
    return BadValueError(f"this number would take more than {_MOST_DIGITS} digits to keep exact")


OPERATORS = {
    symbol: partial(_binary, symbol, on_numbers)
    for symbol, on_numbers in dict[str, Callable[[Any, Any], Number]](
        {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": _divide, "mod": _modulo, "**": _power}
    ).items()
}
