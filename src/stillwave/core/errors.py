"""The one exception that every refusal raises, and the checks on plain settings."""

import math
from numbers import Integral, Real

from stillwave.core.notes import Note, Option


class InputError(ValueError):
    """Input that cannot be used. The message gives the value, what was expected and the remedy.

    Parameters
    ----------
    *parts : str or Option
        The pieces of the message.

    Examples
    --------
    >>> try:
    ...     sw.denoise([1, 2, 3])
    ... except sw.InputError as error:
    ...     print(error)
    x has 3 samples, too few to tell noise from signal; give at least 16
    """

    def __init__(self, *parts: str | Option) -> None:
        self.message = Note(*parts)
        super().__init__(self.message)


def check_number(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    """`value` as a float, if it is a finite number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} is {value!r}; give a finite number")
    if not least <= float(value) <= most:
        raise InputError(f"{name} is {value}; give a number {_span(least, most)}")
    return float(value)


def check_positive(name: str, value: object) -> float:
    """`value` as a float, if it is a finite number above zero."""
    number = check_number(name, value)
    if number <= 0:
        raise InputError(f"{name} is {value}; give a number above 0")
    return number


def check_count(name: str, value: object, least: int = 1, most: float = math.inf) -> int:
    """`value` as an int, if it is a whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} is {value!r}; give a whole number {_span(least, most)}")
    return int(value)


def _span(least: float, most: float) -> str:
    return f"of at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
