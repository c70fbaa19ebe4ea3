"""Choosing `DIR/model`. The test file has no say."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from taxotune.analysis.best_configs import config_of
from taxotune.classifiers.families import BUILT_IN
from taxotune.experiment.ensemble import Candidate, choose_model
from taxotune.inference.abstaining import with_abstention
from taxotune.inference.predictor import Predictor, combine
from taxotune.inference.timing import seconds_a_text
from taxotune.metrics.scores import Metric
from taxotune.storage.model_folder import Manifest, Member, write_manifest
from taxotune.storage.records import ENSEMBLE, Shipment, Trial, best_trials
from taxotune.storage.sweep_folder import SweepFolder

Models = dict[str, tuple[Trial, Manifest]]


def ready_models(sweep: SweepFolder, trials: list[Trial]) -> Models:
    """Each family's model with the trial that made it, best first."""
    manifests = {name: m for name in best_trials(trials) if (m := sweep.family_manifest(name))}
    in_place = {manifest.members[0].trial for manifest in manifests.values()}
    ranked = best_trials([trial for trial in trials if trial.trial in in_place])
    return {name: (trial, as_trained(manifests[name], [trial])) for name, trial in ranked.items()}


def as_trained(manifest: Manifest, trials: list[Trial]) -> Manifest:
    """With the paths of local encoders, which a model does not hold and its trials do."""
    encoders = {trial.trial: trial.params.get("encoder") for trial in trials}
    members = [
        replace(member, params=member.params | {"encoder": encoders[member.trial]})
        if member.trial is not None and encoders.get(member.trial)
        else member
        for member in manifest.members
    ]
    return replace(manifest, members=members)


def ship_single(
    sweep: SweepFolder, family: str, reason: str = "", *, too_slow: bool = False
) -> None:
    manifest = sweep.family_manifest(family)
    assert manifest is not None
    sweep.ship(manifest, Shipment(families=[family], reason=reason, too_slow=too_slow))


def ship_best(
    sweep: SweepFolder,
    untrained: Sequence[Candidate] = (),
    train: Callable[[Candidate], Member] | None = None,
) -> None:
    """Ship the best single model, whatever made it, or an ensemble that beats it.

    The ensemble may also take trials that have no model yet, which `train` then makes.
    """
    trials = sweep.trials()
    models = ready_models(sweep, trials)
    for name, (trial, manifest) in models.items():
        if manifest.abstention is None:
            write_manifest(sweep.family_model(name), _abstaining(sweep, manifest))
        if not trial.is_baseline:
            sweep.put_best_config(name, config_of(sweep, manifest, trial.score, ".."))
    limit = sweep.settings["max_predict_time"] or math.inf
    (leader, *others), reasons = _eligible(sweep, models, limit)
    if not any(trial.counts for trial in trials):
        reasons.append("No trial ran to its end, so this is the untuned baseline.")
    others += [one for one in untrained if one.name in {leader.name, *(e.name for e in others)}]
    chosen, too_slow = None, leader.seconds_per_text > limit
    if sweep.settings["ensemble"] and not too_slow:
        labels = sweep.validation(leader.member.trial or 0)[1]
        metric = Metric.parse(sweep.settings["metric"])
        chosen, why = choose_model([leader, *others], labels, sweep.data, metric, limit)
        reasons += why
    if chosen is None:
        ship_single(sweep, leader.name, " ".join(reasons), too_slow=too_slow)
        sweep.remove_best_config(ENSEMBLE)
        return
    members = []
    for candidate in chosen.candidates:
        member = candidate.member if candidate.is_trained or not train else train(candidate)
        members.append(
            replace(
                member, weight=candidate.member.weight, calibration=candidate.member.calibration
            )
        )
    manifest = replace(models[leader.name][1], members=members, decoder=chosen.decoder)
    families = [candidate.name for candidate in chosen.candidates]
    shipment = Shipment(families=families, reason=" ".join(reasons), score=chosen.score)
    sweep.ship(_abstaining(sweep, manifest), shipment, (chosen.labels, chosen.top))
    sweep.put_best_config(ENSEMBLE, config_of(sweep, manifest, chosen.score, ".."))


def _eligible(
    sweep: SweepFolder, models: Models, limit: float
) -> tuple[list[Candidate], list[str]]:
    """The families' models that may ship, best first, and why any others may not."""
    finalize_records, candidates, reasons = (
        {f.trial: f for f in sweep.finalize_records().values()},
        [],
        [],
    )
    for name, (trial, manifest) in models.items():
        speed = (
            finalize_records[trial.trial].texts_per_second if trial.trial in finalize_records else 0
        )
        if not speed and limit < math.inf:
            speed = 1 / seconds_a_text(Predictor.load(sweep.family_model(name)), sweep.data.rows)
        scores = sweep.validation(trial.trial)[0]
        candidates.append(Candidate(name, manifest.members[0], scores, 1 / (speed or math.inf)))
    quick = [candidate for candidate in candidates if candidate.seconds_per_text <= limit]
    if not quick:
        fastest = min(candidates, key=lambda candidate: candidate.seconds_per_text)
        return [fastest], [
            f"No model keeps to --max-predict-time, {1000 * limit:.3g} ms a text. The quickest is "
            f"{fastest.name}, at {1000 * fastest.seconds_per_text:.3g} ms."
        ]
    if len(quick) < len(candidates):
        reasons.append("Models over the prediction time limit are left out.")
    reading = [name for name, family in BUILT_IN.items() if family.reads_descriptions]
    if 0 in sweep.data.task.counts and (able := [e for e in quick if e.member.family in reading]):
        quick = able
        reasons.append("Models that cannot predict a label from its description are left out.")
    # A member that was never measured would cost the ensemble its speed and its test score.
    measured = {trial for trial, final in finalize_records.items() if final.is_tested}
    if quick[0].member.trial in measured:
        quick = [candidate for candidate in quick if candidate.member.trial in measured]
    return quick, reasons


def _abstaining(sweep: SweepFolder, manifest: Manifest) -> Manifest:
    """With the abstention that follows from the stored scores of its members' trials."""
    scores = [sweep.validation(member.trial or 0)[0] for member in manifest.members]
    held_out = combine(scores, manifest.members, sweep.data.validation_task)
    return with_abstention(manifest, held_out, sweep.data)
