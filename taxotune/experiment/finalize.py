"""Finalizing a family's best trial: refitting it on all rows, and measuring it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from taxotune.analysis.percentile import measure_model
from taxotune.classifiers.memory import give_back_memory
from taxotune.experiment.experiment import Experiment
from taxotune.experiment.learning_curve import learning_curve
from taxotune.inference.predictor import Predictor, save_member
from taxotune.inference.timing import seconds_a_text
from taxotune.storage.model_folder import Member
from taxotune.storage.records import ROW_SHARE, FinalizeRecord
from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import SweepFolder

_USUAL_SEEDS = 3


def fresh_seeds(settings: SweepSettings) -> range:
    """Those on which a best config runs again."""
    return range(settings.seed + 1, settings.seed + (settings.seeds or _USUAL_SEEDS))


@dataclass(kw_only=True)
class Finalizer:
    """Each step is a method, and is given the seconds that were planned for it."""

    experiment: Experiment
    sweep: SweepFolder
    family: str
    predictor: Predictor
    record: FinalizeRecord
    refit_folder: str
    threads: int
    deadline: float

    @property
    def member(self) -> Member:
        return self.predictor.manifest.members[0]

    def note(self, **results: Any) -> None:
        self.record = replace(self.record, **results)

    def percentile(self, seconds: float) -> None:
        if self.record.highlights is None:
            self.predictor, found = measure_model(self.predictor, self.experiment.data, seconds)
            self.note(highlights=found)

    def refit(self, _: float) -> None:
        if not self.member.is_refitted:
            params = {name: one for name, one in self.member.params.items() if name != ROW_SHARE}
            give_back_memory()
            model = self.experiment.train(self.family, params, deadline=self.deadline)
            member = replace(
                model.manifest.members[0],
                folder=self.refit_folder,
                threads=self.threads,
                trial=self.record.trial,
                highlights=self.member.highlights,
            )
            member = save_member(model.learners[0], member, self.sweep.family_model(self.family))
            manifest = replace(self.predictor.manifest, members=[member])
            self.predictor = replace(model, manifest=manifest)
        self.note(refitted=True)

    def speed(self, _: float) -> None:
        self.note(texts_per_second=1 / seconds_a_text(self.predictor, self.experiment.data.rows))

    def test(self, _: float) -> None:
        cache = self.experiment.problem.texts.cache
        scores = self.predictor.raw_scores(self.experiment.data.test_rows, cache)
        self.sweep.put_test_scores(self.record.trial, scores)

    def learning_curve(self, seconds: float) -> None:
        scores, _ = self.sweep.validation(self.record.trial)
        deadline = min(self.deadline, time.monotonic() + seconds)
        curve = learning_curve(self.experiment, self.family, self.member.params, scores, deadline)
        self.note(learning_curve=curve)

    def seeds(self, _: float) -> None:
        scores = [
            self.experiment.cross_validation(
                self.family, self.member.params, seed=seed, deadline=self.deadline
            ).run()
            for seed in fresh_seeds(self.experiment.settings)
        ]
        self.note(seed_scores=scores)


class Step(NamedTuple):
    run: Callable[[Finalizer, float], None]
    lack: str
    """What the user is told of a shipped model that went without it."""


# In the order in which they run. n is measured first, while the model has rows that it never saw.
STEPS = {
    "percentile": Step(Finalizer.percentile, "its attention percentile was not measured"),
    "refit": Step(Finalizer.refit, "it was not refitted on all rows"),
    "speed": Step(Finalizer.speed, "its speed was not measured"),
    "test": Step(Finalizer.test, "it has no test score; `taxotune evaluate` gives one"),
    "learning curve": Step(Finalizer.learning_curve, "its learning curve was not measured"),
    "seeds": Step(Finalizer.seeds, "it was not rerun on other seeds"),
}
