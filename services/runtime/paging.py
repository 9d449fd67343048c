"""What every list call does with its `page_size`."""

from floodprone.errors import InputError


def page_size(asked: int, default: int, most: int) -> int:
    if asked < 0:
        raise InputError("page_size cannot be negative. Leave it out for the default.")
    return min(asked or default, most)
