"""A sweep's own planner, worker and ledger, run one job at a time in this process."""

import time
from dataclasses import asdict, replace

from taxotune.analysis.report.writing import write_report
from taxotune.analysis.results import Results
from taxotune.analysis.shipping import ship_best
from taxotune.store.folder import Folder
from taxotune.store.records import Progress
from taxotune.store.sweep_folder import SweepFolder
from taxotune.trainables.texts import Cache
from taxotune.tuning.ledger import Ledger
from taxotune.tuning.messages import Workload
from taxotune.tuning.prepared import prepare, prepare_again
from taxotune.tuning.settings import SweepSettings
from taxotune.tuning.settings_files import validated
from taxotune.tuning.worker import Worker


def create(data, out, test=None, **settings):
    prepared = prepare(validated(SweepSettings, settings), [data, None, test], gpu=False)
    (budget, trials), sweep = prepared.limits, SweepFolder(Folder.at(out))
    progress = Progress(budget=budget, trials=trials, notes=list(prepared.notes))
    sweep.create(
        asdict(prepared.settings), list(map(asdict, prepared.encoders)), prepared.data, progress
    )
    return sweep


def run(sweep, *, slowness=1.0, report=False, cache=None):
    """Start or resume it. No trial is stopped early, since ASHA lives in Tune."""
    prepared, progress, started = prepare_again(sweep, None), sweep.progress(), time.monotonic()
    ledger = Ledger(
        sweep, prepared, progress, lambda: progress.elapsed + time.monotonic() - started, slowness
    )
    workload = Workload(
        folder=sweep.folder,
        data=prepared.data,
        metric=prepared.settings.metric,
        context=prepared.context,
        threads=1,
        checkpoint_every=60,
        trial_timeout=None,
        deadline=time.time() + ledger.table.left,
    )
    worker = Worker(workload, cache or Cache())
    while job := ledger.planner.next_job({False: 1, True: 0}):
        ledger.started(job)
        for one in worker.reports(job):
            ledger.reported(job, one, last=one.status != "running")
    ledger.note(ledger.planner.ending())
    ledger.write_table(force=True)
    if not ledger.shipped_the_best:
        ship_best(sweep)
    sweep.put_progress(replace(progress, state="finished", elapsed=ledger.table.clock()))
    results = Results(sweep)
    if report:
        write_report(results)
    return results
