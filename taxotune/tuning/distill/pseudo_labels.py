"""Unlabelled texts, labelled by the teacher.

The teacher has trained on the validation rows, and its answers would pass their labels on to a
student. So a student that is scored on a fold learns from a stand-in that never saw that fold.
"""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from taxotune.classifiers.deadline import OutOfTime
from taxotune.classifiers.families import family_named
from taxotune.classifiers.learner import Context, Learner
from taxotune.classifiers.texts import Texts
from taxotune.datasets.matrices import dense, stack
from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.experiment.cross_validation import Problem
from taxotune.experiment.shipping import ready_models
from taxotune.inference.predictor import Predictor, combine
from taxotune.metrics.tree_scores import in_form_of
from taxotune.storage.records import Dataset
from taxotune.storage.sweep_folder import SweepFolder

_FIRST_BATCH, _LARGEST_BATCH = 16, 1000
_MOST_LESSONS = 50_000
_SHARE_FOR_STAND_INS = 0.5


@dataclass(frozen=True)
class PseudoLabels:
    rows: list[Row]
    answers: dict[int | None, LabelMatrix]
    """By the fold that is held out. `None` has the teacher's own."""


@dataclass(frozen=True)
class PseudoLabelledProblem(Problem):
    """Its `texts` are the labelled rows and then those of the lessons."""

    lessons: PseudoLabels

    @classmethod
    def with_lessons(
        cls, data: Dataset, metric: str, lessons: PseudoLabels
    ) -> "PseudoLabelledProblem":
        problem = replace(Problem.of(data, metric), texts=Texts.of(data.rows + lessons.rows))
        return cls(**vars(problem), lessons=lessons)

    def train(self, learner: Learner, held_out_fold: int | None, share: float = 1.0) -> None:
        own = self.split.training_rows(held_out_fold)
        answers = self.lessons.answers.get(held_out_fold, self.targets[:0])
        rows = np.concatenate([own, self.targets.shape[0] + np.arange(answers.shape[0])])
        learner.train(self.texts.take(rows), dense(stack([self.targets[own], answers])), share)


def lessons_from(
    sweep: SweepFolder, teacher: Predictor, rows: list[Row], context: Context
) -> PseudoLabels:
    """As large a sample of `rows` as can be labelled by the deadline of `context`."""
    if not rows:
        return PseudoLabels([], {})
    rows = [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]
    rows = rows[:_MOST_LESSONS]
    now = time.monotonic()
    earlier = replace(context, deadline=now + _SHARE_FOR_STAND_INS * (context.deadline - now))
    teachers: dict[int | None, Predictor] = {None: teacher}
    teachers |= dict(enumerate(_stand_ins(sweep, earlier)))
    batches, done, size = list[list[LabelMatrix]](), 0, _FIRST_BATCH
    while done < len(rows) and size > 0 and (started := time.monotonic()) < context.deadline:
        # Teachers that have the same encoder find each other's vectors in the cache of `texts`.
        texts = Texts.of(rows[done : done + size])
        batches.append([_answers(one, texts) for one in teachers.values()])
        done, now = done + len(texts), time.monotonic()
        affordable = len(texts) * (context.deadline - now) / (now - started)
        size = int(min(_LARGEST_BATCH, affordable / 2))
    answers = map(stack, zip(*batches, strict=True))
    return PseudoLabels(rows[:done], dict(zip(teachers, answers, strict=False)))


def _answers(teacher: Predictor, texts: Texts) -> LabelMatrix:
    scores = [in_form_of(teacher.task, learner.score(texts)) for learner in teacher.learners]
    raw = combine(scores, teacher.manifest.members, teacher.task)
    return teacher.manifest.decoder.decode(raw, teacher.task)


def _stand_ins(sweep: SweepFolder, context: Context) -> list[Predictor]:
    """For each fold, the best model of the sweep that can be trained without it in time."""
    problem = Problem.of(sweep.data, sweep.settings["metric"])
    for name, (trial, manifest) in ready_models(sweep, sweep.trials()).items():
        family = family_named(manifest.members[0].family)
        if family.slow or time.monotonic() > context.deadline:
            continue
        # The stored encoder lets the stand-ins share the teacher's vectors, and needs no network.
        stored, stand_ins = Predictor.load(sweep.family_model(name)).learners[0], []
        shared = replace(context, frozen_encoder=getattr(stored, "encoder", None))
        try:
            for fold in range(problem.split.folds):
                later = problem.split.folds - fold - 1
                own = replace(shared, task=problem.task_without(fold), later_runs=later)
                learner = family.learner_class()(trial.params, own)
                problem.train(learner, fold)
                learner.context = replace(own, deadline=math.inf)
                stand_ins.append(Predictor(manifest, [learner]))
                if later and time.monotonic() > context.deadline:
                    raise OutOfTime(0)
        except OutOfTime:
            continue
        return stand_ins
    return []
