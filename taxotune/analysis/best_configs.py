"""The configs from which `train` makes a sweep's models again."""

from dataclasses import asdict
from typing import Any

from taxotune.classifiers.families import BUILT_IN
from taxotune.datasets.options import DataOptions
from taxotune.experiment.cross_validation import ROW_SHARE
from taxotune.storage.files import checksum
from taxotune.storage.folder import FORMAT
from taxotune.storage.model_folder import Manifest, Member
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.storage.yaml_files import yaml_text


def decoder_checksum(params: list[dict[str, Any]], metric: str) -> int:
    """Of each member's parameters, and the metric."""
    return checksum(repr((*(sorted(own.items()) for own in params), metric)).encode())


def config_of(
    sweep: SweepFolder, manifest: Manifest, score: float | None, sweep_location: str
) -> str:
    members, metric = manifest.members, sweep.settings["metric"]
    first, *others = (_described(member, weighted=len(members) > 1) for member in members)
    # Reading results must not need the package of a family from outside.
    vector_files = {
        name: sweep.settings.get(name)
        for member in members
        if member.family in BUILT_IN
        for name in BUILT_IN[member.family].vector_files
    }
    usual, options = asdict(DataOptions()), asdict(manifest.options)
    config = {
        "format": FORMAT,
        **first,
        "other_members": others,
        "metric": metric,
        "seed": members[0].seed,
        **{name: value for name, value in options.items() if value != usual[name]},
        **vector_files,
        "sweep": sweep_location,
        "validation_score": score,
        "decoder": asdict(manifest.decoder),
        "decoder_fitted_for": decoder_checksum([member.params for member in members], metric),
    }
    names = ", ".join(member.family for member in members)
    heading = f"# An ensemble of {names}: this member, and those under other_members.\n"
    return heading * bool(others) + yaml_text(_without_blanks(config))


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
