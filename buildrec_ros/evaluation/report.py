"""One HTML file that needs nothing else."""

from collections import Counter
from collections.abc import Iterator, Sequence

from buildrec_ros.database.database import Database
from buildrec_ros.evaluation import plots
from buildrec_ros.evaluation.gallery import Gallery
from buildrec_ros.evaluation.pages import render_page
from buildrec_ros.evaluation.plots import svg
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
        sections=sections(evaluation).items(),
        outcomes=plots.OUTCOMES,
        wide_plots=_wide_plots(evaluation, database),
        small_plots=_small_plots(evaluation),
        failures=gallery.failures(evaluation.trials),
    )


def _wide_plots(evaluation: Evaluation, database: Database) -> Iterator[tuple[str, bytes]]:
    trials, threshold = evaluation.trials, evaluation.metrics.threshold
    if tracked := evaluation.track_trials:
        yield (
            "The track over the mapped route",
            svg(plots.track, tracked, database, size_in=plots.MAP_IN),
        )
    if any(trial.position or trial.true_position or trial.place for trial in trials):
        yield (
            "Trajectory, from above",
            svg(plots.trajectory, trials, database, size_in=plots.WIDE_IN),
        )
    yield "Frame by frame", svg(plots.timeline, trials, threshold, size_in=plots.STRIP_IN)


def _small_plots(evaluation: Evaluation) -> Iterator[tuple[str, bytes]]:
    metrics, trials = evaluation.metrics, evaluation.trials
    if metrics.threshold_curve:
        yield "Precision and recall", svg(plots.threshold, metrics)
    if metrics.reliability:
        yield "Calibration", svg(plots.reliability, metrics)
    if metrics.pose and metrics.pose.published:
        yield "Position error", svg(plots.position_error, trials)
    if missed := _most_missed(trials):
        yield "Landmarks missed most", svg(plots.hardest, missed)
    if metrics.latency_ms:
        yield "Latency by stage", svg(plots.latency, metrics)


def _most_missed(trials: Sequence[Trial]) -> list[tuple[str, int, int]]:
    frames: Counter[str] = Counter()
    missed: Counter[str] = Counter()
    for trial in trials:
        frames.update(trial.truth or ())
        if trial.outcome not in (Outcome.RIGHT, Outcome.WRONG_POSE):
            missed.update(trial.truth or ())
    return [(landmark, count, frames[landmark]) for landmark, count in missed.most_common()]
