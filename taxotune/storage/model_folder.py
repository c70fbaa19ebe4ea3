"""A model folder: `model.json`, a folder of weights for each member that it names, and a card.

`model.json` is a `Manifest` with the format version. Weights are JSON, safetensors or ONNX files.
Format 1 kept the reason for shipping a model in `shipped.json`.
"""

import os
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from taxotune.datasets.label_map import LabelMap
from taxotune.datasets.options import DataOptions
from taxotune.datasets.provenance import is_machine_made
from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import Taxonomy
from taxotune.errors import InputError
from taxotune.metrics.abstention import Abstention
from taxotune.metrics.calibration import Calibration
from taxotune.metrics.decoding import Decoder
from taxotune.storage import migrations
from taxotune.storage.files import Files, checksum
from taxotune.storage.folder import FORMAT, Folder, check_format
from taxotune.storage.model_card import CARD, card_text
from taxotune.storage.records import Dataset, Shipment

MANIFEST = "model.json"
UNMEASURED_HIGHLIGHTS: dict[str, Any] = {"cut": 0.5}
_ENCODER_WEIGHTS = ("encoder.safetensors", "encoder.onnx", "static.safetensors")


@dataclass(frozen=True, kw_only=True)
class Member:
    folder: str
    family: str
    params: dict[str, Any]
    seed: int
    threads: int
    """Sums over threads differ in their last digits, so an exact rerun needs the same number."""
    revision: str | None = None
    trial: int | None = None
    held_out_fold: int | None = None
    """The fold that it did not train on; `None` after a refit on all rows."""
    checksums: dict[str, int] = field(default_factory=dict)
    borrowed: list[str] = field(default_factory=list)
    """Those of its files that lie in the folder of the first member with the same checksum."""
    weight: float = 1.0
    calibration: Calibration = field(default_factory=list)
    """Puts an ensemble's members on one scale."""
    highlights: dict[str, Any] = field(default_factory=UNMEASURED_HIGHLIGHTS.copy)
    """The `cut` and, where they were measured, `percentile` n and `top_words` m.

    It has a `method` where the family's own first one was found to be of no use.
    """
    exported: Literal["int8", "float32"] | None = None
    """What it computes in, if it comes from `export`."""
    normalises: bool = True
    """Whether it reads texts in NFKC."""
    discloses: str = ""
    """What its learner says that its files hold of the training data."""
    keeps_rows: bool = True
    """Whether they hold something of each training text, as far as is known."""

    @property
    def source_trial(self) -> int:
        assert self.trial is not None, "only a sweep's models come from trials"
        return self.trial

    @property
    def is_refitted(self) -> bool:
        return self.held_out_fold is None

    @property
    def encoder(self) -> str | None:
        """A hub name, or the bare name of a local folder: a path tells of its machine and user."""
        name = self.params.get("encoder")
        return os.path.basename(name) if isinstance(name, str) and os.path.isabs(name) else name

    @property
    def stored(self) -> dict[str, int]:
        """The checksums of the files in its own folder."""
        return {name: one for name, one in self.checksums.items() if name not in self.borrowed}

    def shares_with(self, other: "Member") -> list[str]:
        """The file of its encoder's weights, if `other` has the same."""
        own = self.checksums
        return [n for n in _ENCODER_WEIGHTS if n in own and own[n] == other.checksums.get(n)]

    def to_json(self) -> dict[str, Any]:
        params = self.params | ({"encoder": self.encoder} if self.encoder else {})
        return asdict(self) | {"params": params}


@dataclass(frozen=True, kw_only=True)
class Manifest:
    task: Task
    options: DataOptions
    hierarchy: Taxonomy | None
    members: list[Member]
    decoder: Decoder
    abstention: Abstention | None = None
    shipment: Shipment | None = None
    """Only a sweep's `model/` has one. It is here so that one write changes both."""
    label_map: LabelMap = field(default_factory=LabelMap)
    held_out_by_machine: bool = False
    """Whether a model had labelled rows that this one was validated on."""

    @classmethod
    def of(cls, data: Dataset, member: Member, decoder: Decoder) -> "Manifest":
        return cls(
            task=data.task,
            options=data.options,
            hierarchy=data.hierarchy,
            members=[member],
            decoder=decoder,
            label_map=data.label_map,
            held_out_by_machine=any(map(is_machine_made, data.validation_rows)),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "task": self.task.to_json(),
            # These two are kept themselves: their files may be gone when the model is used.
            "options": asdict(self.options) | {"hierarchy": None, "label_map": None},
            "label_map": self.label_map.rules,
            "held_out_by_machine": self.held_out_by_machine,
            "hierarchy": self.hierarchy and self.hierarchy.nodes,
            "members": [member.to_json() for member in self.members],
            "decoder": asdict(self.decoder),
            "abstention": self.abstention and asdict(self.abstention),
            "shipment": self.shipment and asdict(self.shipment),
        }


