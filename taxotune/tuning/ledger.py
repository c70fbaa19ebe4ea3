"""Writes down what jobs did, and keeps the best models in place while the sweep runs."""

import json
from dataclasses import fields, replace

from taxotune.analysis.shipping import ship_single
from taxotune.store.model_folder import read_manifest, remove_unused_members, write_manifest
from taxotune.store.records import BASELINE, Final, Trial, best_trials
from taxotune.store.sweep_folder import SweepFolder
from taxotune.tuning.jobs import Job
from taxotune.tuning.planning.planner import Planner
from taxotune.tuning.worker import Report

_TRIAL_FIELDS = {field.name for field in fields(Trial)}


class Ledger:
    def __init__(self, sweep: SweepFolder, planner: Planner, trials: list[Trial]) -> None:
        self.sweep, self.planner = sweep, planner
        self.trials = {trial.trial: trial for trial in trials}
        for trial in trials:
            if trial.status == "running":
                self._put(replace(trial, status="interrupted"))
        sweep.put_trials_table(list(self.trials.values()))
        # A process that was killed may have recorded a trial and not yet put its model in place.
        for family in planner.arms:
            self._adopt_best(family)

    def started(self, job: Job) -> None:
        if job.kind == "trial":
            self._put(Trial(trial=job.trial, family=job.family, params=job.params))

    def progressed(self, job: Job, report: Report) -> None:
        self._put(self._updated(job, report))

    def ended(self, job: Job, report: Report) -> None:
        self.planner.ended(job)
        (self._end_trial if job.kind == "trial" else self._end_final)(job, report)

    def _put(self, trial: Trial) -> None:
        self.sweep.put_trial(trial)
        self.trials[trial.trial] = trial

    def _updated(self, job: Job, report: Report) -> Trial:
        return replace(
            self.trials[job.trial], **{k: report[k] for k in _TRIAL_FIELDS & set(report)}
        )

    def _end_trial(self, job: Job, report: Report) -> None:
        arm, trial = self.planner.arms[job.family], self._updated(job, report)
        trial = replace(trial, ended=self.planner.clock())
        if trial.status == "running":
            trial = replace(trial, status="pruned")
        if (trial.status in ("complete", "pruned") and not trial.resumed) or trial.seconds_short:
            rungs = None if trial.seconds_short else len(trial.curve)
            trial = replace(trial, estimate=arm.work(job.params, rungs))
        self._put(trial)
        arm.record(trial)
        self.sweep.put_trials_table(sorted(self.trials.values(), key=lambda t: t.trial))
        if trial.status != "interrupted":
            self.sweep.remove_checkpoint(job.trial)
        if trial.status != "pruned" and (not trial.curve or trial.score > job.to_beat):
            self._adopt_best(job.family)

    def _end_final(self, job: Job, report: Report) -> None:
        arm = self.planner.arms[job.family]
        if report["status"] == "complete":
            arm.final = Final(**json.loads(report["final"]) | {"seconds": report["seconds"]})
            self._adopt(job.family, report["member"])
            self.sweep.put_final(job.family, arm.final)
        elif report["status"] == "failed":
            arm.final = Final(trial=job.trial, refitted=False, texts_per_second=0)
        if report["status"] != "interrupted" and report.get("error"):
            self.planner.note(f"The last fit of {job.family} failed: {report['error']}")

    def _adopt_best(self, family: str) -> None:
        best, manifest = self.planner.arms[family].best, self.sweep.family_manifest(family)
        if best and (manifest is None or manifest.members[0].trial != best.trial):
            self._adopt(family, f"{family}-{best.trial}")
        else:
            self._tidy(family)

    def _adopt(self, family: str, member_folder: str) -> None:
        model = self.sweep.family_model(family)
        write_manifest(model, read_manifest(model / member_folder))
        self._tidy(family)
        ranked = list(best_trials(list(self.trials.values())))
        if family == next((name for name in ranked if name != BASELINE), BASELINE):
            ship_single(self.sweep, family)

    def _tidy(self, family: str) -> None:
        under_way = frozenset(job.member_folder for job, _ in self.planner.running.values())
        remove_unused_members(self.sweep.family_model(family), keep=under_way)
