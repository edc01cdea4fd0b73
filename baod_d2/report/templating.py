"""The templates of reports and of `baod status`."""

from __future__ import annotations

import functools

import jinja2

from ..terminal import duration


@functools.cache
def _environment() -> jinja2.Environment:
    """It keeps the compiled templates, and a campaign writes its report after every change."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("baod_d2.report"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["score"] = lambda value: "-" if value is None else f"{value:.1f}"
    environment.filters["duration"] = duration
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)
