"""The attention percentile n of a sweep, measured now if the sweep had no time for it."""

from dataclasses import replace
from typing import Any

from taxotune.analysis.family_models import ready_models
from taxotune.analysis.percentile import measure_model
from taxotune.classifiers.families import BUILT_IN
from taxotune.errors import InputError
from taxotune.experiment.shipping import ship_single
from taxotune.inference.predictor import Predictor
from taxotune.storage.model_folder import write_manifest
from taxotune.storage.records import FinalizeRecord
from taxotune.storage.sweep_folder import SweepFolder

_SECONDS_ON_DEMAND = 60


def stored_or_measured(sweep: SweepFolder) -> dict[str, Any]:
    """A sweep measures n before the refit, while its model has rows that it never trained on."""
    attending = [name for name, family in BUILT_IN.items() if family.has_attention]
    models = ready_models(sweep, sweep.trials()).values()
    trial = next((t for t, manifest in models if manifest.members[0].family in attending), None)
    if trial is None:
        raise InputError(
            f"{sweep.folder} has no bert-attention model, and n belongs to its attention layer. "
            "Run a sweep with bert-attention among its --families."
        )
    record = sweep.finalize_records().get(trial.family)
    if record is None or record.trial != trial.trial:
        record = FinalizeRecord(trial=trial.trial, refitted=False, texts_per_second=0)
    if record.highlights is not None:
        return record.highlights
    with sweep.leased():
        model = sweep.family_model(trial.family)
        predictor, found = measure_model(Predictor.load(model), sweep.data, _SECONDS_ON_DEMAND)
        write_manifest(model, predictor.manifest)
        sweep.put_finalize_record(trial.family, replace(record, highlights=found))
        shipment = sweep.shipment()
        if shipment and shipment.families == [trial.family]:
            ship_single(sweep, trial.family, shipment.reason, too_slow=shipment.too_slow)
    return found
