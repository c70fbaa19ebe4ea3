"""The model that a sweep keeps for each family, and what a trial predicted."""

from dataclasses import replace

from taxotune.metrics.predictions import Predictions
from taxotune.metrics.scores import Metric
from taxotune.storage.model_folder import Manifest
from taxotune.storage.records import Trial, best_trials
from taxotune.storage.sweep_folder import SweepFolder

FamilyModels = dict[str, tuple[Trial, Manifest]]


def ready_models(sweep: SweepFolder, trials: list[Trial]) -> FamilyModels:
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


def trial_predictions(sweep: SweepFolder, trial: Trial) -> Predictions:
    """A complete trial's, on the validation rows."""
    scores, labels = sweep.validation(trial.trial)
    return Predictions.cross_fitted(
        scores,
        sweep.data.validation_gold,
        sweep.data.validation_task,
        Metric.parse(sweep.settings.metric),
        trial.params["decoding"],
        labels=labels,
    )
