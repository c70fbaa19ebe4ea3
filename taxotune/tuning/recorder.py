"""Writes down what jobs did, and keeps the best models in place while the sweep runs."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

from taxotune.experiment.shipping import ship_single
from taxotune.storage.model_folder import (
    MANIFEST,
    members_in,
    read_manifest,
    remove_unused_members,
    write_manifest,
)
from taxotune.storage.records import FinalizeRecord, Progress, Trial
from taxotune.storage.repair import repair
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.trainables.jobs import Job, JobResult
from taxotune.tuning.budget.family_state import CostContext, FamilyState
from taxotune.tuning.budget.planner import Planner
from taxotune.tuning.budget.schedule import Schedule
from taxotune.tuning.prepared import Prepared
from taxotune.tuning.sampler import Study

# `trials.csv` grows with the trials, so it gets this share of the time and no more.
_SHARE_FOR_THE_TABLE = 0.02
_ENSEMBLE_SECONDS_PER_SCORE = 1e-6
_REPORT_SECONDS_PER_SCORE = 1e-7


class SweepRecorder:
    def __init__(
        self,
        sweep: SweepFolder,
        prepared: Prepared,
        progress: Progress,
        clock: Callable[[], float],
        time_factor: float = 1.0,
    ) -> None:
        """It takes up from the sweep's records, wherever a kill has left them."""
        repair(sweep)
        self.sweep, self.notes = sweep, progress.notes
        self.trials = {trial.trial: trial for trial in sweep.trials()}
        self.shipped_the_best = False
        self.listeners: list[Callable[[Trial], None]] = []
        """Each is told of every trial that ends."""
        self._table_is_behind, self._table_due = True, 0.0
        sweep.put_ranges({name: space.described() for name, space in prepared.spaces.items()})
        costs = CostContext(
            prepared.profile, prepared.data.split, len(prepared.data.test_rows), time_factor
        )
        states = self._arms(prepared, costs)
        deadline, ensemble_seconds = _deadline(progress, prepared, costs)
        self.table = Schedule(states, clock, deadline, ensemble_seconds)
        ends_early = not (prepared.settings.use_whole_budget or progress.trials)
        self.planner = Planner(
            self.table, progress.trials, self.note, sweep.next_trial_number(), ends_early
        )
        for state in states.values():
            # TensorBoard has one curve for each of Tune's trials, and a batch is one of those.
            state.takes_batches = "tensorboard" not in prepared.settings.loggers
        for trial in [trial for trial in self.trials.values() if trial.status == "running"]:
            self._put(replace(trial, status="interrupted"))
        for state in states.values():
            self._adopt_best(state)
        self._ship_the_leader()
        self.write_table(force=True)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def started(self, job: Job) -> None:
        trial = Trial(trial=job.trial, family=job.family, params=job.params)
        if job.companions:
            # A batch is short, so a resume need not know of one that was cut off.
            self.trials[job.trial] = trial
        elif job.kind == "trial":
            self._put(trial)

    def reported(self, job: Job, report: JobResult, *, last: bool) -> None:
        """The last report of a trial that is still "running" is that of one that ASHA stopped."""
        for note in (note for one in (report, *report.batch) for note in one.notes):
            self.note(note)
        if last:
            self.table.ended(job)
        if job.companions:
            self._batch_reported(job, report, last=last)
        elif job.kind == "trial":
            self._trial_reported(job, report, last=last)
        elif job.kind == "final":
            self._final_reported(job, report, last=last)
        else:
            self.shipped_the_best = report.status == "complete"
        if job.kind != "trial" and report.status == "failed":
            self.note(f"The last fit of {job.family} failed: {report.error}")

    def write_table(self, *, force: bool = False) -> None:
        if self._table_is_behind and (force or time.monotonic() >= self._table_due):
            started = time.monotonic()
            self.sweep.put_trials_table([self.trials[number] for number in sorted(self.trials)])
            self._table_is_behind = False
            self._table_due = started + (time.monotonic() - started) / _SHARE_FOR_THE_TABLE

    def _arms(self, prepared: Prepared, costs: CostContext) -> dict[str, FamilyState]:
        states, finalize_records = {}, self.sweep.finalize_records()
        for index, entry in enumerate(prepared.entries):
            # The same seed after a resume would propose the same configs again.
            seed = (prepared.settings.seed + 7919 * len(self.trials) + 104729 * index) % 2**32
            by_chance = 2 if entry.family.slow else 6
            study = Study(entry.space, seed=seed, random_trials=by_chance, first=entry.inherited)
            states[entry.name] = state = FamilyState(entry, study, costs)
            # A refit or a test score that had no time before gets another chance.
            if (final := finalize_records.get(entry.name)) and final.refitted and final.is_tested:
                state.final = final
            models = self.sweep.family_model(entry.name)
            in_place, staged = [member.trial for member in members_in(models)], models.names()
            for trial in sorted(self.trials.values(), key=lambda trial: trial.ended):
                if trial.family == entry.name and trial.status in ("running", "interrupted"):
                    state.to_rerun.append(trial)
                    study.take(trial.params)
                elif trial.family == entry.name:
                    folder = f"{trial.family}-{trial.trial}"
                    is_staged = folder in staged and models.has(f"{folder}/{MANIFEST}")
                    state.remember(trial, has_model=is_staged or trial.trial in in_place)
        return states

    def _put(self, trial: Trial) -> None:
        self.sweep.put_trial(trial)
        self.trials[trial.trial] = trial

    def _batch_reported(self, job: Job, report: JobResult, *, last: bool) -> None:
        if not last:
            return
        state, jobs = self.table.states[job.family], job.trials
        del self.trials[job.trial]
        # When its process dies there is no saying which config did it, so they go one by one.
        state.takes_batches &= report.status != "failed"
        for unrun in jobs[len(report.batch) :]:
            state.study.give_back(unrun.params)
        if not (trials := list(map(self._ended, jobs, report.batch))):
            return
        self.sweep.put_batch(trials)
        self._table_is_behind = True
        for trial in trials:
            self.trials[trial.trial] = trial
            state.record(trial)
            for tell in self.listeners:
                tell(trial)
        if state.best in trials:
            self._adopt_best(state)
            self._ship_the_leader()
        elif any(trial.status == "complete" and trial.score > job.to_beat for trial in trials):
            self._tidy(state)

    def _ended(self, job: Job, report: JobResult) -> Trial:
        trial, status = _as_reported(job, report), report.status
        # The time of work that was shared out says nothing of what it costs.
        whole = not (trial.resumed or (job.pooled and job.uncached))
        if (status in ("complete", "running") and whole) or trial.seconds_short:
            rungs = None if trial.seconds_short else len(trial.curve)
            trial = replace(trial, estimate=self.table.states[job.family].work(job.params, rungs))
        status = "pruned" if status == "running" else status
        return replace(trial, status=status, ended=self.table.clock())

    def _trial_reported(self, job: Job, report: JobResult, *, last: bool) -> None:
        if not last:
            self.trials[job.trial] = _as_reported(job, report)
            return
        state, status = self.table.states[job.family], report.status
        self._put(trial := self._ended(job, report))
        state.record(trial)
        if trial.seconds_short and not self.table.ranked() and not state.family.pretrained:
            # There is no model yet, so it goes again, on as many rows as its measured pace allows.
            state.to_rerun.append(trial)
        self._table_is_behind = True
        self.write_table()
        if status != "interrupted":
            self.sweep.remove_checkpoint(job.trial)
            for tell in self.listeners:
                tell(trial)
        if status != "running" and (status != "complete" or trial.score > job.to_beat):
            self._adopt_best(state)
            self._ship_the_leader()

    def _final_reported(self, job: Job, report: JobResult, *, last: bool) -> None:
        state = self.table.states[job.family]
        if report.member:
            # First, since the record below is taken to describe the model wherever it is.
            self._adopt(state, report.member)
            self._ship_the_leader(state)
        if report.final and report.status in ("running", "complete"):
            self.sweep.put_finalize_record(
                job.family, replace(report.final, seconds=report.seconds)
            )
        if last:
            state.final = report.final or FinalizeRecord(
                trial=job.trial, refitted=False, texts_per_second=0
            )

    def _adopt_best(self, state: FamilyState) -> None:
        in_place = [member.trial for member in members_in(self.sweep.family_model(state.name))]
        if state.best and state.best.trial not in in_place:
            self._adopt(state, f"{state.name}-{state.best.trial}")
        else:
            self._tidy(state)

    def _adopt(self, state: FamilyState, member_folder: str) -> None:
        model = self.sweep.family_model(state.name)
        write_manifest(model, read_manifest(model / member_folder))
        self._tidy(state)

    def _tidy(self, state: FamilyState) -> None:
        under_way = frozenset(name for job in self.table.jobs(state) for name in job.member_folders)
        remove_unused_members(self.sweep.family_model(state.name), keep=under_way)

    def _ship_the_leader(self, changed: FamilyState | None = None) -> None:
        """So `model/` is there from the first trial on. The ensemble is chosen at the end."""
        if (leader := next(iter(self.table.ranked()), None)) and leader.best:
            # The weights count too: a kill can come between a refit and its shipping.
            shipped = [(m.trial, m.checksums) for m in members_in(self.sweep.shipped_model)]
            (best,) = members_in(self.sweep.family_model(leader.name))
            if leader is changed or (best.trial, best.checksums) not in shipped:
                ship_single(self.sweep, leader.name)


def _as_reported(job: Job, report: JobResult) -> Trial:
    shared = ("curve", "seconds", "seconds_short", "resumed", "gpu_share", "host", "error")
    reported = {name: getattr(report, name) for name in shared}
    return Trial(trial=job.trial, family=job.family, params=job.params, **reported)


def _deadline(
    progress: Progress, prepared: Prepared, costs: CostContext
) -> tuple[float, float | None]:
    """When trials and last fits end, and the seconds that the ensemble has after that.

    Stopping Ray and writing the report come out of the budget too.
    """
    scores = costs.machine_time_factor * len(prepared.entries) * costs.validation_cells
    ensemble = 2 + scores * _ENSEMBLE_SECONDS_PER_SCORE if prepared.settings.ensemble else None
    if progress.budget is None:
        return math.inf, ensemble
    this_run = max(0, progress.budget - progress.elapsed)
    closing = min(8 + 0.01 * this_run, 60) + scores * _REPORT_SECONDS_PER_SCORE
    ensemble = ensemble and min(0.15 * this_run, ensemble + 0.01 * this_run)
    return progress.budget - min(0.25 * this_run, closing) - (ensemble or 0), ensemble
