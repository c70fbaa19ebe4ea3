"""Carries out jobs, a step at a time. It knows the store and the learners, and nothing of Ray."""

import math
import socket
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module

from taxotune.analysis.family_models import as_trained
from taxotune.classifiers.deadline import OutOfTime
from taxotune.classifiers.memory import give_back_memory
from taxotune.classifiers.texts import Cache
from taxotune.classifiers.threads import limited_threads, usable_cpus
from taxotune.errors import Note
from taxotune.experiment.cross_validation import CrossValidation
from taxotune.experiment.finalize import STEPS, Finalizer
from taxotune.experiment.shipping import ship_best
from taxotune.inference.predictor import Predictor, described_by
from taxotune.storage.folder import StorageError
from taxotune.storage.model_folder import write_manifest
from taxotune.storage.records import ROW_SHARE, FinalizeRecord, Trial
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.trainables import gpu_memory
from taxotune.trainables.jobs import EnsembleJob, FinalizeJob, Job, JobResult, TrialJob, Workload
from taxotune.trainables.trial_run import TrialRun

_MOST_USEFUL_THREADS = 8
_MOST_THREADS_BESIDE_A_CARD = 4
# Quicker jobs take little memory, and would spend much of their time fetching it anew.
_QUICK_SECONDS = 1.0


