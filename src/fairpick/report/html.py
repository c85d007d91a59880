"""Self-contained HTML pages from the templates in ``templates/``. Every value is escaped."""

import functools
from importlib import metadata, resources
from typing import Any

import jinja2

from fairpick.formatting import number, percent
from fairpick.metrics.registry import metric
from fairpick.report.bars import pictured, span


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
        optimized=False,  # Folding constants takes longer than it saves in a page that is rendered once.
    )
    environment.filters.update(number=number, percent=percent)
    environment.tests.update(starting_with=str.startswith)
    stylesheet = (resources.files("fairpick.report") / "static" / "report.css").read_text(encoding="utf-8")
    environment.globals.update(
        metric=metric, pictured=pictured, span=span, stylesheet=stylesheet, version=metadata.version("fairpick")
    )
    return environment
