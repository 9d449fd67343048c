"""The recipe as protobuf messages, derived from the classes that validate it."""

import inspect
import json
import re
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from floodprone.recipe.recipe import Recipe

HEADER = """\
// Generated from floodprone.recipe by `python -m protos.generate`, which keeps the field numbers.
// A field that is unset or empty takes its default. docs/recipe.md describes them all.
syntax = "proto3";

package floodprone.v1;

import "floodprone/v1/setting.proto";

option java_multiple_files = true;
option java_package = "org.floodprone.v1";
"""
SCALARS = {bool: "bool", int: "int64", float: "double", str: "string"}


def recipe_proto(previous: str) -> str:
    """The file's text. Fields keep their numbers from `previous`, and removed ones are reserved."""
    bodies = dict(re.findall(r"^message (\w+) \{\n(.*?)^\}", previous, re.MULTILINE | re.DOTALL))
    sections: list[type[BaseModel]] = [Recipe]
    # Writing a message appends the sections that its fields hold.
    messages = [_message(section, bodies.get(section.__name__, ""), sections) for section in sections]
    return "\n".join([HEADER, *messages])


def _message(section: type[BaseModel], previous: str, sections: list[type[BaseModel]]) -> str:
    known = {text: int(number) for text, number in re.findall(r"^  (\w.*) = (\d+);", previous, re.MULTILINE)}
    used = {*known.values(), *map(int, re.findall(r"^  reserved (\d+);", previous, re.MULTILINE))}
    kept, lines = set(), []
    section.model_rebuild()
    for name, field in section.model_fields.items():
        declaration = f"{_field_type(field, sections)} {name}"
        number = known.get(declaration) or max(used, default=0) + 1
        used.add(number)
        kept.add(number)
        lines += [f"  // {remark}" for remark in _remarks(field)] + [f"  {declaration} = {number};"]
    reserved = [f"  reserved {number};" for number in sorted(used - kept)]
    about = inspect.cleandoc(section.__doc__ or "A part of a recipe.").splitlines()
    comment = [f"// {line}".rstrip() for line in about]
    return "\n".join([*comment, f"message {section.__name__} {{", *reserved, *lines, "}", ""])


def _members(annotation: Any) -> list[Any]:
    """The types that an annotation allows, but for None."""
    if get_origin(annotation) is Annotated:
        return _members(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [member for part in get_args(annotation) for member in _members(part)]
    return [] if annotation is NoneType else [annotation]


def _field_type(field: FieldInfo, sections: list[type[BaseModel]]) -> str:
    members = _members(field.annotation)
    # In `auto | int`, leaving the field out says `auto`.
    members = [member for member in members if get_args(member) != (field.default,)] or members
    origin, arguments = get_origin(members[0]), get_args(members[0])
    if len(members) == 1 and origin is list:
        return f"repeated {_single_type(_members(arguments[0]), sections)}"
    if len(members) == 1 and origin is dict and arguments[0] is str:
        return f"map<string, {_single_type(_members(arguments[1]), sections)}>"
    name = _single_type(members, sections)
    return f"optional {name}" if name in SCALARS.values() else name


def _single_type(members: list[Any], sections: list[type[BaseModel]]) -> str:
    kinds = {kind for m in members for kind in (map(type, get_args(m)) if get_origin(m) is Literal else [m])}
    kind = kinds.pop() if len(kinds) == 1 else Any
    if inspect.isclass(kind) and issubclass(kind, BaseModel):
        if kind not in sections:
            sections.append(kind)
        return kind.__name__
    return SCALARS.get(kind, "Setting")


def _remarks(field: FieldInfo) -> list[str]:
    members = _members(field.annotation)
    remarks = [field.description] if field.description else []
    if len(members) == 1 and get_origin(members[0]) is Literal:
        remarks.append(f"One of: {', '.join(map(str, get_args(members[0])))}.")
    if field.is_required():
        remarks.append("Required.")
    elif isinstance(field.default, str | int | float) or (isinstance(field.default, list) and field.default):
        remarks.append(f"Default: {json.dumps(field.default)}.")
    return [" ".join(remarks)] if remarks else []
