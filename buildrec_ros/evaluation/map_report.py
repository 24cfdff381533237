"""A map from above, and what is weak in it, as one HTML file."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from buildrec_ros.arrays import Array
from buildrec_ros.database.atomic import write_file
from buildrec_ros.database.database import Database
from buildrec_ros.database.survey import Survey
from buildrec_ros.evaluation.pages import render_page
from buildrec_ros.evaluation.plots import AMBER, BLUE, GREEN, GREY, RED, svg
from buildrec_ros.localization.cloud import map_points
from buildrec_ros.mapping.releases import up_to_date
from buildrec_ros.outputs.findings import findings, residuals_m
from buildrec_ros.wording import printable

LINKS = (  # a survey's pairs of points, with their label, colour and style
    ("fixes", "to the GPS or given position", AMBER, "-"),
    ("loops", "closed loops", GREEN, "s-"),
    ("lookalikes", "look-alikes, kept apart", RED, "x:"),
)
SHOWN_POINTS, MAX_LABELS, MAP_IN = 30_000, 40, (11.8, 8.0)
FEW_POINTS = 60
WEAK_ERROR_M, WEAK_ERROR_TIMES = 0.5, 3.0  # of the usual view's


def write_map_report(database: Database, path: Path) -> None:
    database = up_to_date(database)
    surveys, reasons = Survey.all_of(database), _weaknesses(database)
    plots = []
    if np.isfinite(_positions(database)).any():
        plots = [("From above", svg(_above, database, surveys, reasons, size_in=MAP_IN))]
    small = []
    if (errors := database.positions.pose_errors[:, 0]).any() and database.map_frame.metric:
        small.append(("Uncertainty of the views", svg(_along, errors, "view")))
    if fixes := [fix for survey in surveys for fix in survey.fixes]:
        small.append(("Residuals of the positions", svg(_along, residuals_m(fixes), "reading")))
    sections = [(survey.source, findings(survey)) for survey in surveys]
    sections.append(("Weak stretches", list(_stretches(database, reasons)) or [("none", "")]))
    page = render_page(
        "map_report.html", database=database, wide_plots=plots, small_plots=small, sections=sections
    )
    write_file(path, page.encode())


def _positions(database: Database) -> Array:
    posed = database.positions.is_posed[:, None]
    return np.where(posed, database.positions.poses[:, :2], database.viewpoints[:, :2])


def _weaknesses(database: Database) -> list[str]:
    """For each view, why it may give no pose or a poor one, or ""."""
    posed, errors = database.positions.is_posed, database.positions.pose_errors[:, 0]
    limit_m = max(WEAK_ERROR_M, WEAK_ERROR_TIMES * np.median(errors[posed])) if posed.any() else 0

    def reason(view: int) -> str:
        if not posed[view]:
            return "no pose" if posed.any() else ""
        if len(database.derived("points")[view].get("inverse_depth", ())) < FEW_POINTS:
            return "few points"
        return "uncertain pose" if errors[view] > limit_m else ""

    return list(map(reason, range(len(posed))))


def _stretches(database: Database, reasons: Sequence[str]) -> Iterator[tuple[str, str]]:
    for reason, run in groupby(range(len(reasons)), reasons.__getitem__):
        views = list(run)
        if reason:
            ends = dict.fromkeys(database.views[views[at]].name for at in (0, -1))
            yield reason, " to ".join(ends)


def _above(
    axes: Axes, database: Database, surveys: Sequence[Survey], reasons: Sequence[str]
) -> None:
    xy, points = _positions(database), map_points(database, SHOWN_POINTS)
    axes.plot(*points[:, :2].T, ".", ms=1.2, mew=0, color=GREY, label="points", rasterized=True)
    joined = np.flatnonzero(database.follows)
    axes.add_collection(LineCollection(list(np.stack([xy[joined - 1], xy[joined]], 1)), color=BLUE))
    axes.plot(*xy.T, ".", ms=4, color=BLUE, label="views")
    if (weak := np.array(reasons) != "").any():
        axes.plot(*xy[weak].T, "o", mfc="none", color=RED, label="weak")
    for field, label, colour, style in LINKS:
        if rows := [row for survey in surveys for row in getattr(survey, field)]:
            broken = np.c_[rows, np.full((len(rows), 2), np.nan)].reshape(-1, 2)
            axes.plot(*broken.T, style, color=colour, lw=0.6 if style == "-" else 2, label=label)
    labels, firsts = np.unique(database.labels, return_index=True)
    for label, view in list(zip(labels, firsts, strict=True))[:: 1 + len(labels) // MAX_LABELS]:
        name = printable(database.landmarks[label].id)
        axes.annotate(name, tuple(xy[view]), (6, 3), textcoords="offset points", fontsize=7)
    low, high = np.nanmin(xy, 0), np.nanmax(xy, 0)
    reach = max((high - low) / MAP_IN) * np.array(MAP_IN) * 0.55 + 10
    (left, bottom), (right, top) = (low + high) / 2 - reach, (low + high) / 2 + reach
    unit = "m" if database.map_frame.metric else "no scale"
    axes.set(xlim=(left, right), ylim=(bottom, top), xlabel=f"x ({unit})", ylabel=f"y ({unit})")
    axes.set_aspect("equal")
    axes.legend(loc="upper left")


def _along(axes: Axes, metres: Array, name: str) -> None:
    axes.plot(metres, color=BLUE)
    axes.set(xlabel=name, ylabel="m", ylim=(0, None))
