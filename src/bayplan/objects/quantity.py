"""Kubernetes quantities, held exactly as thousandths."""

from __future__ import annotations

import re
from enum import Enum
from functools import lru_cache

INT64_MAX = 2**63 - 1

_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_DECIMAL_SUFFIX = {power: suffix for suffix, power in _DECIMAL.items()}
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_GRAMMAR = re.compile(
    r"([+-]?)([0-9]{0,64})(?:\.([0-9]{0,64}))?(?:([KMGTPE]i)|([numkMGTPE]?)|[eE]([+-]?[0-9]{1,18}))"
)
# Beyond this every value is either one thousandth or capped, and 10**exponent would never return.
_MAX_EXPONENT = 200


class Notation(Enum):
    DECIMAL = "DecimalSI"
    BINARY = "BinarySI"
    EXPONENT = "DecimalExponent"


class Quantity(int):
    """Thousandths of a unit, the precision that the API server keeps. Prints as the API server does."""

    notation: Notation

    def __new__(cls, millis: int, notation: Notation = Notation.DECIMAL) -> Quantity:
        quantity = super().__new__(cls, millis)
        quantity.notation = notation
        return quantity

    @property
    def units(self) -> int:
        """Whole units, rounded up."""
        return -(-self // 1000)

    def plus(self, millis: int) -> Quantity:
        """A sum is written in the notation of its first term that is not zero."""
        first = millis if not self and isinstance(millis, Quantity) else self
        return Quantity(self + millis, first.notation)

    def __str__(self) -> str:
        number = int(self)
        if number == 0:
            return "0"
        if self.notation is Notation.BINARY and number % 1000 == 0 and abs(number) >= 1024_000:
            number, step = number // 1000, 0
            while number % 1024 == 0 and step < len(_BINARY) - 1:
                number, step = number // 1024, step + 1
            return f"{number}{_BINARY[step]}"
        power = -3
        while number % 1000 == 0 and power < 18:
            number, power = number // 1000, power + 3
        if self.notation is Notation.EXPONENT:
            return f"{number}e{power}" if power else str(number)
        return f"{number}{_DECIMAL_SUFFIX[power]}"

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    def __repr__(self) -> str:
        return f"Quantity({str(self)!r})"


ZERO = Quantity(0)


class NotAQuantity(ValueError):
    """A value that the API server would not accept as a quantity."""


@lru_cache(maxsize=16384)
def parse_quantity(text: str) -> Quantity:
    """Raises ValueError for what the API server would not accept."""
    match = _GRAMMAR.fullmatch(text.strip())
    if match is None or not text.strip():
        raise NotAQuantity(f"{text!r} is not a quantity")
    sign, whole, fraction, binary, decimal, exponent = match.groups("")
    digits = int(whole + fraction or "0")
    power = 3 - len(fraction)
    if binary:
        notation = Notation.BINARY
        digits <<= 10 * _BINARY.index(binary)
    elif exponent:
        notation = Notation.EXPONENT
        power += max(-_MAX_EXPONENT, min(int(exponent), _MAX_EXPONENT))
    else:
        notation = Notation.DECIMAL
        power += _DECIMAL[decimal]
    millis = digits * 10**power if power >= 0 else -(-digits // 10**-power)
    millis = min(millis, INT64_MAX * 1000)
    return Quantity(-millis if sign == "-" else millis, notation)


def readable(resource: str, millis: int, *, round_up: bool = False) -> str:
    """An amount as people say it: 1.4 cpu, 2.5Gi of memory. Bytes are cut to two decimals."""
    if resource == "cpu" and abs(millis) >= 1000:
        return f"{millis / 1000:.3f}".rstrip("0").rstrip(".")
    if not resource.endswith(("memory", "storage")) and "hugepages-" not in resource:
        return str(Quantity(millis))
    units = -(-millis // 1000)
    step = min(max(abs(units).bit_length() - 1, 0) // 10, len(_BINARY) - 1)
    hundredths, rest = divmod(units * 100, 1024**step)
    return f"{(hundredths + (round_up and rest > 0)) / 100:g}{_BINARY[step]}"
