"""The words of an export, which the user may give in any language."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import yaml

from floodprone.errors import InputError, unknown_name
from floodprone.recipe.inputs import Text
from floodprone.recipe.loading import parse_section
from floodprone.recipe.section import Section


class Words(Section):
    """Where a word is None, the run's own is used. docs/exports.md describes every key."""

    title: Text | None = None
    subtitle: Text | None = None
    classes: list[Text] | dict[Text, Text] | None = None
    meanings: list[Text] | None = None
    legend: Text | None = None
    legend_ends: tuple[Text, Text] | None = None
    flooded: Text = "flooded"
    dry: Text = "dry"
    recorded_flood: Text = "recorded flood"
    untrusted: Text = "unlike the training data"
    zones: Text = "zones"
    not_mapped: Text = "water, or not mapped"
    verdict_heading: Text = "How far to trust this map"
    verdict: Text | None = None
    caveat: Text | None = None
    sources_heading: Text = "Sources"
    sources: Text | None = None
    compass: tuple[Text, Text, Text, Text] = ("N", "E", "S", "W")
    km: Text = "km"
    m: Text = "m"
    decimal: Literal[".", ","] = "."

    def class_names(self, own: list[str]) -> list[str]:
        """`own` are the run's names, from the lowest class."""
        if isinstance(self.classes, dict):
            for name in self.classes:
                if name not in own:
                    raise InputError(f"words: `classes`: {unknown_name('class', name, own)}")
            return [self.classes.get(name, name) for name in own]
        if self.classes is not None and len(self.classes) != len(own):
            raise InputError(
                f"words: `classes` lists {len(self.classes)} names, and the map has {len(own)} classes. "
                f"Give one for each of: {', '.join(own)}."
            )
        return self.classes or own

    def class_meanings(self, own: list[str]) -> list[str]:
        """The run's own are in English, so they are left out beside a list of the user's names."""
        if self.meanings is None or not own:
            return [""] * len(own) if isinstance(self.classes, list) else own
        if len(self.meanings) != len(own):
            raise InputError(
                f"words: `meanings` lists {len(self.meanings)}, and the map has {len(own)} classes."
            )
        return self.meanings


def read_words(source: Mapping[str, Any] | Path | None) -> Words:
    """From a mapping, or from a YAML file."""
    name, given = "words", source
    if isinstance(source, Path):
        name = str(source)
        try:
            # This loader leaves `no`, `2015` and `1.50` as they were typed.
            given = yaml.load(source.read_bytes(), yaml.BaseLoader)
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}. Give --words a YAML file.") from None
        except yaml.MarkedYAMLError as error:
            line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
            raise InputError(f"{name}: {line}{error.problem}. Put text that has a colon in quotes.") from None
        except yaml.YAMLError:
            raise InputError(f"{name}: not YAML text in UTF-8. Save it as UTF-8.") from None
    if not isinstance(given, Mapping | None):
        raise InputError(f"{name}: words are lines of `key: text`, such as `title: Flood map`.")
    return parse_section(Words, given or {}, name)
