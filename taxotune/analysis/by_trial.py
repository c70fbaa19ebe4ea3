"""A sweep's trials as tables: all of them, the Pareto front, and what more trials would give."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from taxotune.analysis.family_models import ready_models
from taxotune.datasets.formats.table import rounded
from taxotune.errors import InputError
from taxotune.storage.folder import Location
from taxotune.storage.records import Trial
from taxotune.storage.sweep_folder import SweepFolder

_COLUMNS = [
    "trial", "family", "status", "score", "rungs", "seconds", "ended", "predict_ms", "megabytes",
    "error",
]  # fmt: skip


def trials(run: Location) -> pd.DataFrame:
    """A row for each trial but the baseline's, and a column for each parameter.

    Only the scores of complete trials compare: a pruned one's is of an earlier rung. A parameter
    with the name of another column gets the prefix `param_`.
    """
    return trial_table([trial for trial in SweepFolder.open(run).trials() if not trial.is_baseline])


def pareto_front(run: Location) -> pd.DataFrame:
    """The complete trials that no other equals or beats in score, time to predict and size."""
    return trial_table(undominated(measured_trials(SweepFolder.open(run))))


def seeds(run: Location) -> pd.DataFrame:
    """The validation `score` of each family's best config on each `seed` that it ran on."""
    return seed_table(SweepFolder.open(run))


def expected_best(run: Location) -> pd.DataFrame:
    """The best validation score to expect of each family after so many `trials`.

    That is the mean maximum of so many draws from its trials (Dodge et al. 2019). It is exact for
    `sampler="random"` with `scheduler="none"`. A pruned trial counts as the worst complete one.
    """
    return expected_best_table(SweepFolder.open(run).trials())


def measured_trials(sweep: SweepFolder) -> list[Trial]:
    """The complete ones whose time and size are known; for a model that is kept, its own."""
    complete = {trial.trial: trial for trial in sweep.trials() if trial.status == "complete"}
    speeds = {one.trial: one.texts_per_second for one in sweep.finalize_records().values()}
    for family, (trial, manifest) in ready_models(sweep, list(complete.values())).items():
        if speeds.get(trial.trial):
            files = (sweep.family_model(family) / manifest.members[0].folder).sizes()
            seconds = 1 / speeds[trial.trial]
            complete[trial.trial] = replace(
                trial, seconds_per_text=seconds, size=sum(files.values())
            )
    return [trial for trial in complete.values() if trial.size]


def undominated(measured: list[Trial]) -> list[Trial]:
    """Best score first."""
    front: list[Trial] = []
    for trial in sorted(measured, key=lambda one: (-one.score, one.seconds_per_text, one.size)):
        if not any(
            o.seconds_per_text <= trial.seconds_per_text and o.size <= trial.size for o in front
        ):
            front.append(trial)
    return front


def best_within(sweep: SweepFolder, seconds: float, size: float, family: str | None) -> Trial:
    front = undominated([one for one in measured_trials(sweep) if family in (None, one.family)])
    for trial in front:
        if trial.seconds_per_text <= seconds and trial.size <= size:
            return trial
    if not front:
        raise InputError(
            f"No trial of {family or sweep.folder} has had its time and size measured."
        )
    quickest = min(trial.seconds_per_text for trial in front)
    raise InputError(
        f"No trial keeps to those limits. The quickest takes {rounded(1000 * quickest)} ms a "
        f"text, and the smallest {rounded(min(trial.size for trial in front) / 1e6)} MB."
    )


def seed_table(sweep: SweepFolder) -> pd.DataFrame:
    records = {record.trial: record for record in sweep.finalize_records().values()}
    table = []
    for family, (trial, _) in ready_models(sweep, sweep.trials()).items():
        reruns = records[trial.trial].seed_scores if trial.trial in records else []
        for seed, score in enumerate([trial.score, *reruns], start=sweep.settings.seed):
            table.append((family, seed, score))
    return pd.DataFrame(table, columns=["family", "seed", "score"])


def expected_best_table(every_trial: list[Trial]) -> pd.DataFrame:
    by_family = defaultdict(list)
    for trial in every_trial:
        if trial.counts:
            by_family[trial.family].append(trial)
    table = []
    for family, own in by_family.items():
        complete = sorted(trial.score for trial in own if trial.status == "complete")
        if not complete:
            continue
        scores = np.array(complete[:1] * (len(own) - len(complete)) + complete)
        at_most = np.linspace(0, 1, len(scores) + 1)
        for count in range(1, len(scores) + 1):
            chances = np.diff(at_most**count)
            mean = chances @ scores
            table.append((family, count, mean, np.sqrt(chances @ (scores - mean) ** 2)))
    return pd.DataFrame(table, columns=["family", "trials", "expected_best", "sd"])


def trial_table(chosen: list[Trial]) -> pd.DataFrame:
    rows = [
        (
            trial.trial,
            trial.family,
            trial.status,
            trial.score if trial.status in ("complete", "pruned") else np.nan,
            len(trial.curve),
            trial.seconds,
            trial.ended,
            1000 * trial.seconds_per_text or np.nan,
            trial.size / 1e6 or np.nan,
            trial.error,
        )
        for trial in chosen
    ]
    params = pd.DataFrame([trial.params for trial in chosen])
    params = params.rename(columns=lambda name: f"param_{name}" if name in _COLUMNS else name)
    return pd.concat([pd.DataFrame(rows, columns=_COLUMNS), params], axis=1)
