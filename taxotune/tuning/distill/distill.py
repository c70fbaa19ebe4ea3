"""Distillation: a sweep of the quick families on pseudo-labelled rows, under a speed limit."""

import math
import tempfile
import time
import warnings
from dataclasses import dataclass, replace
from typing import Any

from taxotune.analysis.leaderboard import Leaderboard, RankedModel
from taxotune.classifiers.families import BUILT_IN
from taxotune.classifiers.threads import usable_cpus
from taxotune.datasets.formats.table import rounded
from taxotune.datasets.rows import Row
from taxotune.errors import InputError, Note
from taxotune.experiment.experiment import Experiment
from taxotune.inference.abstaining import with_abstention
from taxotune.inference.model_run import run_model
from taxotune.inference.predictor import Predictor, saved
from taxotune.inference.timing import seconds_a_text
from taxotune.storage.claims import write_model
from taxotune.storage.folder import Folder
from taxotune.storage.records import ENSEMBLE, Progress, Trial
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.tuning.distill.pseudo_labels import pseudo_labels
from taxotune.tuning.driver import Driver
from taxotune.tuning.executors.hardware import machine_time_factor
from taxotune.tuning.executors.in_process import InProcessExecutor
from taxotune.tuning.searched_families import searched_families
from taxotune.tuning.stopping import stop_signals
from taxotune.tuning.warm_start import WarmStart

_SHARE_FOR_LABELLING = 0.6
_MOST_TRIALS = 12
# A busy moment must not turn the promise false.
_SHARE_OF_THE_LIMIT = 0.9
# A sweep timed its models on its own machine, which may have been this much slower or busier.
_SLOWER_AT_MOST = 4


@dataclass(frozen=True)
class _QuickModel:
    predictor: Predictor
    score: float
    predicts_every_label: bool
    pseudo_labelled_rows: int = 0


def distill_sweep(
    sweep: SweepFolder, out: Folder, offered: list[Row], limit: float, started: float, budget: float
) -> dict[str, Any]:
    leaderboard = Leaderboard(sweep, sweep.trials())
    shipped = leaderboard.shipped
    if shipped is None:
        raise InputError(f"{sweep.folder} has no model yet. Finish it with `taxotune resume`.")
    teacher = Predictor.load(sweep.shipped_model)
    teacher_seconds = seconds_a_text(teacher, sweep.data.rows)
    # It costs no training, and a student has to beat it.
    choices = [_best_of_the_sweep(sweep, leaderboard, limit)]
    experiment = _experiment_for_students(sweep, limit)
    trials: list[Trial] = []
    if _students(experiment):
        labels = pseudo_labels(sweep, teacher, offered, started + _SHARE_FOR_LABELLING * budget)
        experiment = experiment.changed(pseudo_labels=labels)
        seconds_left = started + budget - time.monotonic()
        if seconds_left > 0:
            student, trials = _search(experiment, WarmStart.of(sweep), seconds_left, limit)
            choices.append(student)
    found = [one for one in choices if one]
    if not found:
        raise InputError(_why_none(trials))
    choice = max(found, key=lambda one: (one.predicts_every_label, one.score))
    if not choice.predicts_every_label:
        lack = "No model that is quick enough can predict the labels that have only a description."
        warnings.warn(lack, Note, stacklevel=2)
    manifest, files = saved(choice.predictor)
    write_model(out, manifest, files)
    written = Predictor.restore(manifest, files)
    teacher_test = shipped.test_score.value if shipped.test_score else None
    test = _test_score(written, sweep, shipped) if shipped.test_score else None
    return {
        "metric": sweep.settings.metric,
        "teacher": _figures(teacher, shipped.score.value, teacher_test, teacher_seconds),
        "student": _figures(written, choice.score, test, seconds_a_text(written, sweep.data.rows)),
        "unlabelled": len(offered),
        "labelled_by_teacher": len(experiment.pseudo_labels.rows),
        "learnt_from": choice.pseudo_labelled_rows,
        "students_scored": sum(0 < trial.seconds_per_text <= limit for trial in trials),
        "max_predict_time": limit,
    }


