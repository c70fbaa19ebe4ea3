"""Carries out jobs, a step at a time. It knows the store and the learners, and nothing of Ray."""

import math
import os
import socket
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module

from taxotune.classifiers.deadline import OutOfTime
from taxotune.classifiers.families import Family, family_named
from taxotune.classifiers.learner import Context
from taxotune.classifiers.memory import give_back_memory
from taxotune.classifiers.texts import Cache
from taxotune.classifiers.threads import limited_threads
from taxotune.errors import Note
from taxotune.experiment.cross_validation import ROW_SHARE, CrossValidation, Problem
from taxotune.experiment.ensemble import Candidate
from taxotune.experiment.finalize import STEPS, LastFit
from taxotune.experiment.shipping import as_trained, ship_best
from taxotune.inference.predictor import Predictor, save_member
from taxotune.metrics.decoding import Decoder
from taxotune.storage.folder import StorageError
from taxotune.storage.model_folder import Manifest, Member, remove_unused_members, write_manifest
from taxotune.storage.records import FinalizeRecord, Trial
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.trainables import gpu_memory
from taxotune.trainables.jobs import Job, JobResult, Workload

_MOST_USEFUL_THREADS = 8
# Quicker jobs take little memory, and would spend much of their time fetching it anew.
_QUICK_SECONDS = 1.0


