"""Choosing `DIR/model`. The test file has no say."""

from dataclasses import replace

from taxotune.analysis.configs import config_of
from taxotune.analysis.family_models import FamilyModels, ready_models, trial_predictions
from taxotune.datasets.formats.table import rounded
from taxotune.experiment.ensemble import Candidate
from taxotune.experiment.experiment import Experiment
from taxotune.experiment.lightest import Option, lightest_that_ties
from taxotune.inference.abstaining import with_abstention
from taxotune.inference.predictor import combine
from taxotune.storage.model_folder import Manifest, write_manifest
from taxotune.storage.records import ENSEMBLE, Shipment, Trial
from taxotune.storage.sweep_folder import SweepFolder


def ship_single(
    sweep: SweepFolder, family: str, reason: str = "", *, too_slow: bool = False
) -> None:
    manifest = sweep.family_manifest(family)
    assert manifest is not None
    sweep.ship(manifest, Shipment(families=[family], reason=reason, too_slow=too_slow))


def ship_best(sweep: SweepFolder, experiment: Experiment) -> None:
    """Ship the lightest model that ties with the best, which may be an ensemble."""
    trials = sweep.trials()
    models = ready_models(sweep, trials)
    for name, (trial, manifest) in models.items():
        if manifest.abstention is None:
            write_manifest(sweep.family_model(name), _with_abstention(sweep, manifest))
        if not trial.is_baseline:
            sweep.put_best_config(name, config_of(sweep, manifest, trial.score, ".."))
    ranked = experiment.ranked(trial for trial, _ in models.values())
    leader = ranked[0]
    too_slow = experiment.excess(leader) > 0
    reasons = _why_left_out(ranked, experiment)
    if not any(trial.counts for trial in trials):
        reasons.append("No trial ran to its end, so this is the untuned baseline.")
    family = leader.family
    ensemble = None
    if not too_slow and len(ranked) > 1:
        chosen, why = _lightest(sweep, experiment, ranked, models)
        family = chosen.members[0].name
        ensemble = chosen.ensemble
        reasons += why
    if ensemble is None:
        ship_single(sweep, family, " ".join(reasons), too_slow=too_slow)
        sweep.remove_best_config(ENSEMBLE)
        return
    _, manifest = models[leader.family]
    manifest = replace(manifest, members=ensemble.members, decoder=ensemble.decoder)
    families = [candidate.name for candidate in ensemble.candidates]
    shipment = Shipment(families=families, reason=" ".join(reasons), score=ensemble.score)
    sweep.ship(_with_abstention(sweep, manifest), shipment, ensemble.predictions)
    sweep.put_best_config(ENSEMBLE, config_of(sweep, manifest, ensemble.score, ".."))


def _why_left_out(ranked: list[Trial], experiment: Experiment) -> list[str]:
    leader = ranked[0]
    limit = experiment.time_limit
    if leader.seconds_per_text > limit:
        return [
            f"No model keeps to --max-predict-time, {rounded(1000 * limit)} ms a text. "
            f"The quickest is {leader.family}, at {rounded(1000 * leader.seconds_per_text)} ms."
        ]
    if leader.size > experiment.size_limit:
        return [
            f"No model keeps to --max-size, {rounded(experiment.size_limit / 1e6)} MB. "
            f"The nearest is {leader.family}, at {rounded(leader.size / 1e6)} MB."
        ]
    reasons = []
    if any(trial.seconds_per_text > limit for trial in ranked):
        reasons.append("Models over the prediction time limit are left out.")
    if any(trial.size > experiment.size_limit for trial in ranked):
        reasons.append("Models over the size limit are left out.")
    able = [experiment.predicts_every_label(trial.family) for trial in ranked]
    if able[0] and not all(able):
        reasons.append("Models that cannot predict a label from its description are left out.")
    return reasons


def _lightest(
    sweep: SweepFolder, experiment: Experiment, ranked: list[Trial], models: FamilyModels
) -> tuple[Option, list[str]]:
    """The candidates are refitted, timed and tested, and as fit to ship as the leader."""
    records = {record.trial: record for record in sweep.finalize_records().values()}

    def candidate(trial: Trial) -> Candidate:
        speed = records[trial.trial].texts_per_second if trial.trial in records else 0
        (member,) = models[trial.family][1].members
        scores, _ = sweep.validation(trial.trial)
        return Candidate(trial.family, member, scores, 1 / speed if speed else 0, trial.size)

    leader = ranked[0]
    is_strict = experiment.may_ship(leader)
    # Where the leader has no test score either, the ensemble loses nothing by lacking one.
    needs_test = leader.trial in records and records[leader.trial].is_tested
    candidates = []
    unfinished = []
    for trial in ranked:
        if is_strict and not experiment.may_ship(trial):
            continue
        record = records.get(trial.trial)
        is_timed = record is not None and record.refitted and record.texts_per_second > 0
        if record and is_timed and (record.is_tested or not needs_test):
            candidates.append(candidate(trial))
        else:
            unfinished.append(trial.family)
    found, reasons = lightest_that_ties(
        candidate(leader),
        candidates,
        lambda one: trial_predictions(sweep, models[one.name][0]),
        experiment,
    )
    if unfinished and experiment.settings.ensemble:
        reasons.append(
            f"Not refitted and measured, and so in no ensemble: {', '.join(unfinished)}."
        )
    return found, reasons


def _with_abstention(sweep: SweepFolder, manifest: Manifest) -> Manifest:
    """As it follows from the stored scores of its members' trials."""
    scores = [sweep.validation(member.source_trial)[0] for member in manifest.members]
    held_out = combine(scores, manifest.members, sweep.data.validation_task)
    return with_abstention(manifest, held_out, sweep.data)
