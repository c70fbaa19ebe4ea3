"""What the texts of `--unlabelled` gave."""

from collections.abc import Sequence

from taxotune.analysis.family_models import trial_predictions
from taxotune.metrics.bootstrap import Estimate
from taxotune.metrics.scores import Metric
from taxotune.storage.records import Trial
from taxotune.storage.sweep_folder import SweepFolder


def unlabelled_verdict(
    sweep: SweepFolder, trials: Sequence[Trial], shipped: Sequence[Trial]
) -> list[str]:
    """The best trial that used them, against the best one of its kind that did not."""
    count = len(sweep.data.unlabelled)
    if not count:
        return []
    ranked = sorted((t for t in trials if t.status == "complete"), key=lambda t: -t.score)
    start = f"The {count:,} unlabelled texts"
    best = next(filter(_used_them, ranked), None)
    if not best:
        return [
            f"{start} were not tried. That takes the kernel family, time to embed them, and under "
            "8,000 labelled rows."
        ]
    outcome = (
        f"The shipped model {'uses' if any(map(_used_them, shipped)) else 'does without'} them."
    )
    kind = (best.family, best.params["encoder"])
    alike = (t for t in ranked if (t.family, t.params.get("encoder")) == kind)
    plain = next((trial for trial in alike if not _used_them(trial)), None)
    if not plain:
        return [f"{start} were not compared with a like trial without them. {outcome}"]
    gain = _estimate(sweep, best).minus(_estimate(sweep, plain))
    low, high = gain.interval
    return [
        f"{start} gave {best.family} {100 * gain.value:+.1f} points on validation "
        f"({100 * low:+.1f} to {100 * high:+.1f}). {outcome}"
    ]


def _used_them(trial: Trial) -> bool:
    return bool(trial.params.get("unlabelled_weight"))


def _estimate(sweep: SweepFolder, trial: Trial) -> Estimate:
    return trial_predictions(sweep, trial).estimate(Metric.parse(sweep.settings.metric))
