"""The report's plots, as SVG."""

import io
import warnings
from collections.abc import Callable, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from buildrec_ros.database.database import Database
from buildrec_ros.evaluation.metrics import Metrics
from buildrec_ros.evaluation.track_trials import TrackTrial
from buildrec_ros.evaluation.trials import Outcome, Trial
from buildrec_ros.tracking.track import State
from buildrec_ros.wording import printable

BLUE, GREEN, AMBER, RED, GREY = "#2563eb", "#15803d", "#d97706", "#dc2626", "#94a3b8"
OUTCOMES = {  # in the order of drawing, so that the worst lies on top
    Outcome.UNJUDGED: ("No ground truth", BLUE),
    Outcome.REJECTED: ("Rightly rejected", GREY),
    Outcome.RIGHT: ("Recognized", GREEN),
    Outcome.NEARBY: ("Accepted, too near to judge", "#0d9488"),
    Outcome.UNREADABLE: ("Unreadable", "#1e293b"),
    Outcome.MISSED: ("Not accepted", "#eab308"),
    Outcome.MISRANKED: ("Not accepted, another ranked first", AMBER),
    Outcome.WRONG_POSE: ("Wrong pose", "#a21caf"),
    Outcome.WRONG_PLACE: ("Wrong place", "#9f1239"),
    Outcome.WRONG_LANDMARK: ("Wrongly accepted", RED),
}
STATES = {State.LOST: RED, State.COASTING: AMBER, State.TRACKING: GREEN}
SMALL_IN, WIDE_IN, STRIP_IN = (3.8, 2.8), (11.8, 3.4), (11.8, 2.0)
MAP_IN = 11.8, 5.5
MAX_LABELS = 30
MAX_LABEL_CHARACTERS = 28
MAX_BARS = 8


