"""A user's file as text."""

from pathlib import Path

from floodprone.errors import InputError
from floodprone.geo.limits import MAX_TEXT_BYTES, require_at_most

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_text(name: str, path: Path, encoding: str | None = None) -> str:
    from charset_normalizer import from_bytes

    require_at_most(name, path.stat().st_size, MAX_TEXT_BYTES, "bytes of text", "Split it.")
    choices = [encoding] if encoding else _ENCODINGS
    match = from_bytes(path.read_bytes(), threshold=10, cp_isolation=choices).best()
    if match is None or "\0" in str(match):
        raise InputError(
            f"{name}: it is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            "Save it as UTF-8, or state its encoding, as in `encoding: gbk`."
        )
    return str(match)
