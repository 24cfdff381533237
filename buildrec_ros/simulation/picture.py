"""The demo's picture: camera frames above a map of the drive and the kidnappings."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from buildrec_ros.database.atomic import replacing
from buildrec_ros.simulation.scene import Street
from buildrec_ros.simulation.story import Answer, Recovery

INK, MUTED, PAPER, ROAD = "#1f2933", "#6b7580", "#ffffff", "#eceff2"
COLOURS = {"recognized": "#0f8a5f", "ambiguous": "#1f6fc5"}
KIDNAP = "#d9480f"


def save_picture(
    path: Path, street: Street, answers: Sequence[Answer], recoveries: Sequence[Recovery]
) -> None:
    figure = Figure(figsize=(16, 9), dpi=100, facecolor=PAPER)
    figure.text(0.015, 0.955, "A kidnapped robot finds its pose", size=22, weight="bold", c=INK)
    figure.text(0.985, 0.957, "buildrec demo: a rendered street", size=14, c=MUTED, ha="right")
    two_in_view = max(
        answers, key=lambda each: (each.error is not None, each.status == "ambiguous")
    )
    panels = [("Driving", two_in_view, two_in_view.accuracy)]
    for number, recovery in enumerate(recoveries, 1):
        shown = recovery.answers[recovery.seeds[0].frame - 1 if recovery.seeds else 0]
        panels.append((f"Kidnapping {number}", shown, recovery.outcome))
    width = 0.98 / len(panels)
    for index, panel in enumerate(panels):
        _frame(figure.add_axes((0.015 + index * width, 0.58, width - 0.01, 0.315)), *panel)
    chart = figure.add_axes((0.015, 0.045, 0.97, 0.455))
    _buildings(chart, street)
    _drive(chart, answers)
    _kidnappings(chart, answers[-1], recoveries)
    chart.legend(loc="upper center", bbox_to_anchor=(0.5, 0.03), ncol=6, frameon=False, fontsize=13)
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())


def _frame(axes: Axes, title: str, answer: Answer, outcome: str) -> None:
    axes.imshow(answer.shot.photo.load()[..., ::-1])
    axes.set_axis_off()
    axes.set_title(title, loc="left", size=14, weight="bold", c=INK)
    colour = KIDNAP if answer.is_wrong else COLOURS.get(answer.status, INK)
    axes.text(0, -0.1, answer.verdict, transform=axes.transAxes, size=14, weight="bold", c=colour)
    axes.text(0, -0.19, outcome, transform=axes.transAxes, size=13, c=INK)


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


def _drive(chart: Axes, answers: Sequence[Answer]) -> None:
    truth = np.array([each.shot.map_from_base.translation[:2] for each in answers])
    chart.plot(*truth.T, c=MUTED, lw=1, label="true path")
    for status, label in (
        ("recognized", "pose, one landmark"),
        ("ambiguous", "pose, several match"),
    ):
        poses = [a.map_from_base for a in answers if a.status == status and a.map_from_base]
        xy = np.reshape([pose.translation[:2] for pose in poses], (-1, 2))
        chart.plot(*xy.T, "o", c=COLOURS[status], ms=7, label=label)
    lost = truth[[each.map_from_base is None for each in answers]]
    chart.plot(*lost.T, "o", mec=MUTED, mfc=PAPER, ms=6, label="no pose")


def _kidnappings(chart: Axes, last: Answer, recoveries: Sequence[Recovery]) -> None:
    for number, recovery in enumerate(recoveries, 1):
        start, end = (a.shot.map_from_base.translation[:2] for a in (last, recovery.answers[0]))
        # The arcs hang below the road, each less deep than the one before.
        bend = (34 - 7 * number) / (end[0] - start[0])
        arrow = {"arrowstyle": "-|>", "connectionstyle": f"arc3,rad={bend}", "shrinkB": 12}
        chart.annotate(
            "", tuple(end), tuple(start), arrowprops={**arrow, "color": KIDNAP, "lw": 1.5}
        )
        badge = {"boxstyle": "circle", "fc": KIDNAP, "ec": "none"}
        chart.text(
            end[0], -7, str(number), c=PAPER, size=12, weight="bold", ha="center", bbox=badge
        )
        last = recovery.answers[-1]
    seeds = [seed.map_from_base.translation[:2] for each in recoveries for seed in each.seeds]
    chart.plot([], [], c=KIDNAP, label="kidnapping")
    chart.plot(*np.reshape(seeds, (-1, 2)).T, "*", c=KIDNAP, mec=PAPER, ms=22, label="initialpose")