def svg(draw: Callable[..., None], *data: object, size_in: tuple[float, float] = SMALL_IN) -> bytes:
    """What `draw(axes, *data)` plots. The browser's fonts draw text, and `$` starts no formula."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rc("text", parse_math=False)
        matplotlib.rc("svg", fonttype="none", hashsalt="buildrec")
        matplotlib.rc("font", size=9)
        matplotlib.rc("axes.spines", top=False, right=False)
        matplotlib.rc("axes", grid=True, axisbelow=True, edgecolor=GREY)
        matplotlib.rc("grid", color="#eef1f5")
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, file = Figure(size_in, layout="constrained"), io.BytesIO()
        draw(figure.subplots(), *data)
        figure.savefig(file, format="svg", dpi=160, metadata={"Date": None})
    return file.getvalue()


def threshold(axes: Axes, metrics: Metrics) -> None:
    curve = metrics.threshold_curve
    ticks = [point.threshold for point in curve]
    axes.plot(np.array([p.precision for p in curve], float), ".-", color=BLUE, label="precision")
    axes.plot(np.array([p.recall for p in curve], float), ".-", color=GREEN, label="recall")
    axes.axvline(ticks.index(metrics.threshold), color=GREY, linestyle="--", label="in use")
    axes.set_xticks(range(len(ticks)), [f"{tick:g}" for tick in ticks], rotation=45)
    axes.set(xlabel="threshold", ylim=(0, 1.04))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, loc="lower left")


def reliability(axes: Axes, metrics: Metrics) -> None:
    counts = np.array([each.count for each in metrics.reliability])
    points = np.array([(each.posterior, each.accuracy) for each in metrics.reliability])
    areas = 12 + 200 * counts / counts.max()
    axes.plot([0, 1], [0, 1], "--", color=GREY)
    axes.scatter(points[:, 0], points[:, 1], s=areas, color=BLUE, alpha=0.7, clip_on=False)
    for count, point in zip(counts, points, strict=True):
        axes.annotate(str(count), point, (0, 8), textcoords="offset points", ha="center", size=8)
    axes.set(xlabel="best candidate's posterior", ylabel="share that is right", ylim=(-0.05, 1.12))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def latency(axes: Axes, metrics: Metrics) -> None:
    stages, spreads = list(metrics.latency_ms), metrics.latency_ms.values()
    axes.barh(stages, [spread.p95 for spread in spreads], color="#bfdbfe", label="95th percentile")
    axes.barh(stages, [spread.median for spread in spreads], color=BLUE, label="median")
    axes.invert_yaxis()
    axes.set(xlabel="ms")
    _legend_above(axes)


def position_error(axes: Axes, trials: Sequence[Trial]) -> None:
    errors = [trial.pose_error for trial in trials if trial.pose_error]
    shares = np.linspace(0, 1, 201)
    for label, colour, metres in (
        ("error", BLUE, [error.position_m for error in errors]),
        ("reported standard deviation", GREY, [error.sigma_m for error in errors]),
    ):
        axes.plot(np.quantile(metres, shares), shares, color=colour, label=label)
    axes.set(xlabel="m", ylabel="share of poses below", xlim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _legend_above(axes)


def hardest(axes: Axes, missed: Sequence[tuple[str, int, int]]) -> None:
    """`missed` has landmarks with their frames not recognized, and their frames in all."""
    names, failed, frames = zip(*missed[:MAX_BARS], strict=True)
    rows = range(len(names))
    axes.barh(rows, frames, color="#bbe5c8", label="recognized")
    axes.barh(rows, failed, color=AMBER, label="not recognized")
    axes.set_yticks(rows, list(map(_label, names)))
    axes.invert_yaxis()
    axes.locator_params("x", integer=True)
    axes.set(xlabel="frames")
    _legend_above(axes)


def timeline(axes: Axes, trials: Sequence[Trial], threshold: float) -> None:
    _scatter(axes, [(t.outcome, (number, t.posterior)) for number, t in enumerate(trials)])
    axes.axhline(threshold, color=GREY, linestyle="--", label="threshold")
    axes.locator_params("x", integer=True)
    axes.set(xlabel="frame", ylabel="best posterior", ylim=(-0.05, 1.05))
    _legend_above(axes)


def trajectory(axes: Axes, trials: Sequence[Trial], database: Database) -> None:
    """Each frame where it was taken, or else placed. A line leads to a wrong pose or place."""
    x, y = database.viewpoints[:, :2].T
    axes.scatter(x, y, s=3, c="#cbd5e1", linewidths=0, label="View", rasterized=True)
    rows = [(trial, *_from_above(trial)) for trial in trials]
    _scatter(axes, [(t.outcome, xy) for t, truth, estimate in rows if (xy := truth or estimate)])
    placed = [(trial, truth, estimate) for trial, truth, estimate in rows if truth and estimate]
    if placed:
        x, y = np.transpose([estimate for *_, estimate in placed])
        axes.scatter(x, y, s=8, c="k", marker="+", lw=0.5, label="Estimate", rasterized=True)
    slips = [
        (truth, estimate)
        for t, truth, estimate in placed
        if (t.pose_error and t.pose_error.wrong) or (t.place and t.place.wrong)
    ]
    axes.add_collection(LineCollection(slips, colors=RED, linewidths=0.6, rasterized=True))
    located = [(each.id, each.location[:2]) for each in database.landmarks if each.location]
    if located:
        x, y = np.transpose([location for _, location in located])
        axes.scatter(x, y, s=24, c="#334155", marker="s", label="Landmark", rasterized=True)
    for name, location in located if len(located) <= MAX_LABELS else ():
        axes.annotate(_label(name), location, (0, 6), textcoords="offset points", ha="center")
    unit = " (m)" if database.map_frame.metric else ""
    axes.set(xlabel=f"x{unit}", ylabel=f"y{unit}", ymargin=0.15)
    axes.set_aspect("equal", "datalim")
    _legend_above(axes)


def track(axes: Axes, trials: Sequence[TrackTrial], database: Database) -> None:
    """The track over the mapped route. A lost frame is drawn at its truth, if it has one."""
    x, y = database.viewpoints[:, :2].T
    axes.scatter(x, y, s=70, c="#dbe2ea", linewidths=0, label="Mapped route", rasterized=True)
    for state, colour in STATES.items():
        if points := [xy for t in trials if t.state is state and (xy := t.xy or t.true_xy)]:
            x, y = np.transpose(points)
            axes.scatter(x, y, 9, colour, lw=0, label=state.value.title(), rasterized=True)
    axes.set(xlabel="x (m)", ylabel="y (m)", ymargin=0.15)
    axes.set_aspect("equal", "datalim")
    _legend_above(axes)


def _from_above(trial: Trial) -> tuple[Sequence[float] | None, Sequence[float] | None]:
    """The true and the estimated position: the pose's, or else the place's."""
    place = trial.place
    truth = trial.true_position or (place.true_xy if place else None)
    estimate = trial.position or (place.xy if place else None)
    return truth and truth[:2], estimate and estimate[:2]


def _scatter(axes: Axes, points: Sequence[tuple[Outcome, Sequence[float]]]) -> None:
    """Drawn as pixels, so that the file does not grow with the frames."""
    for outcome, (label, colour) in OUTCOMES.items():
        if xy := [point for each, point in points if each is outcome]:
            x, y = np.transpose(xy)
            axes.scatter(x, y, 26, colour, linewidths=0, label=label, rasterized=True)


def _legend_above(axes: Axes) -> None:
    axes.legend(frameon=False, ncols=6, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)


def _label(name: str) -> str:
    is_long = len(name) > MAX_LABEL_CHARACTERS
    return printable(f"{name[: MAX_LABEL_CHARACTERS - 1]}…" if is_long else name)
