"""The demo's picture: camera frames above a map of the drive and the kidnappings."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from buildrec_ros.database.atomic import replacing
from buildrec_ros.simulation.scene import Street
from buildrec_ros.simulation.story import Moment

INK, MUTED, PAPER, ROAD = "#1f2933", "#6b7580", "#ffffff", "#eceff2"
COLOURS = {"tracking": "#0f8a5f", "coasting": "#c98a00", "lost": "#b3261e"}
KIDNAP = "#1f6fc5"


def save_picture(path: Path, street: Street, legs: Sequence[Sequence[Moment]]) -> None:
    figure = Figure(figsize=(16, 9), dpi=100, facecolor=PAPER)
    figure.text(
        0.015, 0.955, "A kidnapped robot is lost, and finds itself", size=22, weight="bold", c=INK
    )
    figure.text(0.985, 0.957, "buildrec demo: a rendered street", size=14, c=MUTED, ha="right")
    driving, away, twin = legs
    lost = next((each for each in away if each.state == "lost"), away[0])
    panels = [
        ("Driving", driving[len(driving) // 2]),
        ("Kidnapping 1: off the map", lost),
        ("Back on the map", _first_tracking(away)),
        ("Kidnapping 2: to a twin", _first_tracking(twin)),
    ]
    width = 0.98 / len(panels)
    for index, panel in enumerate(panels):
        _frame(figure.add_axes((0.015 + index * width, 0.58, width - 0.01, 0.315)), *panel)
    chart = figure.add_axes((0.015, 0.045, 0.97, 0.455))
    _buildings(chart, street)
    _drive(chart, legs)
    _kidnappings(chart, legs)
    chart.legend(loc="upper center", bbox_to_anchor=(0.5, 0.03), ncol=6, frameon=False, fontsize=13)
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())


def _first_tracking(leg: Sequence[Moment]) -> Moment:
    return next((each for each in leg if each.state == "tracking"), leg[-1])


def _frame(axes: Axes, title: str, moment: Moment) -> None:
    axes.imshow(moment.shot.photo.load()[..., ::-1])
    axes.set_axis_off()
    axes.set_title(title, loc="left", size=14, weight="bold", c=INK)
    verdict = moment.state + f" at the {moment.landmark}" * bool(moment.landmark)
    colour = COLOURS[moment.state]
    axes.text(0, -0.1, verdict, transform=axes.transAxes, size=14, weight="bold", c=colour)
    axes.text(0, -0.19, moment.accuracy, transform=axes.transAxes, size=13, c=INK)


def _buildings(chart: Axes, street: Street) -> None:
    """Each facade lies flat behind its foot, as if it had been pushed over."""
    chart.axhspan(-19, -4.3, color=ROAD, zorder=0)
    for building in street.buildings:
        (width, height), x, y = building.size_m, building.x, building.y
        extent = (x, x + width, y, y + height)
        chart.imshow(building.facade()[..., ::-1], extent=extent, alpha=1 if building.id else 0.4)
        name = building.id + " (twin)" * (building in street.twins)
        chart.text(x + width / 2, 17.5, name, ha="center", size=13, c=INK)
    middle = np.mean([building.centre[0] for building in street.unknown])
    chart.text(middle, 17.5, "not in the database", ha="center", size=13, c=MUTED)
    chart.plot([1, 21], [-26, -26], c=INK, lw=2)
    chart.text(22, -26, "20 m", va="center", size=12, c=INK)
    chart.set(xlim=(-1, street.length_m), ylim=(-29, 22))
    chart.set_axis_off()


def _drive(chart: Axes, legs: Sequence[Sequence[Moment]]) -> None:
    """A lost robot is drawn where it truly is."""
    for number, leg in enumerate(legs):
        truth = np.array([each.shot.map_from_base.translation[:2] for each in leg])
        chart.plot(*truth.T, c=MUTED, lw=1, label=None if number else "true path")
    for state, colour in COLOURS.items():
        moments = [each for leg in legs for each in leg if each.state == state]
        xy = [(each.map_from_base or each.shot.map_from_base).translation[:2] for each in moments]
        face = PAPER if state == "lost" else colour
        chart.plot(*np.reshape(xy, (-1, 2)).T, "o", mec=colour, mfc=face, ms=7, label=state)


def _kidnappings(chart: Axes, legs: Sequence[Sequence[Moment]]) -> None:
    for number, (before, after) in enumerate(pairwise(legs), 1):
        start, end = (each.shot.map_from_base.translation[:2] for each in (before[-1], after[0]))
        # The arcs hang below the road, each deeper than the one before.
        bend = (8 + 8 * number) / (end[0] - start[0])
        arrow = {"arrowstyle": "-|>", "connectionstyle": f"arc3,rad={bend}", "shrinkB": 8}
        chart.annotate(
            "", tuple(end), tuple(start), arrowprops={**arrow, "color": KIDNAP, "lw": 1.5}
        )
        badge = {"boxstyle": "circle", "fc": KIDNAP, "ec": "none"}
        chart.text(
            end[0], -7, str(number), c=PAPER, size=12, weight="bold", ha="center", bbox=badge
        )
    chart.plot([], [], c=KIDNAP, label="kidnapping")
