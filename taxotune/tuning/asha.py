"""ASHA with separate rungs for each family: shared ones would stop every slow starter."""

import time
from types import SimpleNamespace
from typing import Any

from ray.tune.schedulers import ASHAScheduler, FIFOScheduler

from taxotune.storage.records import Trial
from taxotune.trainables.tune_trainable import REDUCTION

# Trials end themselves at their last rung, so ASHA's own limit only has to lie beyond it.
_BEYOND_THE_LAST_RUNG = REDUCTION**8
# ASHA takes a percentile of all that it remembers, for each result.
_SCORES_REMEMBERED = 500
_SECONDS_FOR_A_WORKER_TO_START = 30


class FamilyAsha(FIFOScheduler):
    def __init__(self, earlier: list[Trial]) -> None:
        super().__init__()
        self._by_family: dict[str, ASHAScheduler] = {}
        self._waiting: dict[Any, float] = {}
        for trial in earlier:
            self.remember(trial.family, trial.trial, trial.curve)

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        self._waiting[trial] = time.monotonic()

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        """Only one that has waited long, as for a node that may never come.

        Tune gives it the next idle worker and kills the one that is starting for it. Were that
        done at once, a sweep of quick trials would never get more workers.
        """
        self._waiting = {t: since for t, since in self._waiting.items() if t.status == t.PENDING}
        too_early = time.monotonic() - _SECONDS_FOR_A_WORKER_TO_START
        return next((trial for trial, since in self._waiting.items() if since < too_early), None)

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        job = trial.config["job"]
        if job.kind != "trial" or job.companions:
            return self.CONTINUE
        decision = self.judge(job.family, job.trial, result)
        return self.CONTINUE if job.first else decision

    def judge(self, family: str, number: int, result: dict[str, Any]) -> str:
        # ASHA reads only a trial's id. The sweep's own number is the same after a resume.
        asha = self._asha(family)
        asha.on_trial_add(None, trial := SimpleNamespace(trial_id=number))
        decision = asha.on_trial_result(None, trial, result)
        self._forget_the_oldest(family)
        return decision

    def bars(self, family: str) -> tuple[float, ...]:
        """The score that passes each rung now. A batch takes them along, to judge by."""
        (bracket,) = self._asha(family)._brackets
        return tuple(bracket.cutoff(scores) for scores in self._rungs(family) if scores)

    def remember(self, family: str, number: int, curve: list[float]) -> None:
        """The scores of a trial that was judged elsewhere."""
        for scores, score in zip(self._rungs(family), curve, strict=False):
            scores[number] = score
        self._forget_the_oldest(family)

    def _forget_the_oldest(self, family: str) -> None:
        for scores in self._rungs(family):
            if len(scores) > _SCORES_REMEMBERED:
                del scores[next(iter(scores))]

    def _rungs(self, family: str) -> list[dict[int, float]]:
        """Lowest first. Tune has no public way to them, which is one reason for its cap."""
        return [scores for _, scores in reversed(self._asha(family)._brackets[0]._rungs)]

    def _asha(self, family: str) -> Any:
        if family not in self._by_family:
            self._by_family[family] = ASHAScheduler(
                "rung", "score", "max", _BEYOND_THE_LAST_RUNG, reduction_factor=REDUCTION
            )
        return self._by_family[family]
