"""The recipes that `floodprone init` prints."""

import json
from importlib.resources import files
from pathlib import Path
from string import Template

from floodprone.errors import InputError, unknown_name

STUDIES = ("dadu", "jiangxi", "van-ban", "hue", "ha-tinh")


def starter(study: str | None, dem: Path | None, floods: Path | None) -> str:
    """Paths are written in full, since the recipe may be saved in any folder."""
    if study is not None and study not in STUDIES:
        raise InputError(f"--study: {unknown_name('study', study, STUDIES)}")

    def quoted(path: Path | None, placeholder: str) -> str:
        return json.dumps(str(path.expanduser().absolute()), ensure_ascii=False) if path else placeholder

    text = (files(__package__) / "starters" / f"{study or 'default'}.yaml").read_text("utf-8")
    return Template(text).substitute(dem=quoted(dem, "dem.tif"), floods=quoted(floods, "floods.tif"))
