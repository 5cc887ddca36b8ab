"""Units and dates, as tables spell them."""

import math
import re

DATE = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d{4}[-/.]\d{1,2}[-/.]\d"
    r"|\d{1,2}[-. ]+[A-Za-z]{3,9}[-. ]+\d{2,4}|[A-Za-z]{3,9} \d{1,2},? \d{4}"
)
STAMP = (
    rf"^(?:(?P<date>{DATE})[ T_,]*)?"
    r"(?:(?P<first>\d{1,4}):(?P<second>\d\d?)(?::(?P<third>\d\d?))?(?:[.,:](?P<fraction>\d+))? ?(?P<half>[AaPp][Mm])?"
    rf" ?(?P<zone>Z|UTC|[+-]\d\d:?(?:\d\d)?)?)?(?: (?P<later>{DATE}))?$"
)
"""A date, a clock time, or both in either order. Arrow and `re` both read this pattern."""

_SECONDS = {
    1e-12: "ps|picoseconds?",
    1e-9: "ns|nsec|nanos|nanoseconds?",
    1e-6: "[uµμ]s|[uµμ]sec|micros|microseconds?",
    1e-3: "ms|msecs?|millis|millisecs?|milliseconds?",
    1.0: "s|secs?|seconds?|sekunden|seg",
    60.0: "mins?|minutes?",
    3600.0: "h|hrs?|hours?",
    86400.0: "days?",
}
_SYMBOL = (
    r"(?:[pnuµμmcdhkMG]?(?:V|A|W|J|N|T|S|F|K|m|g|s|l|L|Pa|Hz|eV|Ω|Ohms?|bar|mol|rad|Nm|AU|Sa|G|ε)"
    r"|(?i:(?:milli|micro|kilo)?(?:volts?|amps?|amperes?|watts?|newtons?|met(?:er|re)s?|gauss|strain)"
    r"|deg(?:rees?)?[ _]?[CFT]?|radians?"
    r"|counts?|cps|adu|adc|lsb|raw|bpm|rpm|dps|psi|ppm|ppb|lux|lbf?|mmHg|cmH2O|dB[a-z]{0,3}"
    rf"|a\.? ?u\.?|arb\.?(?: units?)?|nu|sequence|samples?|celsius|percent|{'|'.join(_SECONDS.values())})"
    r"|[°º][CF]?|%|Å)(?:\^?-?\d|[⁻¹²³]+)?"
)
_UNIT = re.compile(rf"(?:1 ?/ ?)?{_SYMBOL}(?: ?[/*·] ?{_SYMBOL}){{0,3}}|\w+ since \d.*|[hm:]+ss[.m]*(?: .*)?")


def seconds_in(unit: str) -> float | None:
    """The length of a unit of time. Capitals alone are other units: S is siemens, and mS too."""
    spelled = unit if len(unit) <= 2 and unit != "MS" else unit.casefold()
    return next((seconds for seconds, pattern in _SECONDS.items() if re.fullmatch(pattern, spelled)), None)


def angle_period(unit: str) -> float | None:
    """A full turn, if `unit` is one of angle. "deg C" and "deg/s" are not."""
    if re.fullmatch(r"(?i)[°º]|deg(rees?)?([ _]?(t|true|north|east))?", unit):
        return 360.0
    return math.tau if re.fullmatch(r"(?i)rad(ians?)?", unit) else None


def is_unit(text: str) -> bool:
    return len(text) < 60 and bool(_UNIT.fullmatch(text))


def split_title(title: str) -> tuple[str, str]:
    """The name and the unit in "Voltage (mV)", "Voltage [mV]" or "t / s"."""
    if found := re.fullmatch(r"(.*\S)\s*\[(?!\d+\])([^\[\]]*)\]", title):
        return found[1], found[2].strip()
    found = re.fullmatch(r"(.*\S)\s*\(([^()]*)\)", title) or re.fullmatch(r"(.+?) ?/ ?(.+)", title)
    return (found[1], found[2].strip()) if found and is_unit(found[2].strip()) and not is_unit(title) else (title, "")


def hertz_unit(frequency: float, smallest: float = 1e6) -> tuple[float, str]:
    """The size and name of the unit in which `frequency` reads well. Below `smallest`, as for sound, that is hertz."""
    multiples = (1e9, "GHz"), (1e6, "MHz"), (1e3, "kHz")
    return next(((size, name) for size, name in multiples if frequency >= size >= smallest), (1, "Hz"))


def in_hertz(frequency: float) -> str:
    size, name = hertz_unit(frequency)
    return f"{frequency / size:g} {name}"
