"""One trial, a rung at a time. A sweep's worker, a trainable and an objective all run this."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from taxotune.experiment.cross_validation import CrossValidation
from taxotune.experiment.experiment import Experiment
from taxotune.inference.predictor import Predictor
from taxotune.inference.timing import seconds_a_text
from taxotune.search_spaces.ranges import Params
from taxotune.storage.files import Files
from taxotune.trainables.jobs import JobResult


class TrialRun:
    model: Predictor
    files: Files
    """These two are of the model that held out the last fold, once the trial is complete."""

    def __init__(
        self,
        experiment: Experiment,
        family: str,
        params: Params,
        at_safe_point: Callable[[CrossValidation], None] = lambda _: None,
        **context: Any,
    ) -> None:
        self._experiment = experiment
        self._family = family
        self._result = JobResult()
        self.validation = experiment.cross_validation(
            family, params, None, at_safe_point, **context
        )

    def run_next_rung(self) -> JobResult:
        validation = self.validation
        validation.run_next_rung()
        self._result = replace(self._result, curve=list(validation.curve))
        if validation.complete:
            # All is trained, so a deadline must not cost the trial now.
            validation.learner.context = replace(validation.learner.context, deadline=math.inf)
            self._result = replace(self._result, status="complete")
            self._measure()
        elif self._experiment.settings.has_limits and not self._result.size:
            # To the sampler, a stopped trial with no figures would count as within the limits.
            self._measure()
        return self._result

    def _measure(self) -> None:
        experiment = self._experiment
        learner = self.validation.learner
        self.model = experiment.model_of(self._family, learner, experiment.data.split.folds - 1)
        self.files = learner.save()
        roughly = not experiment.settings.max_predict_time
        self._result = replace(
            self._result,
            seconds_per_text=seconds_a_text(self.model, experiment.data.rows, roughly=roughly),
            size=sum(map(len, self.files.values())),
        )