class Worker:
    def __init__(self, workload: Workload, cache: Cache) -> None:
        self.experiment = workload.experiment.changed(cache=cache)
        self._deadline = workload.deadline
        self._sweep = SweepFolder(workload.folder)
        workload.folder.wait_out_outages()
        # A worker need not read what it was sent.
        self._sweep.settings = self.experiment.settings
        self._sweep.data = self.experiment.data

    def results(self, job: Job) -> Iterator[JobResult]:
        """One after each rung or step. A failure is a result too, so that the process lives on."""
        steps = self._steps(job)
        result = JobResult()
        seconds = 0.0
        notes = gpu_memory.take_card() if job.on_gpu else []
        while result.status == "running":
            started = time.monotonic()
            with warnings.catch_warnings(record=True, action="always", category=Note) as warned:
                try:
                    self._prepare_for(job)
                    started = time.monotonic()
                    with limited_threads(self._threads(job)):
                        result = next(steps)
                except Exception as error:
                    result = _after(error, replace(result, member=""))
            seconds += time.monotonic() - started
            if seconds > _QUICK_SECONDS:
                give_back_memory()
            notes += [str(one.message) for one in warned if one.category is Note]
            yield replace(
                result,
                seconds=seconds,
                host=socket.gethostname(),
                gpu_share=gpu_memory.peak_share() if job.on_gpu else 0.0,
                notes=tuple(dict.fromkeys(notes)),
            )

    def _steps(self, job: Job) -> Iterator[JobResult]:
        if isinstance(job, TrialJob):
            yield from self._trial(job)
        elif isinstance(job, FinalizeJob):
            yield from self._finalize(job)
        else:
            ship_best(self._sweep, self.experiment)
            yield JobResult(status="complete")

    def _prepare_for(self, job: Job) -> None:
        """This is paid once a process, and would distort the cost of its first trial."""
        if isinstance(job, EnsembleJob):
            return
        _ = self.experiment.problem
        family = self.experiment.family(job.family)
        family.learner_class()
        if family.pretrained:
            # Such a learner may leave torch until it is needed, and transformers leaves its models.
            import_module("taxotune.classifiers.encoders.transformer")
            import_module("transformers.modeling_utils")

    def _threads(self, job: Job) -> int:
        own = self.experiment.threads
        if job.on_gpu:
            # By this node's cores, since the head that set `own` may be a small one.
            return max(own, min(usable_cpus() // 4, _MOST_THREADS_BESIDE_A_CARD))
        slots = job.slots if isinstance(job, FinalizeJob) else 1
        # On a cluster most of the idle slots are on other nodes.
        return max(own, min(own * slots, usable_cpus(), _MOST_USEFUL_THREADS))

    def _monotonic_deadline(self) -> float:
        return time.monotonic() + self._deadline - time.time()

    def _trial(self, job: TrialJob) -> Iterator[JobResult]:
        sweep = self._sweep
        if not sweep.is_reachable():
            raise StorageError(
                f"The worker on {socket.gethostname()} cannot see {sweep.folder}. Give --out "
                "a folder that every node mounts at that path, or an s3:// or gs:// address."
            )
        # One that is cut to fewer rows may be on others when it goes again.
        resumable = ROW_SHARE not in job.params
        last_saved = time.monotonic()

        def save_now_and_then(validation: CrossValidation) -> None:
            nonlocal last_saved
            is_due = time.monotonic() - last_saved >= self.experiment.settings.checkpoint_every
            if is_due and resumable:
                sweep.put_checkpoint(job.trial, validation.save_progress())
                last_saved = time.monotonic()

        deadline = self._monotonic_deadline() - job.reserve_seconds
        run = TrialRun(
            self.experiment, job.family, job.params, save_now_and_then, deadline=deadline
        )
        checkpoint = sweep.checkpoint(job.trial) if resumable else {}
        resumed = bool(checkpoint)
        if resumed:
            run.validation.restore_progress(checkpoint)
        while True:
            result = replace(run.run_next_rung(), resumed=resumed)
            if result.status == "complete":
                break
            yield result
        predictions = run.validation.predictions
        sweep.put_validation(job.trial, predictions.scores, predictions.predicted)
        if self._beats(result, job.to_beat):
            result = replace(result, member=self._save(run, job))
        yield result

    def _beats(self, result: JobResult, best: Trial | None) -> bool:
        if best is None:
            return True
        own = replace(
            best, curve=result.curve, seconds_per_text=result.seconds_per_text, size=result.size
        )
        return self.experiment.ranked([best, own])[0] is own

    def _save(self, run: TrialRun, job: TrialJob) -> str:
        """The sweep's own process decides whether this becomes the family's model."""
        folder = self._sweep.family_model(job.family) / job.member_folder
        folder.write_all(run.files)
        manifest = run.model.manifest
        member = replace(manifest.members[0], folder=job.member_folder, trial=job.trial)
        member = described_by(run.validation.learner, member, run.files)
        write_manifest(
            folder, replace(manifest, members=[member], decoder=run.validation.decoder())
        )
        return member.folder

    def _finalize(self, job: FinalizeJob) -> Iterator[JobResult]:
        finalizer = self._finalizer(job)
        names = [name for name in STEPS if name in job.steps]
        for name in names:
            before = finalizer.predictor.manifest
            skipped = dict(finalizer.record.skipped)
            try:
                STEPS[name].run(finalizer, job.steps[name])
                skipped.pop(name, None)
            except StorageError:
                raise
            except Exception as error:
                # What is done so far stands: the trial's own model is a whole one.
                skipped[name] = f"{STEPS[name].lack} ({_after(error, JobResult()).error})"
            finalizer.note(skipped=skipped)
            changed = ""
            if finalizer.predictor.manifest is not before:
                changed = finalizer.member.folder
                folder = self._sweep.family_model(job.family) / changed
                write_manifest(folder, finalizer.predictor.manifest)
            is_last = name == names[-1]
            yield JobResult(
                status="complete" if is_last else "running", record=finalizer.record, member=changed
            )

    def _finalizer(self, job: FinalizeJob) -> Finalizer:
        stored = Predictor.load(self._sweep.family_model(job.family))
        trial = Trial(trial=job.trial, family=job.family, params=job.params)
        manifest = as_trained(stored.manifest, [trial])
        # Every step counts as skipped until it is done, since the job may be cut short.
        planned = job.steps | job.unaffordable
        skipped = {
            name: f"{step.lack} ({_why_not(planned[name])})"
            for name, step in STEPS.items()
            if name in planned
        }
        earlier = self._sweep.finalize_records().get(job.family)
        record = FinalizeRecord(
            trial=job.trial,
            refitted=manifest.members[0].is_refitted,
            texts_per_second=0,
            highlights=earlier.highlights if earlier and earlier.trial == job.trial else None,
            skipped=skipped,
        )
        return Finalizer(
            experiment=self.experiment,
            sweep=self._sweep,
            family=job.family,
            predictor=replace(stored, manifest=manifest),
            record=record,
            refit_folder=job.member_folder,
            threads=self._threads(job),
            deadline=self._monotonic_deadline(),
        )


def _why_not(seconds: float) -> str:
    if math.isinf(seconds):
        return "only a sweep with a --budget or --seeds spends time on that"
    return f"the budget lacked the {seconds:.0f} s or more that it takes"


def _after(error: Exception, result: JobResult) -> JobResult:
    if isinstance(error, OutOfTime):
        short = error.seconds_needed
        return replace(result, status="interrupted", error=str(error), seconds_short=short)
    if isinstance(error, StorageError):
        return replace(result, status="interrupted", error=str(error), storage_failed=True)
    return replace(result, status="failed", error=f"{type(error).__name__}: {error}"[:500])