class Worker:
    def __init__(self, workload: Workload, cache: Cache) -> None:
        self.workload = workload
        self.sweep = SweepFolder(workload.folder)
        self.sweep.data = workload.data
        self.problem = Problem.of(workload.data, workload.metric, cache)

    def reports(self, job: Job) -> Iterator[JobResult]:
        """One after each rung or step. A failure is a report too, so that the process lives on."""
        work = {"trial": self._trial, "final": self._final, "ensemble": self._ensemble}[job.kind]
        report, steps, seconds = JobResult(), work(job), 0.0
        notes = gpu_memory.take_card() if job.on_gpu else []
        while report.status == "running":
            started = time.monotonic()
            with warnings.catch_warnings(record=True, action="always", category=Note) as warned:
                try:
                    for one in job.offers if job.kind == "ensemble" else [job]:
                        _import_for(family_named(one.learner))
                    # Imports are paid once a process, and would distort its first trial's cost.
                    started = time.monotonic()
                    with limited_threads(self._threads(job)):
                        report = next(steps)
                except Exception as error:
                    report = _after(error, replace(report, member=""))
            seconds += time.monotonic() - started
            if seconds > _QUICK_SECONDS:
                give_back_memory()
            notes += [str(one.message) for one in warned if one.category is Note]
            yield replace(
                report,
                seconds=seconds,
                host=socket.gethostname(),
                gpu_share=gpu_memory.peak_share() if job.on_gpu else 0.0,
                notes=tuple(dict.fromkeys(notes)),
            )

    def _threads(self, job: Job) -> int:
        # On a cluster most of the idle slots are on other nodes.
        own = self.workload.threads
        return max(own, min(own * job.slots, os.cpu_count() or 1, _MOST_USEFUL_THREADS))

    def _context(self, job: Job) -> Context:
        deadline = time.monotonic() + self.workload.deadline - time.time() - job.reserve_seconds
        return replace(self.workload.context, deadline=deadline)

    def _member(self, job: Job, held_out_fold: int | None) -> Member:
        return Member(
            folder=job.member_folder,
            family=job.learner,
            params=job.params,
            seed=self.workload.context.seed,
            threads=self._threads(job),
            revision=self.workload.context.revisions.get(job.params.get("encoder", "")),
            trial=job.trial,
            held_out_fold=held_out_fold,
        )

    def _trial(self, job: Job) -> Iterator[JobResult]:
        if not (job.in_batch or self.sweep.is_reachable()):
            raise StorageError(
                f"The worker on {socket.gethostname()} cannot see {self.sweep.folder}. Give --out "
                "a folder that every node mounts at that path, or an s3:// or gs:// address."
            )
        # One that is cut to fewer rows may be on others when it goes again.
        last_saved, resumable = time.monotonic(), not (job.in_batch or ROW_SHARE in job.params)

        def save_now_and_then(validation: CrossValidation) -> None:
            nonlocal last_saved
            if time.monotonic() - last_saved >= self.workload.checkpoint_every and resumable:
                self.sweep.put_checkpoint(job.trial, validation.save_progress())
                last_saved = time.monotonic()

        family, context = family_named(job.learner), self._context(job)
        validation = CrossValidation(self.problem, family, job.params, context, save_now_and_then)
        if checkpoint := resumable and self.sweep.checkpoint(job.trial):
            validation.restore_progress(checkpoint)
        while True:
            score = validation.run_next_rung()
            report = JobResult(curve=list(validation.curve), resumed=bool(checkpoint))
            if validation.complete:
                break
            yield report
        self.sweep.put_validation(job.trial, validation.scores, validation.labels)
        if score > job.to_beat:
            data, models = self.workload.data, self.sweep.family_model(job.family)
            member = self._member(job, data.split.folds - 1)
            member = save_member(validation.learner, member, models)
            # The sweep's own process decides whether this becomes the family's model.
            write_manifest(models / member.folder, Manifest.of(data, member, validation.decoder()))
        yield replace(report, status="complete")

    def _final(self, job: Job) -> Iterator[JobResult]:
        stored = Predictor.load(self.sweep.family_model(job.family))
        trial = Trial(trial=job.trial, family=job.family, params=job.params)
        fit = self._last_fit(job, replace(stored, manifest=as_trained(stored.manifest, [trial])))
        if (
            earlier := self.sweep.finalize_records().get(job.family)
        ) and earlier.trial == job.trial:
            fit.found(highlights=earlier.highlights)
        steps = [step for step in STEPS if step.name in job.steps]
        for step in steps:
            before = fit.manifest
            try:
                step.run(fit, job.steps[step.name])
                fit.found(skipped={k: v for k, v in fit.final.skipped.items() if k != step.name})
            except StorageError:
                raise
            except Exception as error:
                # What is done so far stands: the trial's own model is a whole one.
                why = _after(error, JobResult()).error
                fit.found(skipped=fit.final.skipped | {step.name: f"{step.lack} ({why})"})
            if changed := fit.manifest is not before:
                write_manifest(fit.models / fit.member.folder, fit.manifest)
            yield JobResult(
                status="complete" if step is steps[-1] else "running",
                final=fit.final,
                member=fit.member.folder if changed else "",
            )

    def _last_fit(self, job: Job, predictor: Predictor) -> LastFit:
        """Every step counts as skipped until it is done, since the job may be cut short."""
        skipped = {
            step.name: f"{step.lack} ({_why_not(seconds)})"
            for step in STEPS
            if (seconds := (job.steps | job.unaffordable).get(step.name))
        }
        refitted = predictor.manifest.members[0].held_out_fold is None
        return LastFit(
            *(self.sweep, self.sweep.family_model(job.family), self.workload.data, self.problem),
            family=family_named(job.learner),
            context=self._context(job),
            refit_as=self._member(job, held_out_fold=None),
            predictor=predictor,
            final=FinalizeRecord(
                trial=job.trial, refitted=refitted, texts_per_second=0, skipped=skipped
            ),
        )

    def _ensemble(self, job: Job) -> Iterator[JobResult]:
        """No other job is under way, so this one can ship."""
        offers = {offer.trial: offer for offer in job.offers}

        def train(candidate: Candidate) -> Member:
            offer = replace(
                offers[candidate.member.trial or 0], reserve_seconds=job.reserve_seconds
            )
            untrained = Manifest.of(self.workload.data, candidate.member, Decoder())
            fit = self._last_fit(offer, Predictor(untrained, []))
            for step in STEPS:
                if step.name in offer.steps:
                    step.run(fit, offer.steps[step.name])
            self.sweep.put_finalize_record(
                f"{offer.family}.{offer.trial}", replace(fit.final, skipped={})
            )
            return fit.member

        untrained = [
            Candidate(
                offer.family,
                self._member(offer, self.workload.data.split.folds - 1),
                self.sweep.validation(offer.trial)[0],
                offer.seconds_per_text,
            )
            for offer in job.offers
        ]
        ship_best(self.sweep, untrained, train)
        for family in {offer.family for offer in job.offers}:
            remove_unused_members(self.sweep.family_model(family))
        yield JobResult(status="complete")


def _why_not(seconds: float) -> str:
    if math.isinf(seconds):
        return "only a sweep with a --budget spends time on that"
    return f"the budget lacked the {seconds:.0f} s or more that it takes"


def _import_for(family: Family) -> None:
    family.learner_class()
    if family.pretrained:
        # Such a learner may leave torch until it is needed, and transformers leaves its models.
        import_module("taxotune.classifiers.encoders.transformer")
        import_module("transformers.modeling_utils")


def _after(error: Exception, report: JobResult) -> JobResult:
    if isinstance(error, OutOfTime):
        short = error.seconds_needed
        return replace(report, status="interrupted", error=str(error), seconds_short=short)
    if isinstance(error, StorageError):
        return replace(report, status="interrupted", error=str(error), storage_failed=True)
    return replace(report, status="failed", error=f"{type(error).__name__}: {error}"[:500])
