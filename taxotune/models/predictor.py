"""A trained model in memory: its members' learners under one decoder."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from taxotune.corpus.rows import Row
from taxotune.corpus.task import Task
from taxotune.corpus.taxonomy import LabelMatrix
from taxotune.scoring.calibration import calibrate
from taxotune.scoring.decoding import Candidates
from taxotune.scoring.tree_scores import Scores
from taxotune.store.files import checksum
from taxotune.store.folder import Folder
from taxotune.store.model_folder import Manifest, Member, read_manifest, read_member
from taxotune.trainables.families import family_named
from taxotune.trainables.learner import Context, Learner
from taxotune.trainables.texts import Texts

TEXTS_AT_ONCE = 2000
TEXTS_TIMED = 200


@dataclass(frozen=True)
class Predictor:
    manifest: Manifest
    learners: list[Learner]

    @classmethod
    def load(cls, folder: Folder) -> "Predictor":
        manifest, learners = read_manifest(folder), []
        for member in manifest.members:
            learner = family_named(member.family).learner_class()(
                member.params, Context(manifest.task)
            )
            learner.restore(read_member(folder, member))
            learners.append(learner)
        return cls(manifest, learners)

    @property
    def task(self) -> Task:
        return self.manifest.task

    def raw_scores(self, rows: Sequence[Row]) -> Scores:
        """What the decoder takes."""
        return np.vstack([np.empty((0, len(self.task.tree)), np.float32), *self._batches(rows)])

    def probabilities(self, rows: Sequence[Row]) -> Scores:
        return self.manifest.decoder.probabilities(self.raw_scores(rows), self.task)

    def batches_of_probabilities(self, rows: Sequence[Row]) -> Iterator[Scores]:
        return (self.manifest.decoder.probabilities(raw, self.task) for raw in self._batches(rows))

    def _batches(self, rows: Sequence[Row]) -> Iterator[Scores]:
        for start in range(0, len(rows), TEXTS_AT_ONCE):
            texts = Texts.of(rows[start : start + TEXTS_AT_ONCE])
            scores = [learner.score(texts) for learner in self.learners]
            yield combine(scores, self.manifest.members, self.task)

    def texts_per_second(self, rows: Sequence[Row]) -> float:
        # The first text pays for what a model prepares once.
        self.raw_scores(rows[:1])
        sample, started = rows[:: 1 + len(rows) // TEXTS_TIMED], time.perf_counter()
        self.raw_scores(sample)
        return len(sample) / (time.perf_counter() - started)

    def decode(self, probabilities: Scores) -> LabelMatrix:
        return Candidates(probabilities, self.task).choose(self.manifest.decoder)


def combine(scores: Sequence[Scores], members: Sequence[Member], task: Task) -> Scores:
    """One member's scores as they are, or an ensemble's weighted mean of calibrated ones."""
    if len(members) == 1:
        return scores[0]
    pairs = zip(scores, members, strict=True)
    return np.sum([m.weight * calibrate(own, m.calibration, task) for own, m in pairs], axis=0)


def save_member(learner: Learner, member: Member, model: Folder) -> Member:
    files = learner.save()
    (model / member.folder).write_all(files)
    return replace(member, checksums={name: checksum(content) for name, content in files.items()})
