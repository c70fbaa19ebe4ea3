"""Asynchronous successive halving (ASHA), which stops the trials that start badly.

Each family has rungs of its own: shared ones would stop every slow starter. So have its trials
that miss a limit on speed or size, whose scores would stop every trial that keeps to it.
"""

import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

from ray.tune.schedulers import ASHAScheduler, FIFOScheduler

from taxotune.storage.records import Measured, Trial
from taxotune.trainables.jobs import REDUCTION, Job, JobResult, TrialJob

# Trials end themselves at their last rung, so ASHA's own limit only has to lie beyond it.
_BEYOND_THE_LAST_RUNG = REDUCTION**8
_SECONDS_FOR_A_WORKER_TO_START = 30


class _Bracket(NamedTuple):
    family: str
    is_within_limits: bool


class FamilyAsha(FIFOScheduler):
    def __init__(
        self,
        earlier: list[Trial],
        *,
        is_on: bool = True,
        excess: Callable[[Measured], float] = lambda _: 0.0,
    ) -> None:
        """`excess` says by how much a trial misses the limits."""
        super().__init__()
        self._is_on = is_on
        self._excess = excess
        self._rungs: dict[_Bracket, ASHAScheduler] = {}
        self._judged: dict[int, tuple[_Bracket, list[float]]] = {}
        self._waiting: dict[Any, float] = {}
        for trial in earlier:
            self._replay(_Bracket(trial.family, not excess(trial)), trial.trial, trial.curve)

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
        bracket = _Bracket(job.family, not self._excess(result))
        before, _ = self._judged.get(job.trial, (bracket, []))
        if before != bracket:
            # A model grows with its rows, so it may miss a limit only at its last rung.
            self._withdraw(before, job.trial)
            self._replay(bracket, job.trial, result.curve[:-1])
        return self._judge(bracket, job.trial, result.curve) == self.STOP and not job.first

    def _withdraw(self, bracket: _Bracket, number: int) -> None:
        del self._rungs[bracket], self._judged[number]
        for other, (own, curve) in list(self._judged.items()):
            if own == bracket:
                self._replay(bracket, other, curve)

    def _replay(self, bracket: _Bracket, number: int, curve: list[float]) -> None:
        for rungs in range(1, len(curve) + 1):
            self._judge(bracket, number, curve[:rungs])

    def _judge(self, bracket: _Bracket, number: int, curve: list[float]) -> str:
        if bracket not in self._rungs:
            self._rungs[bracket] = ASHAScheduler(
                "rung", "score", "max", _BEYOND_THE_LAST_RUNG, reduction_factor=REDUCTION
            )
        self._judged[number] = bracket, curve
        asha: Any = self._rungs[bracket]
        # ASHA reads only a trial's id. The sweep's own number is the same after a resume.
        trial = SimpleNamespace(trial_id=number)
        asha.on_trial_add(None, trial)
        return asha.on_trial_result(None, trial, JobResult(curve=curve).metrics)
