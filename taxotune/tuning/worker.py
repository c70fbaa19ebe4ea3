"""Carries out jobs, a step at a time. It knows the store and the learners, and nothing of Ray."""

import json
import math
import os
import socket
import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from taxotune.analysis.percentile import measure_model
from taxotune.models.predictor import Predictor, save_member
from taxotune.store.folder import StorageError
from taxotune.store.model_folder import Manifest, Member, write_manifest
from taxotune.store.records import BASELINE, Final
from taxotune.store.sweep_folder import SweepFolder
from taxotune.trainables.families import family_named
from taxotune.trainables.learner import Context
from taxotune.trainables.pace import OutOfTime
from taxotune.trainables.texts import Cache
from taxotune.trainables.threads import limited_threads
from taxotune.trainables.validation import Problem, Validation
from taxotune.tuning import gpu_memory
from taxotune.tuning.jobs import Job, Workload

_MOST_USEFUL_THREADS = 8

Report = dict[str, Any]
"""Fields of a `Trial`, or a `final`. A `status` of "running" says that more steps follow."""


class Worker:
    def __init__(self, workload: Workload, cache: Cache) -> None:
        self.workload = workload
        self.sweep = SweepFolder(workload.folder)
        self.problem = Problem.of(workload.data, workload.metric, cache)

    def steps(self, job: Job) -> Iterator[Report]:
        """A report after each rung. A failure is a report too, so that the process lives on."""
        if job.on_gpu:
            gpu_memory.release()
        seconds, steps = 0.0, self._trial(job) if job.kind == "trial" else self._final(job)
        report: Report = {"status": "running"}
        while report["status"] == "running":
            started = time.monotonic()
            try:
                family_named(job.learner).learner_class()
                # Imports are paid once a process, and would distort the cost of its first trial.
                started = time.monotonic()
                with limited_threads(self._threads(job)):
                    report = next(steps)
            except OutOfTime as stop:
                report = {"status": "interrupted", "seconds_short": stop.seconds_needed}
                report["error"] = str(stop)
            except StorageError as error:
                report = {"status": "interrupted", "error": str(error), "storage_failed": True}
            except Exception as error:
                report = {"status": "failed", "error": _described(error)}
            seconds += time.monotonic() - started
            report |= {"seconds": seconds, "host": socket.gethostname()}
            yield report | ({"gpu_share": gpu_memory.peak_share()} if job.on_gpu else {})

    def _threads(self, job: Job) -> int:
        # On a cluster most of the idle slots are on other nodes.
        own = self.workload.threads
        return max(own, min(own * job.slots, os.cpu_count() or 1, _MOST_USEFUL_THREADS))

    def _context(self, seed_offset: int = 0) -> Context:
        workload = self.workload
        deadline = time.monotonic() + workload.deadline - time.time()
        return replace(
            workload.context, seed=workload.context.seed + seed_offset, deadline=deadline
        )

    def _trial(self, job: Job) -> Iterator[Report]:
        if not self.sweep.is_reachable():
            raise StorageError(
                f"The worker on {socket.gethostname()} cannot see {self.sweep.folder}. Give --out "
                "a folder that every node mounts at that path, or an s3:// or gs:// address."
            )
        last_saved = time.monotonic()

        def save_now_and_then(validation: Validation) -> None:
            nonlocal last_saved
            if time.monotonic() - last_saved >= self.workload.checkpoint_every:
                self.sweep.put_checkpoint(job.trial, validation.save_progress())
                last_saved = time.monotonic()

        family, context = family_named(job.learner), self._context()
        if job.family == BASELINE:
            # It is the model of last resort.
            context = replace(context, deadline=math.inf)
        validation = Validation(self.problem, family, job.params, context, save_now_and_then)
        if checkpoint := self.sweep.checkpoint(job.trial):
            validation.restore_progress(checkpoint)
        while True:
            score = validation.climb()
            if validation.complete:
                break
            yield {
                "status": "running",
                "curve": list(validation.curve),
                "resumed": bool(checkpoint),
            }
        self.sweep.put_validation(job.trial, validation.scores, validation.labels)
        if score > job.to_beat:
            self._save_trial_model(job, validation)
        yield {"status": "complete", "curve": validation.curve, "resumed": bool(checkpoint)}

    def _save_trial_model(self, job: Job, validation: Validation) -> None:
        data, model = self.workload.data, self.sweep.family_model(job.family)
        member = Member(
            folder=job.member_folder,
            family=job.learner,
            params=job.params,
            seed=self.workload.context.seed,
            threads=self.workload.threads,
            revision=self.workload.context.revisions.get(job.params.get("encoder", "")),
            trial=job.trial,
            held_out_fold=data.split.folds - 1,
        )
        manifest = Manifest.of(
            data, save_member(validation.learner, member, model), validation.decoder()
        )
        # The sweep's own process decides whether this becomes the family's model.
        write_manifest(model / job.member_folder, manifest)

    def _final(self, job: Job) -> Iterator[Report]:
        data, family = self.workload.data, family_named(job.learner)
        model = self.sweep.family_model(job.family)
        predictor, highlights = Predictor.load(model), None
        if job.highlight_seconds:
            predictor, highlights = measure_model(predictor, data, job.highlight_seconds)
        member = predictor.manifest.members[0]
        learner, seed_scores, trouble = predictor.learners[0], [], ""
        try:
            if job.refit and member.held_out_fold is not None:
                refitted = family.learner_class()(job.params, self._context())
                self.problem.train(refitted, held_out_fold=None)
                unsaved = replace(
                    member, folder=job.member_folder, held_out_fold=None, threads=self._threads(job)
                )
                learner, member = refitted, save_member(refitted, unsaved, model)
            for offset in range(1, job.seeds + 1):
                rerun = Validation(self.problem, family, job.params, self._context(offset))
                seed_scores.append(rerun.run())
        except StorageError:
            raise
        except Exception as error:
            # What is done so far stands: the trial's own model is a whole one.
            trouble = "" if isinstance(error, OutOfTime) else _described(error)
        predictor = Predictor(replace(predictor.manifest, members=[member]), [learner])
        final = Final(
            trial=job.trial,
            refitted=member.held_out_fold is None,
            texts_per_second=predictor.texts_per_second(data.rows),
            seed_scores=seed_scores,
            highlights=highlights,
        )
        if data.test_rows:
            self.sweep.put_test_scores(job.trial, predictor.raw_scores(data.test_rows))
        write_manifest(model / member.folder, predictor.manifest)
        # As text, since Tune flattens and logs every number of a result.
        report = {"final": json.dumps(asdict(final)), "member": member.folder, "error": trouble}
        yield report | {"status": "complete"}


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:500]
