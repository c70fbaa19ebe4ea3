"""ASHA with separate rungs for each family: shared ones would stop every slow starter."""

from types import SimpleNamespace
from typing import Any

from ray.tune.schedulers import ASHAScheduler, FIFOScheduler

from taxotune.store.records import Trial
from taxotune.tuning.running.trainable import REDUCTION

# Trials end themselves at their last rung, so ASHA's own limit only has to lie beyond it.
_BEYOND_THE_LAST_RUNG = REDUCTION**8


class FamilyAsha(FIFOScheduler):
    def __init__(self, earlier: list[Trial]) -> None:
        super().__init__()
        self._by_family: dict[str, ASHAScheduler] = {}
        for trial in earlier:
            for rung, score in enumerate(trial.curve):
                self.judge(trial.family, trial.trial, {"rung": REDUCTION**rung, "score": score})

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        job = trial.config["job"]
        if job.kind != "trial":
            return self.CONTINUE
        decision = self.judge(job.family, job.trial, result)
        return self.CONTINUE if job.first else decision

    def judge(self, family: str, number: int, result: dict[str, Any]) -> str:
        if family not in self._by_family:
            self._by_family[family] = ASHAScheduler(
                "rung", "score", "max", _BEYOND_THE_LAST_RUNG, reduction_factor=REDUCTION
            )
        # ASHA reads only a trial's id. The sweep's own number is the same after a resume.
        asha: Any = self._by_family[family]
        asha.on_trial_add(None, trial := SimpleNamespace(trial_id=number))
        return asha.on_trial_result(None, trial, result)
