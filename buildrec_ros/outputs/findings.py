"""How a map's poses were worked out, in words."""

import math
from collections.abc import Iterable

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.survey import Survey
from buildrec_ros.wording import counted, first_rows, table


def describe(surveys: Iterable[Survey], limit: int | None) -> str:
    """A table for each, of at most `limit` rows."""
    sections = (
        {each.source: first_rows(findings(each), limit, "in the report")} for each in surveys
    )
    return "\n".join(map(table, sections))


def findings(survey: Survey) -> list[tuple[str, str]]:
    """Rows for a table."""
    scale = f"{survey.route_m:,.0f} m, by {survey.scale_by}" if survey.scale_by else "has no scale"
    rows = [
        ("placed", f"{survey.placed:,} of {counted(survey.shots, 'frame')} examined"),
        ("route", scale),
        ("loops closed", f"{len(survey.loops):,}"),
    ]
    if survey.scale_by:
        rows.append(("drift", f"at most {survey.error_m:.2f} m, as a standard deviation"))
    if survey.lookalikes:
        rows.append(("look-alikes", f"{counted(len(survey.lookalikes), 'place')} kept apart"))
    if survey.fixes:
        misses = residuals_m(survey.fixes)
        rows.append(
            ("positions", f"missed by {np.median(misses):.2f} m, at most {misses.max():.2f}")
        )
    for camera, _ in survey.cameras:
        across = math.degrees(2 * math.atan(camera.width / 2 / camera.fx))
        text = f"estimated for {camera.width}x{camera.height}: focal length {camera.fx:.0f} px"
        rows.append(("lens", f"{text} ({across:.0f}° across), k1 {camera.distortion[0]:.3f}"))
    rows += [("weak scale", f"no points carry it over to {name}") for name in survey.scale_breaks]
    for first, last, count, reason in survey.unplaced:
        frames = first if count == 1 else f"{count:,} frames, {first} to {last}"
        rows.append(("not placed", f"{frames}: {reason}"))
    return rows


def residuals_m(fixes: list[list[float]]) -> Array:
    """How far each of a survey's frames lies from its reading."""
    return np.linalg.norm(np.diff(np.reshape(fixes, (-1, 2, 2)), axis=1), axis=2)
