"""Families from other packages. `Classifier` is public, and the rest fits it to a `Learner`."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taxotune.classifiers.learner import Context, OneShotLearner
from taxotune.classifiers.texts import Texts
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.metrics.tree_scores import Scores, blend_down, safe_log
from taxotune.search_spaces.ranges import Params, given_range
from taxotune.search_spaces.space import Cost, Profile, Space, common_ranges
from taxotune.storage.files import Files

defined_classes: dict[str, Any] = {}
"""By family name, the subclasses of `Classifier` that this process has defined."""


class Classifier(ABC):
    """A family of your own. docs/own-family.md shows how to write and register one."""

    space: ClassVar[Mapping[str, Any]] = {}
    """For each parameter one value, a list of values, or `{"low":, "high":, "log":}`."""
    start: ClassVar[Mapping[str, Any]] = {}
    """The config to try first. It takes a range's first or lowest value where this is silent."""
    seconds_per_1000_texts: ClassVar[float] = 0.1
    """A rough cost of `fit`, which the sweep corrects by what it measures."""
    uses_gpu: ClassVar[bool] = False
    """Whether its trials get a card, where the sweep has any. Other trials see none."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        defined_classes[cls.__name__.casefold()] = cls

    def __init__(self, params: dict[str, Any], seed: int) -> None:
        self.params = params
        self.seed = seed

    @abstractmethod
    def fit(self, texts: list[str], labels: NDArray[np.bool_]) -> None:
        """`labels` is texts x labels. A column may be all false, or all true."""

    @abstractmethod
    def score(self, texts: list[str]) -> ArrayLike:
        """Texts x labels, each from 0 to 1."""

    @abstractmethod
    def save(self) -> dict[str, bytes]:
        """All that `score` needs, by file name."""

    @abstractmethod
    def restore(self, files: dict[str, bytes]) -> None:
        """Take what `save` gave, in place of `fit`."""


def checked(kind: Any) -> type[Classifier]:
    if not (inspect.isclass(kind) and issubclass(kind, Classifier)) or inspect.isabstract(kind):
        raise TypeError("it must be a taxotune.Classifier with fit, score, save and restore.")
    return kind


def space_of(kind: type[Classifier], profile: Profile) -> Space:
    ranges = {name: given_range(one, f"{kind.__name__}.{name}") for name, one in kind.space.items()}
    space = Space(ranges | {"decoding": common_ranges(profile)["decoding"]}, dict(kind.start))
    return space.starting_at(kind.start, f"{kind.__name__}.start")


def cost_of(kind: type[Classifier], _: Params, profile: Profile) -> Cost:
    a_text = kind.seconds_per_1000_texts / 1000
    return Cost(profile.rows * a_text, scoring=a_text / 2)


class Adapter(OneShotLearner):
    def __init__(self, kind: type[Classifier], params: Params, context: Context) -> None:
        super().__init__(params, context)
        self._classifier = kind({name: params[name] for name in kind.space}, context.seed)

    def fit(self, texts: Texts, targets: LabelMatrix) -> None:
        self._classifier.fit(texts.strings, targets)

    def score(self, texts: Texts) -> Scores:
        scores = np.asarray(self._classifier.score(texts.strings), dtype=np.float32)
        shape = (len(texts), len(self.task.tree))
        if scores.shape != shape or (scores < 0).any() or (scores > 1).any():
            raise ValueError(f"score must give {shape[0]} x {shape[1]} numbers from 0 to 1")
        return blend_down(safe_log(scores), self.task, 0)

    def save(self) -> Files:
        return self._classifier.save()

    def restore(self, files: Files) -> None:
        self._classifier.restore(files)
