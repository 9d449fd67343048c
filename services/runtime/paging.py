"""What every list call does with its `page_size` and `page_token`."""

import re

from floodprone.errors import InputError

UNKNOWN_TOKEN = "page_token is not one that this call gave. Leave it empty to start again."


def page_size(asked: int, default: int = 50, most: int = 500) -> int:
    if asked < 0:
        raise InputError("page_size cannot be negative. Leave it out for the default.")
    return min(asked or default, most)


def page_start(token: str, first: int) -> int:
    """The number at which a list of numbered things goes on, or with no token the `first`."""
    if token and not re.fullmatch(r"[0-9]{1,10}", token):
        raise InputError(UNKNOWN_TOKEN)
    return int(token or first)


def count_down(last: int, size: int, token: str, above: int = 0) -> tuple[range, str]:
    """A page of the numbers from `last` down to the one after `above`, and the token of the next."""
    first = min(page_start(token, last), last)
    beyond = max(first - page_size(size), above)
    return range(first, beyond, -1), str(beyond) if beyond > above else ""
