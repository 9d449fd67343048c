"""Users' names, in any script, as names of files and folders."""

import re
import unicodedata
from collections.abc import Iterable

_MOST_CHARACTERS = 60
_WINDOWS_DEVICES = r"(?i)(con|prn|aux|nul|(com|lpt)\d)(\..*)?"


def safe_name(name: str, gap: str = "_") -> str:
    """One part of a path on any system. Words and decimal numbers stay, with `gap` for all between them."""
    name = unicodedata.normalize("NFC", name)
    # `\w` leaves out the vowel signs of scripts such as Devanagari and Thai.
    marks = "".join(character for character in name if unicodedata.category(character) in ("Mn", "Mc"))
    words = re.findall(rf"(?:[\w{marks}-]|(?<=\d)\.(?=\d))+", name)
    stem = gap.join(words)[:_MOST_CHARACTERS].strip("-._") or "unnamed"
    return f"named{gap}{stem}" if re.fullmatch(_WINDOWS_DEVICES, stem) else stem


def distinct_names(names: Iterable[str], gap: str = "_") -> list[str]:
    """Repeats are numbered from 2. Case tells no two apart, as on Windows."""
    found: dict[str, str] = {}
    for stem in names:
        name, number = stem, 1
        while name.casefold() in found:
            number += 1
            name = f"{stem}{gap}{number}"
        found[name.casefold()] = name
    return list(found.values())
