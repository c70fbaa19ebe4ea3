"""The whole of `distill`: label texts, find a student, and keep whichever quick model is best."""

import os
from dataclasses import dataclass, replace
from typing import Any

from taxotune.analysis.leaderboard import Leaderboard, RankedModel
from taxotune.classifiers.learner import Context
from taxotune.datasets.rows import Row
from taxotune.errors import InputError
from taxotune.experiment.dataset import profile_of
from taxotune.inference.abstaining import with_abstention
from taxotune.inference.model_run import run_model
from taxotune.inference.predictor import Predictor, saved
from taxotune.inference.timing import seconds_a_text
from taxotune.search_spaces.encoders import Encoder
from taxotune.storage.claims import write_model
from taxotune.storage.folder import Folder
from taxotune.storage.records import ENSEMBLE, best_trials
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.tuning.distill.pseudo_labels import PseudoLabelledProblem, lessons_from
from taxotune.tuning.distill.students import StudentSearch, students_for

_SHARE_FOR_LABELLING = 0.6
_SHARE_FOR_THE_SEARCH = 0.95
# A sweep timed its models on its own machine, which may have been this much slower or busier.
_SLOWER_AT_MOST = 4


@dataclass(frozen=True)
class _Choice:
    predictor: Predictor
    score: float
    lessons: int = 0


def distill_sweep(
    sweep: SweepFolder, out: Folder, offered: list[Row], limit: float, started: float, budget: float
) -> dict[str, Any]:
    data, trials = sweep.data, sweep.trials()
    leaderboard = Leaderboard(sweep, trials)
    if (shipped := leaderboard.shipped) is None:
        raise InputError(f"{sweep.folder} has no model yet. Finish it with `taxotune resume`.")
    teacher = Predictor.load(sweep.shipped_model)
    teacher_seconds = seconds_a_text(teacher, data.rows)
    choice = _best_of_the_sweep(sweep, leaderboard, limit)

    encoders = [Encoder(**one) for one in sweep.description["encoders"]]
    profile = profile_of(data, encoders, gpu=False, threads=os.cpu_count() or 1)
    revisions = {encoder.name: encoder.revision for encoder in encoders if encoder.revision}
    context = Context(data.task, sweep.settings["seed"], revisions, descriptions=data.descriptions)
    labelling = replace(context, deadline=started + _SHARE_FOR_LABELLING * budget)
    lessons = lessons_from(sweep, teacher, offered if students_for(profile) else [], labelling)

    problem = PseudoLabelledProblem.with_lessons(data, sweep.settings["metric"], lessons)
    searching = replace(context, deadline=started + _SHARE_FOR_THE_SEARCH * budget)
    search = StudentSearch(data, problem, searching, limit)
    search.run(replace(profile, rows=profile.rows + len(lessons.rows)), best_trials(trials))
    if search.best and (choice is None or search.best.score > choice.score):
        choice = _Choice(search.trained(), search.best.score, len(lessons.rows))
    if choice is None:
        raise InputError(_why_none(search.least_seconds))

    student = _saved(choice.predictor, out)
    test = None
    if shipped.test and shipped.test_score:
        ranks = shipped.metric.k if shipped.metric.ranks else 0
        judged = run_model(student, data.unseen_test_rows, ranks=ranks).predictions
        test = judged.estimate(shipped.metric).value
    return {
        "metric": sweep.settings["metric"],
        "teacher": _figures(teacher, shipped.score.value, _test(shipped), teacher_seconds),
        "student": _figures(student, choice.score, test, seconds_a_text(student, data.rows)),
        "unlabelled": len(offered),
        "labelled_by_teacher": len(lessons.rows),
        "learnt_from": choice.lessons,
        "students_scored": search.scored,
        "max_predict_time": limit,
    }


def _best_of_the_sweep(
    sweep: SweepFolder, leaderboard: Leaderboard, limit: float
) -> _Choice | None:
    """It costs no training, and a student has to beat it."""
    for one in sorted(leaderboard.by_name.values(), key=lambda one: -one.score.value):
        if (
            sum(1 / final.texts_per_second for final in one.finalize_records)
            > _SLOWER_AT_MOST * limit
        ):
            continue
        folder = sweep.shipped_model if one.name == ENSEMBLE else sweep.family_model(one.name)
        predictor = Predictor.load(folder)
        if seconds_a_text(predictor, sweep.data.rows) <= limit:
            manifest = with_abstention(predictor.manifest, one.validation_scores, sweep.data)
            return _Choice(Predictor(manifest, predictor.learners), one.score.value)
    return None


def _why_none(least_seconds: float) -> str:
    if least_seconds == float("inf"):
        return "No model of the sweep is quick enough, and --budget is too short to train one."
    return (
        f"No model keeps to --max-predict-time: the quickest took {1000 * least_seconds:.2g} ms a "
        "text here. Allow more, with some room to spare, or give a longer --budget."
    )


def _saved(predictor: Predictor, out: Folder) -> Predictor:
    manifest, files = saved(predictor)
    write_model(out, manifest, files)
    return Predictor.restore(manifest, files)


def _test(contender: RankedModel) -> float | None:
    return contender.test_score.value if contender.test_score else None


def _figures(model: Predictor, score: float, test: float | None, seconds: float) -> dict[str, Any]:
    families = [member.family for member in model.manifest.members]
    return {"families": families, "validation": score, "test": test, "seconds": seconds}
