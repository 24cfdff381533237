"""One HTML file that needs nothing else."""

from collections import Counter
from collections.abc import Iterator, Sequence

from buildrec_ros.database.database import Database
from buildrec_ros.evaluation import plots
from buildrec_ros.evaluation.gallery import Gallery
from buildrec_ros.evaluation.pages import render_page
from buildrec_ros.evaluation.run import Evaluation
from buildrec_ros.evaluation.summary import sections, verdict
from buildrec_ros.evaluation.trials import Outcome, Trial


def render_report(evaluation: Evaluation, gallery: Gallery, database: Database, title: str) -> str:
    """The page for a run that `gallery` observed."""
    return render_page(
        "report.html",
        title=title,
        database=database,
        metrics=evaluation.metrics,
        track=evaluation.track,
        notes=evaluation.notes,
        verdict=verdict(evaluation.metrics),
        sections=sections(evaluation),
        outcomes=plots.OUTCOMES,
        wide_plots=_wide_plots(evaluation, database),
        small_plots=_small_plots(evaluation),
        failures=gallery.failures(evaluation.trials),
    )


def _wide_plots(evaluation: Evaluation, database: Database) -> Iterator[tuple[str, bytes]]:
    trials, threshold = evaluation.trials, evaluation.metrics.threshold
    if tracked := evaluation.track_trials:
        image = plots.svg(lambda axes: plots.track(axes, tracked, database), plots.MAP_IN)
        yield "The track over the mapped route", image
    if any(trial.position or trial.true_position or trial.place for trial in trials):
        image = plots.svg(lambda axes: plots.trajectory(axes, trials, database), plots.WIDE_IN)
        yield "Trajectory, from above", image
    image = plots.svg(lambda axes: plots.timeline(axes, trials, threshold), plots.STRIP_IN)
    yield "Frame by frame", image


def _small_plots(evaluation: Evaluation) -> Iterator[tuple[str, bytes]]:
    metrics, trials = evaluation.metrics, evaluation.trials
    if metrics.threshold_curve:
        yield "Precision and recall", plots.svg(lambda axes: plots.threshold(axes, metrics))
    if metrics.reliability:
        yield "Calibration", plots.svg(lambda axes: plots.reliability(axes, metrics))
    if metrics.pose and metrics.pose.published:
        yield "Position error", plots.svg(lambda axes: plots.position_error(axes, trials))
    if missed := _most_missed(trials):
        yield "Landmarks missed most", plots.svg(lambda axes: plots.hardest(axes, missed))
    if metrics.latency_ms:
        yield "Latency by stage", plots.svg(lambda axes: plots.latency(axes, metrics))


def _most_missed(trials: Sequence[Trial]) -> list[tuple[str, int, int]]:
    frames: Counter[str] = Counter()
    missed: Counter[str] = Counter()
    for trial in trials:
        frames.update(trial.truth or ())
        if trial.outcome not in (Outcome.RIGHT, Outcome.WRONG_POSE):
            missed.update(trial.truth or ())
    return [(landmark, count, frames[landmark]) for landmark, count in missed.most_common()]
