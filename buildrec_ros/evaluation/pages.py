"""Filling the reports' templates, so that users' text stays text."""

from base64 import b64encode

import jinja2

from buildrec_ros.wording import counted, percent, printable


def render_page(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("buildrec_ros", "evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        base64=lambda data: b64encode(data).decode(),
        counted=counted,
        percent=percent,
        printable=printable,
    )
    return environment.get_template(template).render(values)
