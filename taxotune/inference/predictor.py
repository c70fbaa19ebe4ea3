"""A trained model in memory: its members' learners under one decoder."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taxotune.classifiers.families import family_named
from taxotune.classifiers.learner import Context, Learner
from taxotune.classifiers.texts import Cache, Texts
from taxotune.datasets.matrices import cells, marked, scaled_rows, stack
from taxotune.datasets.rows import Row
from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.metrics.calibration import calibrate
from taxotune.metrics.decoding import LabelCandidates
from taxotune.metrics.novelty import Neighbourhood
from taxotune.metrics.tree_scores import Scores, in_form_of
from taxotune.storage.files import Files, checksum
from taxotune.storage.folder import Folder
from taxotune.storage.model_folder import Manifest, Member, read_manifest, read_member

TEXTS_AT_ONCE = 2000
"""A model that would take longer than that over so many texts is timed on the fewest."""
_TRUST_IN_A_BLANK = 0.01


class Scored(NamedTuple):
    """A batch of rows, and what a model makes of them."""

    texts: Texts
    blank: NDArray[np.bool_]
    probabilities: Scores
    chosen: LabelMatrix


@dataclass(frozen=True)
class Predictor:
    """Using it changes nothing in it, so threads can share one."""

    manifest: Manifest
    learners: list[Learner]

    @classmethod
    def load(cls, folder: Folder) -> "Predictor":
        manifest = read_manifest(folder)
        members = manifest.members
        return cls.restore(manifest, (read_member(folder, member, members) for member in members))

    @classmethod
    def restore(cls, manifest: Manifest, files: Iterable[Files]) -> "Predictor":
        learners = []
        for member, own in zip(manifest.members, files, strict=True):
            kind = family_named(member.family).learner_class(exported=bool(member.exported))
            learners.append(kind(member.params, Context(manifest.task)))
            learners[-1].restore(own)
        return cls(manifest, learners)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what a folder would, so it needs neither the folder nor the device."""
        return self.restore, (self.manifest, [learner.save() for learner in self.learners])

    @property
    def task(self) -> Task:
        return self.manifest.task

    @cached_property
    def neighbourhood(self) -> tuple[Learner, Neighbourhood] | None:
        """Of the first member that keeps the sentence vectors of its training texts."""
        for learner in self.learners:
            vectors = learner.training_vectors()
            if vectors is not None:
                return learner, Neighbourhood(vectors)
        return None

    def raw_scores(self, rows: Sequence[Row], cache: Cache | None = None) -> Scores:
        """What the decoder takes. Models that share a `cache` embed the same rows once."""
        return self._stacked(self._raw_scores(batch, cache)[0] for batch in _batches(rows))

    def probabilities(self, rows: Sequence[Row]) -> Scores:
        return self._stacked(self._probabilities(batch)[0] for batch in _batches(rows))

    def scored(self, rows: Sequence[Row]) -> Iterator[Scored]:
        for batch in _batches(rows):
            probabilities, texts = self._probabilities(batch)
            blank = _blank(texts)
            chosen = self.decode(probabilities)
            if blank.any():
                # No text, no label.
                places, columns = cells(chosen)
                kept = ~blank[places]
                chosen = marked(places[kept], columns[kept], chosen.shape, sparse=self.task.wide)
            yield Scored(texts, blank, probabilities, chosen)

    def _stacked(self, parts: Iterable[Scores]) -> Scores:
        return stack(
            [in_form_of(self.task, np.empty((0, len(self.task.tree)), np.float32)), *parts]
        )

    def _raw_scores(self, rows: Sequence[Row], cache: Cache | None = None) -> tuple[Scores, Texts]:
        """Also the texts as the first member read them."""
        members = self.manifest.members
        forms = {member.normalises for member in members}
        texts = {form: Texts.of(rows, cache, normalise=form) for form in forms}
        scores = [
            in_form_of(self.task, learner.score(texts[member.normalises]))
            for learner, member in zip(self.learners, members, strict=True)
        ]
        return combine(scores, members, self.task), texts[members[0].normalises]

    def _probabilities(self, rows: Sequence[Row]) -> tuple[Scores, Texts]:
        raw, texts = self._raw_scores(rows)
        probabilities = self.manifest.decoder.probabilities(raw, self.task)
        blank = _blank(texts)
        return _doubted(probabilities, blank, self.task) if blank.any() else probabilities, texts

    def decode(self, probabilities: Scores) -> LabelMatrix:
        return LabelCandidates(probabilities, self.task).choose(self.manifest.decoder)


def _batches(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    return (rows[at : at + TEXTS_AT_ONCE] for at in range(0, len(rows), TEXTS_AT_ONCE))


def _blank(texts: Texts) -> NDArray[np.bool_]:
    pairs = zip(texts.strings, texts.metadata, strict=True)
    return np.array([not (text.strip() or any(metadata)) for text, metadata in pairs])


def _doubted(probabilities: Scores, rows: NDArray[np.bool_], task: Task) -> Scores:
    """No model has trained on an empty text, so only the order of its scores is kept."""
    trust = np.where(rows, np.float32(_TRUST_IN_A_BLANK), np.float32(1))[:, None]
    if task.wide:
        return scaled_rows(probabilities, trust[:, 0])
    if not task.single_path:
        return probabilities * trust
    # Each node shares its probability evenly among its children, so that no branch is likely.
    parents = task.tree.parents
    even = (1 / np.bincount(parents + 1)[parents + 1]).astype(np.float32)
    for level in task.tree.levels[1:]:
        even[level] *= even[parents[level]]
    return trust * probabilities + (1 - trust) * even


def combine(scores: Sequence[Scores], members: Sequence[Member], task: Task) -> Scores:
    """One member's scores as they are, or an ensemble's weighted mean of calibrated ones."""
    if len(members) == 1:
        return scores[0]
    pairs = zip(scores, members, strict=True)
    return sum(m.weight * calibrate(own, m.calibration, task) for own, m in pairs)


def save_member(learner: Learner, member: Member, model: Folder) -> Member:
    files = learner.save()
    (model / member.folder).write_all(files)
    return described_by(learner, member, files)


def described_by(learner: Learner, member: Member, files: Files) -> Member:
    """`member` as the owner of `files`, which come from `learner`."""
    checksums = {name: checksum(content) for name, content in files.items()}
    return replace(
        member, checksums=checksums, discloses=learner.discloses, keeps_rows=learner.keeps_rows
    )


def saved(predictor: Predictor) -> tuple[Manifest, list[Files]]:
    """For a model folder of its own: the manifest, and each member's files."""
    files = [learner.save() for learner in predictor.learners]
    members = list(map(described_by, predictor.learners, predictor.manifest.members, files))
    return replace(predictor.manifest, members=members, shipment=None), files
