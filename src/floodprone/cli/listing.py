"""How the commands on datasets, maps and schedules print what a gateway returns."""

import sys
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

from floodprone.cli.remote import print_json
from floodprone.cli.terminal import say

LimitOption = Annotated[int, typer.Option(min=1, help="How many to show.")]
VersionOption = Annotated[
    int, typer.Option(min=0, max=2**31 - 1, help="A version's number.", show_default=False)
]


def show(message: Any, lines: Callable[[Any], Iterable[str]], as_json: bool) -> None:
    """Its first line, and the rest indented below."""
    if as_json:
        return print_json(message)
    first, *rest = map(_one_line, lines(message))
    say([first, *(f"  {line}" for line in rest)])


def show_each(messages: Iterable[Any], line: Callable[[Any], str], as_json: bool) -> None:
    for message in messages:
        if as_json:
            print_json(message, indent=None)
        else:
            say([_one_line(line(message))])
        sys.stdout.flush()


def _one_line(text: str) -> str:
    """A reason or a note must not be able to pass for a further entry."""
    return text.replace("\n", " ").rstrip()


def word(message: Any, field: str) -> str:
    """An enum's value without its prefix: "rolled back" for VERSION_STATE_ROLLED_BACK."""
    values = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number
    name = values.get(getattr(message, field), values[0]).name
    return str(name.removeprefix(values[0].name.removesuffix("UNSPECIFIED")).replace("_", " ").lower())


def moment(timestamp: Any) -> str:
    return f"{timestamp.ToDatetime():%Y-%m-%d %H:%M} UTC"
