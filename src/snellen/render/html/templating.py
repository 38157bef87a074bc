"""The Jinja environment. Every value is escaped unless it is marked as markup."""

from __future__ import annotations

from functools import cache
from importlib import resources

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from snellen.render.cells import printable


def render(template: str, **values: object) -> str:
    """Fill one of the package's templates."""
    return _environment().get_template(template).render(values)


def asset(name: str) -> str:
    """The text of a style sheet or a script."""
    return resources.files(__package__).joinpath("assets", name).read_text("utf-8")


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_legible,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _legible(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
