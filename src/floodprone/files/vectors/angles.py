"""Angles and pairs of coordinates as people type them."""

import re
from typing import NamedTuple

from floodprone.files.tables.numbers import TO_ASCII

_NUMBER = r"\d+(?:[.,]\d+)?"
_DEGREE = "°º˚\N{RING OPERATOR}"
_MINUTE = "'`\N{PRIME}\N{RIGHT SINGLE QUOTATION MARK}\N{LEFT SINGLE QUOTATION MARK}\N{ACUTE ACCENT}"
_SECOND = '"\N{DOUBLE PRIME}\N{RIGHT DOUBLE QUOTATION MARK}\N{LEFT DOUBLE QUOTATION MARK}'
_HEMISPHERE = r"(?i:north|south|east|west|[NSEW])"
# In 53d57m36s the last letter is for seconds, not for south.
_ANGLE = re.compile(
    rf"(?P<before>{_HEMISPHERE})?[\s:]*(?P<sign>[+-])?\s*(?P<d>{_NUMBER})"
    rf"(?:(?:\s*(?:[{_DEGREE}*:_-]|(?i:deg|[do]))\s*|\s+)(?P<m>{_NUMBER})"
    rf"(?:(?:\s*[{_MINUTE}:_-]\s*|\s+|\s*(?P<lettered>(?i:min|m))\s*)(?P<s>{_NUMBER})(?(lettered)\s*(?:sec|s)?))?)?"
    rf"\s*(?:[{_DEGREE}{_MINUTE}{_SECOND}]+|(?i:deg(?:rees)?)|m(?:in)?)?\s*(?P<after>{_HEMISPHERE})?"
)
_BETWEEN = (r"\s*[;/|]\s*", r",\s+", r"(?<=[NSEWnsew])[\s,]+", r"[\s,]+(?=[NSEWnsew])", r",", r"\s+")


class Angle(NamedTuple):
    """Signed degrees, or a plain coordinate. `letter` is the hemisphere's, or empty."""

    value: float
    letter: str


def parse_angle(text: str) -> Angle | None:
    match = _ANGLE.fullmatch(text.translate(TO_ASCII).strip().removeprefix("'"))
    if not match or (match["before"] and match["after"]):
        return None
    degrees, minutes, seconds = (float((match[part] or "0").replace(",", ".")) for part in "dms")
    letter = (match["before"] or match["after"] or "")[:1].upper()
    too_many = max(minutes, seconds) > 60
    fraction_too_early = (match["m"] and degrees % 1) or (match["s"] and minutes % 1)
    if too_many or fraction_too_early or (match["sign"] == "-" and letter in ("N", "E")):
        return None
    negative = match["sign"] == "-" or letter in ("S", "W")
    return Angle((degrees + minutes / 60 + seconds / 3600) * (-1 if negative else 1), letter)


def parse_pair(text: str) -> tuple[Angle, Angle] | None:
    """Two coordinates in one cell, in the order written."""
    for between in _BETWEEN:
        parts = re.split(between, text.strip("()[] "))
        if len(parts) == 2 and (first := parse_angle(parts[0])) and (second := parse_angle(parts[1])):
            return first, second
    return None
