"""Putting a sweep's records in order after a power cut has left some of them empty."""

from dataclasses import replace

from taxotune.storage.model_folder import MANIFEST, members_in
from taxotune.storage.records import best_trials
from taxotune.storage.sweep_folder import SweepFolder


def repair(sweep: SweepFolder) -> None:
    """What was lost is marked to be made again. Only the holder of the lease may call this."""
    empty = sweep.empty_records()
    if not empty:
        return
    trials = sweep.trials()
    finalize_records = sweep.finalize_records()
    best = best_trials(trials)
    for trial in trials:
        models = sweep.family_model(trial.family)
        if trial is best.get(trial.family) and not members_in(models):
            trial = replace(trial, status="interrupted", curve=[])
        sweep.put_trial(trial)
        if trial.status != "complete":
            # Its next run starts from nothing, and writes where its model was.
            finalize_records = {
                name: record
                for name, record in finalize_records.items()
                if record.trial != trial.trial
            }
            if trial.trial in [member.trial for member in members_in(models)]:
                models.remove(MANIFEST)
    for name in (sweep.folder / "finals").names():
        if name.removesuffix(".json") not in finalize_records:
            sweep.folder.remove(f"finals/{name}")
    for name in empty & sweep.empty_records():
        sweep.folder.remove(name)
