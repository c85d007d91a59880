"""Self-contained HTML pages from the templates in ``templates/``. Every value is escaped."""

import functools
import math
from importlib import metadata, resources
from typing import Any

import jinja2

UNDEFINED = "–"


def number(value: float | None, decimals: int | None = 3) -> str:
    """A figure for people to read; with ``decimals=None``, to about four significant digits."""
    if value is None or not math.isfinite(value):
        return UNDEFINED
    if decimals is None:
        if value and not 1e-6 <= abs(value) < 1e12:
            return f"{value:.4g}".replace("-", "−")
        decimals = max(0, 3 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:z,.{decimals}f}".replace("-", "−")


def percent(value: float | None, decimals: int = 1) -> str:
    """A share as a percentage."""
    return UNDEFINED if value is None or not math.isfinite(value) else f"{number(100 * value, decimals)}%"


def render(template: str, **values: Any) -> str:
    """The page that a template gives. It should extend ``base.html``, and may use ``number`` and ``percent``."""
    return _environment().get_template(template).render(values)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fairpick.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, percent=percent)
    stylesheet = (resources.files("fairpick.report") / "static" / "report.css").read_text(encoding="utf-8")
    environment.globals.update(stylesheet=stylesheet, version=metadata.version("fairpick"))
    return environment
