"""Asynchronous successive halving (ASHA), which stops the trials that start badly.

Each family has rungs of its own: shared ones would stop every slow starter.
"""

import time
from types import SimpleNamespace
from typing import Any

from ray.tune.schedulers import ASHAScheduler, FIFOScheduler

from taxotune.storage.records import Trial
from taxotune.trainables.jobs import REDUCTION, Job, JobResult, TrialJob

# Trials end themselves at their last rung, so ASHA's own limit only has to lie beyond it.
_BEYOND_THE_LAST_RUNG = REDUCTION**8
_SECONDS_FOR_A_WORKER_TO_START = 30


class FamilyAsha(FIFOScheduler):
    def __init__(self, earlier: list[Trial], *, is_on: bool = True) -> None:
        super().__init__()
        self._is_on = is_on
        self._by_family: dict[str, ASHAScheduler] = {}
        self._waiting: dict[Any, float] = {}
        for trial in earlier:
            for rungs in range(1, len(trial.curve) + 1):
                self._judge(trial.family, trial.trial, JobResult(curve=trial.curve[:rungs]))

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
        return self.STOP if self.stops(trial.config["job"], result["job_result"]) else self.CONTINUE

    def stops(self, job: Job, result: JobResult) -> bool:
        if not (self._is_on and isinstance(job, TrialJob) and result.curve):
            return False
        decision = self._judge(job.family, job.trial, result)
        return decision == self.STOP and not job.first

    def _judge(self, family: str, number: int, result: JobResult) -> str:
        if family not in self._by_family:
            self._by_family[family] = ASHAScheduler(
                "rung", "score", "max", _BEYOND_THE_LAST_RUNG, reduction_factor=REDUCTION
            )
        asha: Any = self._by_family[family]
        # ASHA reads only a trial's id. The sweep's own number is the same after a resume.
        trial = SimpleNamespace(trial_id=number)
        asha.on_trial_add(None, trial)
        return asha.on_trial_result(None, trial, result.metrics)