def _experiment_for_students(sweep: SweepFolder, limit: float) -> Experiment:
    settings = replace(
        sweep.settings,
        families=(),
        systems={},
        space={},
        word_vectors=None,
        ensemble=False,
        sampler="tpe",
        trials_per_family=None,
        seeds=None,
        max_size=None,
        max_predict_time=_SHARE_OF_THE_LIMIT * limit,
    )
    data = replace(sweep.data, test_rows=[], seen_test_rows=frozenset(), unlabelled=[])
    threads = usable_cpus()
    return Experiment.open(sweep).changed(settings=settings, data=data, threads=threads)


def _students(experiment: Experiment) -> list[str]:
    return [name for name in experiment.families if BUILT_IN[name].student]


def _search(
    experiment: Experiment, warm_start: WarmStart, seconds: float, limit: float
) -> tuple[_QuickModel | None, list[Trial]]:
    with tempfile.TemporaryDirectory(prefix="taxotune-") as scratch:
        sweep = SweepFolder(Folder.at(scratch))
        progress = Progress(budget=seconds, trials=_MOST_TRIALS)
        started = time.monotonic()
        sweep.create(experiment.settings, experiment.encoders, experiment.data, progress)
        families = searched_families(experiment, _students(experiment), warm_start)
        time_factor = machine_time_factor()
        driver = Driver(
            sweep, experiment, families, progress, started=started, machine_time_factor=time_factor
        )
        with stop_signals() as signalled:
            if not driver.run(InProcessExecutor(experiment.threads), signalled):
                raise KeyboardInterrupt
        driver.close(finished=True)
        leader = driver.schedule.leader
        if not (leader and leader.best and leader.best.seconds_per_text <= limit):
            return None, sweep.trials()
        student = _QuickModel(
            Predictor.load(sweep.shipped_model),
            leader.best.score,
            experiment.predicts_every_label(leader.name),
            len(experiment.pseudo_labels.rows),
        )
        return student, sweep.trials()


def _best_of_the_sweep(
    sweep: SweepFolder, leaderboard: Leaderboard, limit: float
) -> _QuickModel | None:
    experiment = Experiment.open(sweep)

    def is_able(model: RankedModel) -> bool:
        return all(experiment.predicts_every_label(trial.family) for trial in model.trials)

    for model in sorted(
        leaderboard.by_name.values(), key=lambda m: (not is_able(m), -m.score.value)
    ):
        if model.seconds_per_text > _SLOWER_AT_MOST * limit:
            continue
        folder = sweep.shipped_model if model.name == ENSEMBLE else sweep.family_model(model.name)
        predictor = Predictor.load(folder)
        if seconds_a_text(predictor, sweep.data.rows) <= limit:
            manifest = with_abstention(predictor.manifest, model.validation.scores, sweep.data)
            predictor = replace(predictor, manifest=manifest)
            return _QuickModel(predictor, model.score.value, is_able(model))
    return None


def _why_none(trials: list[Trial]) -> str:
    least = min((trial.seconds_per_text or math.inf for trial in trials), default=math.inf)
    if least == math.inf:
        return "No model of the sweep is quick enough, and --budget is too short to train one."
    return (
        f"No model keeps to --max-predict-time: the quickest took {rounded(1000 * least)} ms a "
        "text here. Allow more, with some room to spare, or give a longer --budget."
    )


def _test_score(student: Predictor, sweep: SweepFolder, shipped: RankedModel) -> float:
    run = run_model(
        student,
        sweep.data.unseen_test_rows,
        ranks=shipped.metric.k,
        with_probabilities=shipped.metric.is_users,
    )
    return run.predictions.score(shipped.metric)


def _figures(model: Predictor, score: float, test: float | None, seconds: float) -> dict[str, Any]:
    families = [member.family for member in model.manifest.members]
    return {"families": families, "validation": score, "test": test, "seconds": seconds}
