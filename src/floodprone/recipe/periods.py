"""Lengths of time as a recipe spells them: 30min, 72h, 3d, 1mo, 1y."""

import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator

_SECONDS = {"d": 86400, "h": 3600, "min": 60, "s": 1}
_MONTHS = {"y": 12, "mo": 1}
_SPELT = re.compile(r"([1-9]\d*)\s*-?\s*(s|min|h|d|mo|y)(?:econd|ute|our|r|ay|nth|ear)?s?", re.IGNORECASE)


@dataclass(frozen=True)
class Period:
    """A number of seconds or, since months differ in length, of calendar months."""

    count: int
    in_months: bool = False

    @classmethod
    def parse(cls, text: str) -> "Period":
        if not (match := _SPELT.fullmatch(text.strip())):
            raise ValueError(f"'{text}' is not a length of time. Write it like 30min, 72h, 3d, 1mo or 1y.")
        count, unit = int(match[1]), match[2].lower()
        return cls(count * (_SECONDS | _MONTHS)[unit], unit in _MONTHS)

    def times(self, count: int) -> "Period":
        return Period(self.count * count, self.in_months)

    def __str__(self) -> str:
        """In the largest unit that fits, so that 72h and 3d are spelt alike."""
        units = _MONTHS if self.in_months else _SECONDS
        return next(f"{self.count // size}{unit}" for unit, size in units.items() if self.count % size == 0)


PeriodText = Annotated[str, AfterValidator(lambda text: str(Period.parse(text)))]
