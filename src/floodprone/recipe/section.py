"""What every part of a recipe shares: strict keys, and a way to find the files that it names."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from floodprone.errors import unknown_name
from floodprone.store.blobs import Inputs

DATASET_SCHEME = "dataset:"
"""How a path starts if it names a gateway's dataset, and no file on this machine."""
BACKSLASH_IN_QUOTES = (
    "a backslash cannot stand between double quotes. Put the path in single quotes, or use forward slashes."
)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def _expand(cls, value: Any) -> Any:
        """The mapping that a short form, such as a bare path or name, stands for."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        value = cls._expand(value)
        if not isinstance(value, dict):
            return value
        for key in value:
            if key not in cls.model_fields:
                raise ValueError(unknown_name("key", key, cls.model_fields))
        return value


class FileSection(Section):
    """A part of a recipe that names a file. A bare path stands for {path: ...}.

    Nothing else in a recipe may name a file: these are all that is hashed, locked and uploaded.
    """

    path: str = Field(min_length=1)

    @field_validator("path")
    @classmethod
    def _unescaped(cls, path: str) -> str:
        """YAML turns the backslashes of "C:\\temp\\new.tif" into a tab and a new line."""
        if set(path) & set("\t\n\r\a\b\f\v\x1b\x85"):
            raise ValueError(BACKSLASH_IN_QUOTES)
        return path

    @classmethod
    def _expand(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


def file_sections(part: object) -> Iterator[FileSection]:
    """Every section that names a file, at any depth of a recipe or of some of its parts."""
    if isinstance(part, FileSection):
        yield part
    if isinstance(part, BaseModel | dict):
        part = list(dict(part).values())
    if isinstance(part, list | tuple):
        for child in part:
            yield from file_sections(child)


def file_paths(part: object) -> list[str]:
    """The paths in a recipe, or in some of its parts: each once, in order."""
    return list(dict.fromkeys(section.path for section in file_sections(part)))


def inputs_of(inputs: Inputs, *parts: object) -> Inputs:
    """Only the files that `parts` name, so that a change to any other does not rerun their task."""
    return {path: inputs[path] for path in file_paths(parts)}
