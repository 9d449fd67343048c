"""The templates of the report, its figures and the viewer. All text put into them is escaped."""

from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # A template is mostly used once, so its compiling is the larger cost.
    )


def render(template: str, **context: Any) -> str:
    """`template` is a path from this folder."""
    return environment().get_template(template).render(context)
