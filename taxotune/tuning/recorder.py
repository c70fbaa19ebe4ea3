"""Writes down what jobs did, and keeps the best models in place while the sweep runs."""

import time
from collections.abc import Callable
from dataclasses import replace

from taxotune.experiment.shipping import ship_single
from taxotune.inference.predictor import Predictor
from taxotune.inference.timing import seconds_a_text
from taxotune.storage.model_folder import (
    MANIFEST,
    members_in,
    read_manifest,
    remove_unused_members,
    write_manifest,
)
from taxotune.storage.records import FinalizeRecord, Trial
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.trainables.jobs import FinalizeJob, Job, JobResult, TrialJob
from taxotune.tuning.budget.family_state import FamilyState
from taxotune.tuning.budget.schedule import Schedule

# `trials.csv` grows with the trials, so it gets this share of the time and no more.
_SHARE_FOR_THE_TABLE = 0.02


class SweepRecorder:
    def __init__(
        self, sweep: SweepFolder, trials: list[Trial], schedule: Schedule, notes: list[str]
    ) -> None:
        """It takes up from the sweep's `trials`, wherever a kill has left them."""
        self.sweep = sweep
        self.schedule = schedule
        self.notes = notes
        self.trials = {trial.trial: trial for trial in trials}
        self.shipped_the_best = False
        self.listeners: list[Callable[[Trial], None]] = []
        """Each is told of a trial after every rung, and when it ends."""
        self._table_is_behind = True
        self._table_due = 0.0
        for trial in trials:
            if trial.status == "running":
                self._put(replace(trial, status="interrupted"))
        records = sweep.finalize_records()
        for state in schedule.states.values():
            self._restore(state, trials, records.get(state.name))
        self._ship_the_leader()
        self.write_table(force=True)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def started(self, job: Job) -> None:
        if isinstance(job, TrialJob):
            self._put(Trial(trial=job.trial, family=job.family, params=job.params))

    def reported(self, job: Job, result: JobResult, *, last: bool) -> None:
        """The last result of a trial that is still "running" is that of one that ASHA stopped."""
        for note in result.notes:
            self.note(note)
        if last:
            self.schedule.ended(job)
        if isinstance(job, TrialJob):
            self._trial_reported(job, result, last=last)
            return
        if isinstance(job, FinalizeJob):
            self._step_reported(job, result, last=last)
        else:
            self.shipped_the_best = result.status == "complete"
        if result.status == "failed":
            self.note(f"Finalizing {job.family} failed: {result.error}")

    def write_table(self, *, force: bool = False) -> None:
        if self._table_is_behind and (force or time.monotonic() >= self._table_due):
            started = time.monotonic()
            self.sweep.put_trials_table([self.trials[number] for number in sorted(self.trials)])
            self._table_is_behind = False
            self._table_due = started + (time.monotonic() - started) / _SHARE_FOR_THE_TABLE

    def _restore(
        self, state: FamilyState, trials: list[Trial], record: FinalizeRecord | None
    ) -> None:
        # A refit or a test score that had no time before gets another chance.
        if record and record.refitted and record.is_tested:
            state.finalized = record
        models = self.sweep.family_model(state.name)
        in_place = [member.trial for member in members_in(models)]
        staged = models.names()
        for trial in sorted(trials, key=lambda trial: trial.ended):
            if trial.family != state.name:
                continue
            if trial.status in ("running", "interrupted"):
                state.to_rerun.append(trial)
                state.study.take(trial.params)
            else:
                folder = f"{trial.family}-{trial.trial}"
                is_staged = folder in staged and models.has(f"{folder}/{MANIFEST}")
                state.remember(trial, has_model=is_staged or trial.trial in in_place)
        self._adopt_best(state)
        if state.best and state.experiment.settings.has_limits and not state.best.size:
            rows = state.experiment.data.rows
            self._put_measurements(state, seconds_a_text(Predictor.load(models), rows))
        elif state.best:
            state.costs.add_speed(state.best)

    def _put(self, trial: Trial) -> None:
        self.sweep.put_trial(trial)
        self.trials[trial.trial] = trial

    def _put_measurements(self, state: FamilyState, seconds_per_text: float) -> None:
        """The trial's record is the one place where the planner and the shipping step look."""
        assert state.best is not None
        models = self.sweep.family_model(state.name)
        size = sum(sum((models / one.folder).sizes().values()) for one in members_in(models))
        state.best = replace(state.best, seconds_per_text=seconds_per_text, size=size)
        state.costs.add_speed(state.best)
        self._put(state.best)

    def _ended(self, job: TrialJob, result: JobResult) -> Trial:
        trial = _as_reported(job, result)
        # The time of work that was shared out says nothing of what it costs.
        is_whole = not (trial.resumed or (job.pooled and job.uncached))
        if (result.status in ("complete", "running") and is_whole) or trial.seconds_short:
            rungs = None if trial.seconds_short else len(trial.curve)
            costs = self.schedule.states[job.family].costs
            trial = replace(trial, estimate=costs.work(job.params, rungs))
        status = "pruned" if result.status == "running" else result.status
        return replace(trial, status=status, ended=self.schedule.clock())

    def _trial_reported(self, job: TrialJob, result: JobResult, *, last: bool) -> None:
        if not last:
            self.trials[job.trial] = _as_reported(job, result)
            for tell in self.listeners:
                tell(self.trials[job.trial])
            return
        state = self.schedule.states[job.family]
        trial = self._ended(job, result)
        self._put(trial)
        state.record(trial, has_model=bool(result.member))
        if trial.seconds_short and not self.schedule.leader and not state.family.pretrained:
            # There is no model yet, so it goes again, on as many rows as its measured pace allows.
            state.to_rerun.append(trial)
        self._table_is_behind = True
        self.write_table()
        if trial.status != "interrupted":
            self.sweep.remove_checkpoint(job.trial)
            for tell in self.listeners:
                tell(trial)
        # One that was cut off may have left a part of a model.
        if result.member or trial.status in ("failed", "interrupted"):
            self._adopt_best(state)
            self._ship_the_leader()

    def _step_reported(self, job: FinalizeJob, result: JobResult, *, last: bool) -> None:
        state = self.schedule.states[job.family]
        record = result.record
        if result.member:
            # First, since the record below is taken to describe the model wherever it is.
            self._adopt(state, result.member)
            self._ship_the_leader(state)
        if record and result.status in ("running", "complete"):
            stored = replace(record, seconds=result.seconds, timed_on_gpu=result.gpu_share > 0)
            self.sweep.put_finalize_record(job.family, stored)
        if not last:
            return
        state.finalized = record or FinalizeRecord(
            trial=job.trial, refitted=False, texts_per_second=0
        )
        if state.finalized.texts_per_second and state.experiment.settings.has_limits:
            # A refit on more rows may be slower and larger than the trial's model was.
            self._put_measurements(state, 1 / state.finalized.texts_per_second)
            self._ship_the_leader()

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
        jobs = [job for job in self.schedule.jobs(state) if isinstance(job, TrialJob | FinalizeJob)]
        under_way = frozenset(job.member_folder for job in jobs)
        remove_unused_members(self.sweep.family_model(state.name), keep=under_way)

    def _ship_the_leader(self, changed: FamilyState | None = None) -> None:
        """So `model/` is there from the first trial on. The ensemble is chosen at the end."""
        leader = self.schedule.leader
        if leader is None:
            return
        # The weights count too: a kill can come between a refit and its shipping.
        shipped = [(one.trial, one.checksums) for one in members_in(self.sweep.shipped_model)]
        (best,) = members_in(self.sweep.family_model(leader.name))
        if leader is changed or (best.trial, best.checksums) not in shipped:
            ship_single(self.sweep, leader.name)


def _as_reported(job: TrialJob, result: JobResult) -> Trial:
    return Trial(
        trial=job.trial,
        family=job.family,
        params=job.params,
        curve=result.curve,
        seconds=result.seconds,
        seconds_short=result.seconds_short,
        seconds_per_text=result.seconds_per_text,
        size=result.size,
        resumed=result.resumed,
        gpu_share=result.gpu_share,
        host=result.host,
        error=result.error,
    )
