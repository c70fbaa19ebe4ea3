"""The interface between a family and everything else."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from taxotune.classifiers.texts import Texts
from taxotune.datasets.rows import Row
from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import LabelMatrix, LabelPath
from taxotune.metrics.tree_scores import Scores
from taxotune.search_spaces.ranges import Params
from taxotune.storage.files import Files

if TYPE_CHECKING:
    from taxotune.classifiers.encoders.sentence_encoder import SentenceEncoder


@dataclass(frozen=True)
class Context:
    """What a learner is told beside its parameters."""

    task: Task
    seed: int = 0
    revisions: Mapping[str, str] = field(default_factory=dict)
    """The commit of each hub encoder, so that every trial and node loads the same weights."""
    word_vectors: str | None = None
    metadata_vectors: str | None = None
    """These two are the paths of files that the user gave."""
    descriptions: Mapping[LabelPath, str] = field(default_factory=dict)
    """By node of `task.tree`. Like `unlabelled`, it is there for training only."""
    unlabelled: Sequence[Row] = ()
    frozen_encoder: "SentenceEncoder | None" = None
    """One that is loaded already, for a learner that would load the same and leave it as it is."""
    deadline: float = math.inf
    """The `time.monotonic()` by which this run, and `later_runs` more like it, must end."""
    later_runs: int = 0
    after_update: Callable[[], None] = lambda: None
    """A learner that trains in steps calls this whenever `save_progress` would be safe."""


class Learner(ABC):
    """One model of one family. It knows nothing of Ray or of validation labels."""

    takes_sparse = False
    """Whether it takes a wide task's targets as they are. Other learners get them dense."""
    discloses = ""
    """For the model card: what its saved files hold of the training data."""
    keeps_rows = True
    """Whether they hold something of each text. That is assumed of one that does not say."""

    def __init__(self, params: Params, context: Context) -> None:
        self.params = params
        self.context = context
        self.task = context.task

    @abstractmethod
    def train(self, texts: Texts, targets: LabelMatrix, share: float = 1.0) -> None:
        """Train up to `share` of a full run. Later calls bring the same rows and a larger share."""

    @abstractmethod
    def score(self, texts: Texts) -> Scores:
        """Texts x columns of `task.tree`. Dense scores of a wide task are cut down afterwards."""

    @abstractmethod
    def save(self) -> Files:
        """All that `score` needs, in formats that run no code when read."""

    @abstractmethod
    def restore(self, files: Files) -> None: ...

    def characters_read(self, text: str) -> int:
        """How much of `text` affects its scores."""
        return len(text)

    def training_vectors(self) -> NDArray | None:
        """Its distinct labelled texts' vectors, if it keeps them. They tell foreign texts best."""
        return None

    def vectors(self, texts: Texts) -> NDArray:
        """Of unit length, like `training_vectors`, without which it is never called."""
        raise NotImplementedError

    def save_progress(self) -> Files:
        """All that `train` needs to go on in another process; nothing, if it starts afresh."""
        return {}

    def restore_progress(self, files: Files) -> None:  # noqa: B027
        """Take what `save_progress` gave, before the next call of `train`."""


class OneShotLearner(Learner):
    """A learner that cannot train further. Its share of a run is a nested share of the rows."""

    def train(self, texts: Texts, targets: LabelMatrix, share: float = 1.0) -> None:
        shuffled = np.random.default_rng(0).permutation(len(texts))
        rows = np.sort(shuffled[: math.ceil(share * len(texts))])
        self.fit(texts.take(rows), targets[rows])

    @abstractmethod
    def fit(self, texts: Texts, targets: LabelMatrix) -> None: ...
