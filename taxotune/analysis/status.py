"""Where a sweep stands, from its records alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from taxotune.storage.records import ENSEMBLE, Progress, Trial, best_trials


@dataclass(frozen=True, kw_only=True)
class FamilyStatus:
    family: str
    score: float | None
    complete: int
    pruned: int
    failed: int
    running: int
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Status:
    state: str
    """"running", "finished" or "interrupted"."""
    metric: str
    elapsed: float
    budget: float | None
    trials_done: int
    trials_wanted: int | None
    baseline: float | None
    families: list[FamilyStatus]
    """Best first."""
    finishing: list[str]
    """Families whose best config is being refitted, timed and tested."""
    notes: list[str]
    gpu_hours: float = 0.0
    gpu_busy: float = 0.0
    """The share of those in which the cards had a job at work."""

    @property
    def gpu_use(self) -> str:
        return f"{self.gpu_hours:.2f} GPU-hours, {self.gpu_busy:.0%} busy" if self.gpu_hours else ""


def status_of(
    trials: list[Trial], progress: Progress, metric: str, finishing: Sequence[str] = ()
) -> Status:
    best = best_trials(trials)
    families = []
    searched = [trial for trial in trials if not trial.is_baseline]
    for family in dict.fromkeys([*best_trials(searched), *(trial.family for trial in searched)]):
        own = [trial for trial in searched if trial.family == family]
        states = [trial.status for trial in own]
        family_status = FamilyStatus(
            family=family,
            score=best[family].score if family in best else None,
            complete=states.count("complete"),
            pruned=states.count("pruned"),
            failed=states.count("failed"),
            running=states.count("running") if progress.state == "running" else 0,
            seconds=sum(trial.seconds for trial in own),
        )
        families.append(family_status)
    searched_names = {ENSEMBLE, *(family_status.family for family_status in families)}
    return Status(
        state=progress.state,
        metric=metric,
        elapsed=progress.elapsed,
        budget=progress.budget,
        trials_done=sum(trial.counts for trial in trials),
        trials_wanted=progress.trials,
        baseline=next((trial.score for trial in best.values() if trial.is_baseline), None),
        families=families,
        finishing=[family for family in finishing if family in searched_names],
        notes=list(progress.notes),
        gpu_hours=progress.gpu_seconds / 3600,
        gpu_busy=min(1, progress.busy_gpu_seconds / (progress.gpu_seconds or math.inf)),
    )
