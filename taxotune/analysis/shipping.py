"""Choosing `DIR/model`, and writing each family's best config."""

import math
from dataclasses import asdict, replace
from typing import Any

from taxotune.analysis.ensemble import Entrant, fit_ensemble
from taxotune.corpus.options import DataOptions
from taxotune.models.abstaining import with_abstention
from taxotune.models.predictor import Predictor, combine
from taxotune.scoring.decoder_fit import validation_score
from taxotune.scoring.metrics import Metric
from taxotune.store.files import checksum
from taxotune.store.folder import FORMAT
from taxotune.store.model_folder import Manifest, write_manifest
from taxotune.store.records import BASELINE, Final, Shipment, Trial, best_trials
from taxotune.store.sweep_folder import SweepFolder
from taxotune.store.yaml_files import yaml_text
from taxotune.trainables.families import BUILT_IN

_FEWEST_ROWS_FOR_AN_ENSEMBLE = 30


def ready_models(sweep: SweepFolder, trials: list[Trial]) -> dict[str, tuple[Trial, Manifest]]:
    """The families whose best trial has its model in place, best first."""
    found = {name: (t, sweep.family_manifest(name)) for name, t in best_trials(trials).items()}
    return {n: (t, m) for n, (t, m) in found.items() if m and m.members[0].trial == t.trial}


def ship_single(sweep: SweepFolder, family: str, reason: str = "") -> None:
    manifest = sweep.family_manifest(family)
    assert manifest is not None
    sweep.ship(manifest, Shipment(families=[family], reason=reason))


def ship_best(sweep: SweepFolder) -> None:
    """Ship the best single model, or an ensemble that beats it. The test file has no say."""
    models, finals = ready_models(sweep, sweep.trials()), sweep.finals()
    for name, (_, manifest) in models.items():
        if manifest.abstention is None:
            write_manifest(sweep.family_model(name), abstaining(sweep, manifest))
    names = [name for name in models if name != BASELINE]
    if not names:
        ship_single(sweep, BASELINE, "No trial ran to its end, so this is the untuned baseline.")
        return
    for name in names:
        sweep.put_best_config(name, best_config(sweep, name, ".."))
    limit = sweep.settings["max_predict_time"] or math.inf
    seconds = {
        name: _seconds_per_text(sweep, name, models[name][0], finals) if limit < math.inf else 0
        for name in names
    }
    if not (names := [name for name in names if seconds[name] <= limit]):
        fastest = min(seconds, key=seconds.__getitem__)
        ship_single(sweep, fastest, "No model predicts within the time limit; this is the fastest.")
        return
    leader, data = models[names[0]][0], sweep.data
    reason = (
        "" if len(names) == len(seconds) else "Models over the prediction time limit are left out. "
    )
    gold = data.task.targets([data.rows[row] for row in data.split.validation_rows()])
    too_few = len(names) < 2 or gold.shape[0] < _FEWEST_ROWS_FOR_AN_ENSEMBLE
    if too_few or not sweep.settings["ensemble"]:
        ship_single(sweep, leader.family, reason.strip())
        return
    entrants = [
        Entrant(name, manifest.members[0], sweep.validation(trial.trial)[0], seconds[name])
        for name, (trial, manifest) in models.items()
        if name in names
    ]
    metric = Metric.parse(sweep.settings["metric"])
    ensemble, labels = fit_ensemble(entrants, gold, data.validation_task, metric, limit)
    task, members = data.validation_task, [entrant.member for entrant in ensemble.entrants]
    mean = combine([entrant.scores for entrant in ensemble.entrants], members, task)
    score = validation_score(mean, labels, gold, task, metric, members[0].params["decoding"])
    if score <= leader.score or len(ensemble.entrants) < 2:
        ship_single(sweep, leader.family, f"{reason}An ensemble did no better ({score:.3f}).")
        return
    manifest = replace(models[leader.family][1], members=members, decoder=ensemble.decoder)
    reason += (
        f"On rows that did not choose it, the ensemble scores {score:.3f}, "
        f"and {leader.family} alone {leader.score:.3f}."
    )
    families = [entrant.name for entrant in ensemble.entrants]
    sweep.ship(abstaining(sweep, manifest), Shipment(families=families, reason=reason), labels)


def abstaining(sweep: SweepFolder, manifest: Manifest) -> Manifest:
    """With the abstention that follows from the stored scores of its members' trials."""
    scores = [sweep.validation(member.trial or 0)[0] for member in manifest.members]
    held_out = combine(scores, manifest.members, sweep.data.validation_task)
    return with_abstention(manifest, held_out, sweep.data)


def _seconds_per_text(
    sweep: SweepFolder, family: str, best: Trial, finals: dict[str, Final]
) -> float:
    final = finals.get(family)
    if final and final.trial == best.trial and final.texts_per_second:
        return 1 / final.texts_per_second
    return 1 / Predictor.load(sweep.family_model(family)).texts_per_second(sweep.data.rows)


def decoder_checksum(params: dict[str, Any], metric: str) -> int:
    return checksum(repr((sorted(params.items()), metric)).encode())


def best_config(sweep: SweepFolder, family: str, sweep_location: str) -> str:
    """A config from which `train` makes the family's model again."""
    manifest = sweep.family_manifest(family)
    assert manifest is not None
    member = manifest.members[0]
    # Reading results must not need the package of a family from outside.
    vector_files = BUILT_IN[member.family].vector_files if member.family in BUILT_IN else []
    usual = asdict(DataOptions())
    options = {
        name: value for name, value in asdict(manifest.options).items() if value != usual[name]
    }
    config = {
        "format": FORMAT,
        "family": member.family,
        "params": member.params,
        "revision": member.revision,
        "metric": sweep.settings["metric"],
        "seed": member.seed,
        "threads": member.threads,
        **options,
        **{name: sweep.settings.get(name) for name in vector_files},
        "sweep": sweep_location,
        "held_out_fold": member.held_out_fold,
        "highlights": member.highlights,
        "decoder": asdict(manifest.decoder),
        "decoder_fitted_for": decoder_checksum(member.params, sweep.settings["metric"]),
    }
    return yaml_text({key: value for key, value in config.items() if value not in (None, {})})
