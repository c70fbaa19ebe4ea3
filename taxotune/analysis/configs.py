"""The configs from which `train` makes a sweep's models again."""

from dataclasses import asdict, replace
from typing import Any

from taxotune.analysis.family_models import ready_models
from taxotune.classifiers.families import BUILT_IN
from taxotune.datasets.options import FOR_LEARNERS, DataOptions, names_with
from taxotune.metrics.decoding import Decoder
from taxotune.storage.files import checksum
from taxotune.storage.folder import FORMAT, Location
from taxotune.storage.model_folder import Manifest, Member
from taxotune.storage.records import ROW_SHARE, Trial
from taxotune.storage.settings import VECTOR_FILES, SweepSettings
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.storage.yaml_files import yaml_text


def decoder_checksum(params: list[dict[str, Any]], metric: str) -> int:
    """Of each member's parameters, and the metric."""
    return checksum(repr((*(sorted(own.items()) for own in params), metric)).encode())


def best_configs(run: Location) -> dict[str, dict[str, Any]]:
    """By family, best first, its best config: a dict that `taxotune.train` takes."""
    sweep = SweepFolder.open(run)
    models = ready_models(sweep, sweep.trials()).items()
    return {
        family: _config(sweep, manifest, trial.score, str(sweep.folder))
        for family, (trial, manifest) in models
        if not trial.is_baseline
    }


def config_of(
    sweep: SweepFolder, manifest: Manifest, score: float | None, sweep_location: str
) -> str:
    text = yaml_text(_config(sweep, manifest, score, sweep_location))
    if len(manifest.members) == 1:
        return text
    names = ", ".join(member.family for member in manifest.members)
    return f"# An ensemble of {names}: this member, and those under other_members.\n{text}"


def config_of_model(manifest: Manifest) -> str:
    """For one away from any sweep. It names no data, and `train` validates it anew."""
    members = [replace(member, held_out_fold=None) for member in manifest.members]
    return yaml_text(_without_blanks(_recipe(replace(manifest, members=members))))


def config_of_trial(sweep: SweepFolder, trial: Trial) -> str:
    """For one whose model was not kept. It has no decoder, so `train` cross-validates it."""
    encoder = trial.params.get("encoder")
    member = Member(
        folder=trial.family,
        family=sweep.settings.system(trial.family).family,
        params=trial.params,
        seed=sweep.settings.seed,
        threads=sweep.settings.cpus_per_trial or 1,
        revision=next((one["revision"] for one in sweep.encoders if one["name"] == encoder), None),
    )
    config = _config(
        sweep, Manifest.of(sweep.data, member, Decoder()), trial.score, str(sweep.folder)
    )
    return yaml_text({key: one for key, one in config.items() if not key.startswith("decoder")})


def _config(
    sweep: SweepFolder, manifest: Manifest, score: float | None, sweep_location: str
) -> dict[str, Any]:
    members = manifest.members
    metric = sweep.settings.metric
    config = {
        **_recipe(manifest),
        "metric": metric,
        **_for_learners(sweep.settings, members),
        "sweep": sweep_location,
        "validation_score": score,
        "decoder": asdict(manifest.decoder),
        "decoder_fitted_for": decoder_checksum([member.params for member in members], metric),
    }
    return _without_blanks(config)


def _recipe(manifest: Manifest) -> dict[str, Any]:
    """The members, and the data options that are not the usual ones."""
    members = manifest.members
    first, *others = (_described(member, weighted=len(members) > 1) for member in members)
    usual = asdict(DataOptions())
    options = {name: one for name, one in asdict(manifest.options).items() if one != usual[name]}
    return {"format": FORMAT, **first, "other_members": others, **options}


def _for_learners(settings: SweepSettings, members: list[Member]) -> dict[str, Any]:
    """Without the files that no member reads, which `train` would ask for in vain."""
    # Reading results must not need the package of a family from outside.
    families = [BUILT_IN[member.family] for member in members if member.family in BUILT_IN]
    unread = set(VECTOR_FILES).difference(*(family.vector_files for family in families))
    names = names_with(FOR_LEARNERS, SweepSettings)
    return {name: getattr(settings, name) for name in names if name not in unread}


def _described(member: Member, *, weighted: bool) -> dict[str, Any]:
    described = {
        "family": member.family,
        "params": {name: value for name, value in member.params.items() if name != ROW_SHARE},
        "revision": member.revision,
        "revision_of": member.revision and member.params.get("encoder"),
        "threads": member.threads,
        "held_out_fold": member.held_out_fold,
        "highlights": member.highlights,
    }
    share = {"weight": member.weight, "calibration": member.calibration} if weighted else {}
    return _without_blanks(described | share)


def _without_blanks(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value not in (None, {}, [])}