def decoder_from_json(saved: dict[str, Any]) -> Decoder:
    by_column = {int(column): cut for column, cut in saved.get("label_thresholds", {}).items()}
    weights = {int(column): weight for column, weight in saved.get("label_weights", {}).items()}
    return replace(Decoder(**saved), label_thresholds=by_column, label_weights=weights)


def read_manifest(folder: Folder) -> Manifest:
    if not folder.has(MANIFEST):
        inner = f" If you meant this sweep's best model, give {folder / 'model'}."
        hint = inner if folder.has(f"model/{MANIFEST}") else ""
        raise InputError(f"{folder} is no model folder: it has no {MANIFEST}.{hint}")
    saved = folder.read_json(MANIFEST)
    with folder.reading(MANIFEST):
        check_format(saved["format"], f"The model {folder}")
        saved = migrations.migrated_manifest(saved)
        return Manifest(
            task=Task.from_json(saved["task"]),
            options=DataOptions.from_json(saved["options"]),
            hierarchy=saved["hierarchy"] and Taxonomy(saved["hierarchy"]),
            members=[Member(**member) for member in saved["members"]],
            decoder=decoder_from_json(saved["decoder"]),
            abstention=saved["abstention"] and Abstention.from_json(saved["abstention"]),
            shipment=saved["shipment"] and Shipment(**saved["shipment"]),
            label_map=LabelMap.from_json(saved["label_map"]),
            held_out_by_machine=saved["held_out_by_machine"],
        )


def stored_fingerprints(folder: Folder) -> tuple[set[int], set[int]]:
    return migrations.stored_fingerprints(folder.read_json(MANIFEST))


def manifest_in(folder: Folder) -> Manifest | None:
    """For a sweep's own folders, which it can fill again: an empty manifest counts as none."""
    is_there = folder.read_if_whole(MANIFEST, lambda content: content[0]) is not None
    return read_manifest(folder) if is_there else None


def write_manifest(folder: Folder, manifest: Manifest) -> None:
    """Write it after the members' files: this one write switches the folder to the new model."""
    folder.write_json(MANIFEST, manifest.to_json())
    is_only_proposed = folder.inner.endswith(f"/{manifest.members[0].folder}")
    if not is_only_proposed:
        folder.write(CARD, card_text(manifest).encode())


def sharing_encoders(manifest: Manifest) -> Manifest:
    """So that an encoder which several members have is stored once."""
    members: list[Member] = []
    for member in manifest.members:
        borrowed = {name for earlier in members for name in member.shares_with(earlier)}
        members.append(replace(member, borrowed=sorted(borrowed)))
    return replace(manifest, members=members)


def replace_model(folder: Folder, manifest: Manifest, sources: list[Folder]) -> None:
    """Copy each member from its source model. A kill leaves the old model or the new one."""
    present = {m.folder: m.stored for m in members_in(folder)}
    members = []
    for member, source in zip(sharing_encoders(manifest).members, sources, strict=True):
        name = member.folder
        while present.get(name, member.stored) != member.stored:
            # The old model needs those files until the manifest is written.
            name += "-again"
        if name not in present:
            (source / member.folder).copy_to(folder / name, member.stored)
        members.append(replace(member, folder=name))
    write_manifest(folder, replace(manifest, members=members))
    remove_unused_members(folder)


def members_in(folder: Folder) -> list[Member]:
    manifest = manifest_in(folder)
    return manifest.members if manifest else []


def read_member(folder: Folder, member: Member, members: list[Member]) -> Files:
    files = {}
    for name, expected in member.checksums.items():
        lenders = (one for one in members if one.stored.get(name) == expected)
        owner = next(lenders, member) if name in member.borrowed else member
        with folder.reading(f"{owner.folder}/{name}"):
            files[name] = (folder / owner.folder).read(name)
            if checksum(files[name]) != expected:
                raise ValueError("it has changed since it was written")
    return files


def remove_unused_members(folder: Folder, keep: frozenset[str] = frozenset()) -> None:
    used = {member.folder for member in members_in(folder)}
    for name in set(folder.names()) - {MANIFEST, CARD, *keep, *used}:
        folder.remove(name)
