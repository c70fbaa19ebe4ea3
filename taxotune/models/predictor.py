"""A trained model in memory: its members' learners under one decoder."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taxotune.corpus.matrices import scaled_rows, stack
from taxotune.corpus.rows import Row
from taxotune.corpus.task import Task
from taxotune.corpus.taxonomy import LabelMatrix
from taxotune.scoring.calibration import calibrate
from taxotune.scoring.decoding import Candidates
from taxotune.scoring.novelty import Neighbourhood
from taxotune.scoring.tree_scores import Scores, in_form_of
from taxotune.store.files import Files, checksum
from taxotune.store.folder import Folder
from taxotune.store.model_folder import Manifest, Member, read_manifest, read_member
from taxotune.trainables.families import family_named
from taxotune.trainables.learner import Context, Learner
from taxotune.trainables.texts import Cache, Texts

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
        return cls.restore(manifest, (read_member(folder, member) for member in manifest.members))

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
            if (vectors := learner.training_vectors()) is not None:
                return learner, Neighbourhood(vectors)
        return None

    def raw_scores(self, rows: Sequence[Row], cache: Cache | None = None) -> Scores:
        """What the decoder takes. Models that share a `cache` embed the same rows once."""
        return self._stacked(map(self._raw_scores, _batches(rows, cache)))

    def probabilities(self, rows: Sequence[Row]) -> Scores:
        return self._stacked(map(self._probabilities, _batches(rows)))

    def scored(self, rows: Sequence[Row]) -> Iterator[Scored]:
        for texts in _batches(rows):
            probabilities = self._probabilities(texts)
            yield Scored(texts, _blank(texts), probabilities, self.decode(probabilities))

    def _stacked(self, parts: Iterable[Scores]) -> Scores:
        return stack(
            [in_form_of(self.task, np.empty((0, len(self.task.tree)), np.float32)), *parts]
        )

    def _raw_scores(self, texts: Texts) -> Scores:
        scores = [in_form_of(self.task, learner.score(texts)) for learner in self.learners]
        return combine(scores, self.manifest.members, self.task)

    def _probabilities(self, texts: Texts) -> Scores:
        probabilities = self.manifest.decoder.probabilities(self._raw_scores(texts), self.task)
        blank = _blank(texts)
        return _doubted(probabilities, blank, self.task) if blank.any() else probabilities

    def decode(self, probabilities: Scores) -> LabelMatrix:
        return Candidates(probabilities, self.task).choose(self.manifest.decoder)


def _batches(rows: Sequence[Row], cache: Cache | None = None) -> Iterator[Texts]:
    return (
        Texts.of(rows[at : at + TEXTS_AT_ONCE], cache) for at in range(0, len(rows), TEXTS_AT_ONCE)
    )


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
    return replace(member, checksums={name: checksum(content) for name, content in files.items()})
