"""Pseudo-labels: the teacher's answers to unlabelled texts.

The teacher has trained on the validation rows, and its answers would pass their labels on to a
student. So a student that is scored on a fold learns from a stand-in that never saw that fold.
"""

import math
import time
from dataclasses import replace

import numpy as np

from taxotune.analysis.family_models import ready_models
from taxotune.classifiers.deadline import OutOfTime
from taxotune.classifiers.texts import Texts
from taxotune.datasets.matrices import stack
from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.experiment.experiment import Experiment
from taxotune.experiment.problem import PseudoLabels
from taxotune.inference.predictor import Predictor, combine
from taxotune.metrics.tree_scores import in_form_of
from taxotune.storage.sweep_folder import SweepFolder

_FIRST_BATCH = 16
_LARGEST_BATCH = 1000
_MOST_TEXTS = 50_000
_SHARE_FOR_STAND_INS = 0.5


def pseudo_labels(
    sweep: SweepFolder, teacher: Predictor, rows: list[Row], deadline: float
) -> PseudoLabels:
    """For as large a sample of `rows` as can be labelled by `deadline`."""
    if not rows:
        return PseudoLabels()
    order = np.random.default_rng(0).permutation(len(rows))[:_MOST_TEXTS]
    rows = [rows[index] for index in order]
    now = time.monotonic()
    teachers: dict[int | None, Predictor] = {None: teacher}
    teachers |= dict(enumerate(_stand_ins(sweep, now + _SHARE_FOR_STAND_INS * (deadline - now))))
    batches: list[list[LabelMatrix]] = []
    done = 0
    size = _FIRST_BATCH
    while done < len(rows) and size > 0 and time.monotonic() < deadline:
        started = time.monotonic()
        # Teachers that have the same encoder find each other's vectors in the cache of `texts`.
        texts = Texts.of(rows[done : done + size])
        batches.append([_answers(one, texts) for one in teachers.values()])
        done += len(texts)
        now = time.monotonic()
        affordable = len(texts) * (deadline - now) / (now - started)
        size = int(min(_LARGEST_BATCH, affordable / 2))
    answers = map(stack, zip(*batches, strict=True))
    return PseudoLabels(rows[:done], dict(zip(teachers, answers, strict=False)))


def _answers(teacher: Predictor, texts: Texts) -> LabelMatrix:
    scores = [in_form_of(teacher.task, learner.score(texts)) for learner in teacher.learners]
    raw = combine(scores, teacher.manifest.members, teacher.task)
    return teacher.manifest.decoder.decode(raw, teacher.task)


def _stand_ins(sweep: SweepFolder, deadline: float) -> list[Predictor]:
    """For each fold, the best model of the sweep that can be trained without it in time."""
    # Label propagation would spend the students' time on every fold.
    experiment = Experiment.open(sweep).changed(data=replace(sweep.data, unlabelled=[]))
    folds = sweep.data.split.folds
    models = ready_models(sweep, sweep.trials())
    # One that cannot give a label would teach the students that no text has it.
    for name in sorted(models, key=lambda name: not experiment.predicts_every_label(name)):
        trial, manifest = models[name]
        if experiment.family(name).slow or time.monotonic() > deadline:
            continue
        # The stored encoder lets the stand-ins share the teacher's vectors, and needs no network.
        (stored,) = Predictor.load(sweep.family_model(name)).learners
        stand_ins = []
        try:
            for fold in range(folds):
                if time.monotonic() > deadline:
                    raise OutOfTime(0)
                (learner,) = experiment.train(
                    name,
                    trial.params,
                    held_out_fold=fold,
                    deadline=deadline,
                    later_runs=folds - fold - 1,
                    frozen_encoder=getattr(stored, "encoder", None),
                ).learners
                learner.context = replace(learner.context, deadline=math.inf)
                stand_ins.append(Predictor(manifest, [learner]))
        except OutOfTime:
            continue
        return stand_ins
    return []
