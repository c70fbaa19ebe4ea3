"""A sweep's own planner, worker and ledger, run one job at a time in this process."""

import time
from dataclasses import asdict, replace

import numpy as np

from taxotune.analysis.report.writing import write_report
from taxotune.analysis.results import Results
from taxotune.classifiers.texts import Cache
from taxotune.experiment.settings_files import validated
from taxotune.experiment.shipping import ship_best
from taxotune.storage.claims import keep_contents
from taxotune.storage.folder import Folder
from taxotune.storage.records import Progress
from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.trainables.jobs import Workload
from taxotune.trainables.worker import Worker
from taxotune.tuning.batches import batch_report
from taxotune.tuning.prepared import prepare, prepare_again
from taxotune.tuning.recorder import SweepRecorder
from taxotune.tuning.sweep import _if_quick_enough


def create(data, out, test=None, **settings):
    prepared = prepare(validated(SweepSettings, settings), [data, None, test], gpu=False)
    (budget, trials), sweep = prepared.limits, SweepFolder(Folder.at(out))
    progress = Progress(budget=budget, trials=trials, notes=list(prepared.notes))
    sweep.create(
        asdict(prepared.settings), list(map(asdict, prepared.encoders)), prepared.data, progress
    )
    return sweep


def create_for_an_ensemble(home, rows, test_rows, penalties):
    """Half of the labels show only in word pairs and half in parts of words, and no trial of
    `svm` reads both. So the best model is an ensemble of trials of that one family."""
    lines = ["text,label"]
    for index, n in enumerate(np.random.default_rng(0).permutation(rows + test_rows) + 1000):
        cues = [f"a b {n}x", f"b a {n}x", f"{n}qqqq{n} a", f"{n}zzzz{n} a"]
        lines.append(f"{cues[index % 4]},{'pqrs'[index % 4]}")
    (home / "d.csv").write_text("\n".join(lines[: 1 + rows]))
    (home / "t.csv").write_text("\n".join(lines[:1] + lines[1 + rows :]))
    fixed = {"balance": 0, "word_ngrams": 2, "char_ngrams": 4}
    space = {"svm": fixed | {"C": penalties, "char_weight": [0, 1]}}
    settings = {"families": "svm", "space": space, "trials": 2 * len(penalties), "folds": 2}
    return create(home / "d.csv", home / "run", home / "t.csv", **settings)


def run(sweep, *, time_factor=1.0, report=False, cache=None, workers=1):
    """Start or resume it. No trial is stopped early, since ASHA lives in Tune."""
    prepared, progress, started = prepare_again(sweep, None), sweep.progress(), time.monotonic()
    recorder = SweepRecorder(
        sweep,
        prepared,
        progress,
        lambda: progress.elapsed + time.monotonic() - started,
        time_factor,
    )
    workload = Workload(
        folder=sweep.folder,
        data=prepared.data,
        metric=prepared.settings.metric,
        context=prepared.context,
        threads=1,
        checkpoint_every=60,
        trial_timeout=None,
        deadline=time.time() + recorder.table.left,
    )
    worker = Worker(workload, cache or Cache())
    while job := recorder.planner.next_job({False: workers, True: 0}):
        recorder.started(job)
        for one in [batch_report(job, worker.reports)] if job.companions else worker.reports(job):
            recorder.reported(job, one, last=one.status != "running")
    recorder.note(recorder.planner.ending())
    recorder.write_table(force=True)
    if not recorder.shipped_the_best:
        ship_best(sweep)
    sweep.put_progress(replace(progress, state="finished", elapsed=recorder.table.clock()))
    results = Results(sweep)
    if report:
        write_report(results)
    return results


def in_place_of_ray(sweep, _, progress, *__, report=False):
    """For `tuning.sweep._run`, in the tests of what happens around the search."""
    keep_contents(sweep.folder)
    sweep.put_progress(progress)
    return _if_quick_enough(run(sweep, report=report))
