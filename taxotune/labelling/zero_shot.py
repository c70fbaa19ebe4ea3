"""Labelling texts from names, descriptions, people's rows and a teacher's answers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from taxotune.classifiers.label_texts import label_rows
from taxotune.classifiers.learner import Context
from taxotune.datasets import provenance
from taxotune.datasets.extras import Descriptions
from taxotune.datasets.fingerprints import fingerprint
from taxotune.datasets.rows import Row
from taxotune.datasets.spelling import match_key
from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import LabelPath
from taxotune.errors import InputError
from taxotune.labelling.self_training import SelfTraining
from taxotune.labelling.similarity import embedded, likeness

Labels = tuple[LabelPath, ...]
"""Empty for "none of these"."""

MOST_LABELS = 5000
_MOST_SCORES = 100_000_000
# The likeness of so many takes 144 MB.
_MOST_IN_THE_CORE = 6000
_SHORTLIST = 100
_EXAMPLES = 8
_SEVERAL_ABOVE = 0.1
"""Where this share of the answers has several labels, any text may."""
_SHARE_OF_THE_BEST = 0.6
"""What a further label must score, until enough answers show how many labels a text has."""
_FEWEST_TO_COUNT = 20


class Labelled(NamedTuple):
    labels: Labels
    confidence: float
    by: str


class Question(NamedTuple):
    text: str
    shortlist: list[LabelPath]
    examples: list[Row]
    """The most similar of people's rows."""


class Labeller:
    """Texts go by their `match_key`, so that copies get one label and cost one request."""

    def __init__(
        self,
        rows: Sequence[Row],
        people: Sequence[Row],
        descriptions: Descriptions,
        encoders: Sequence[str],
        *,
        several: bool,
    ) -> None:
        task = Task.of(
            [row._replace(labels=(p,)) for row in people for p in row.labels], descriptions
        )
        self.labels = [tuple(filter(None, task.tree.nodes[leaf])) for leaf in task.tree.leaves]
        if not 1 < len(self.labels) <= MOST_LABELS:
            raise InputError(
                f"--descriptions must give from 2 to {MOST_LABELS:,} labels, and gives "
                f"{len(self.labels):,}."
            )
        self.descriptions = descriptions
        self._columns = {path: column for column, path in enumerate(self.labels)}
        self._people = {match_key(row.text): row for row in people}
        self.several = several or _have_several([row.labels for row in people])
        others = {match_key(row.text): row for row in reversed(rows) if row.text.strip()}
        keys = _in_the_order_of_the_core(
            list(self._people), [k for k in others if k not in self._people]
        )
        if len(keys) * len(self.labels) > _MOST_SCORES:
            raise InputError(
                f"With {len(self.labels):,} labels, `label` takes up to "
                f"{_MOST_SCORES // len(self.labels):,} texts. Give it a sample, sweep on the "
                "result, and let `predict` label the rest."
            )
        self._rows = {key: self._people.get(key) or others[key] for key in keys}
        # A label that is only listed has its name for a description.
        written = {path: text for path, text in descriptions.items() if text != path[-1]}
        named, _ = label_rows(Context(task, descriptions=written), names=True)
        named = [row for row in named if row.labels[0] in self._columns]
        if not (named or people):
            raise InputError("The labels' names hold no words. Add a description of each.")
        inputs = embedded([*self._rows.values(), *named], encoders)
        self._texts = inputs.take(np.arange(len(keys)))
        names = inputs.take(np.arange(len(keys), len(inputs)))
        owners = self._matrix([row.labels for row in named])
        self._model = SelfTraining(self._texts, min(len(keys), _MOST_IN_THE_CORE), names, owners)

    def questions(self, count: int) -> Iterator[Question]:
        """Those that teach most come first. `count` does not change their order."""
        rows = list(self._rows.values())
        answers = self._answers({})
        people = np.flatnonzero(answers.any(axis=1))
        examples = self._texts.take(people)
        scores = self._model.scores(answers, several=False)[:, :-1]
        first = self._model.most_instructive(answers, count + len(people))
        for place in dict.fromkeys([*first, *range(len(rows))]):
            if answers[place].any():
                continue
            likeliest = np.sort(np.argsort(-scores[place])[:_SHORTLIST])
            alike = (
                likeness(self._texts.take(np.array([place])), examples)[0]
                if len(people)
                else people
            )
            similar = [rows[row] for row in people[np.argsort(alike)[-_EXAMPLES:]]]
            yield Question(rows[place].text, [self.labels[one] for one in likeliest], similar)

    def labelled(self, taught: Mapping[str, Labels]) -> dict[str, Labelled]:
        """`taught` has a teacher's answers."""
        several = self.several or _have_several(list(taught.values()))
        answers = self._answers(taught)
        scores = self._model.scores(answers, several=several).clip(min=0)
        chosen = scores == scores.max(axis=1, keepdims=True)
        if several:
            chosen = _with_further_labels(scores, answers)
        confidence = (scores * chosen).sum(axis=1) / scores.sum(axis=1).clip(min=1e-9)
        is_none = chosen[:, -1]
        # A teacher says so itself.
        if not taught:
            is_far = self._model.is_far(answers)
            is_none, confidence = is_none | is_far, confidence * ~is_far
        found = {}
        for place, key in enumerate(self._rows):
            columns = np.flatnonzero(chosen[place, :-1])[: None if several else 1]
            labels = () if is_none[place] else tuple(sorted(self.labels[one] for one in columns))
            by = provenance.TEACHER if taught.get(key) == labels else provenance.MODEL
            found[key] = Labelled(labels, float(confidence[place]), by)
        return found | {
            k: Labelled(r.labels, 1.0, provenance.PERSON) for k, r in self._people.items()
        }

    def _answers(self, taught: Mapping[str, Labels]) -> np.ndarray:
        known = {**taught, **{key: row.labels for key, row in self._people.items()}}
        return self._matrix([known.get(key) for key in self._rows])

    def _matrix(self, label_sets: Sequence[Labels | None]) -> np.ndarray:
        matrix = np.zeros((len(label_sets), len(self.labels) + 1), np.float32)
        for row, labels in zip(matrix, label_sets, strict=True):
            if labels is not None:
                row[[self._columns[path] for path in labels] or -1] = 1
        return matrix


def _with_further_labels(scores: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Texts get as many labels on average as the answers have."""
    shares = scores / scores.max(axis=1, keepdims=True).clip(min=1e-9)
    answered = answers.any(axis=1)
    least = _SHARE_OF_THE_BEST
    if answered.sum() >= _FEWEST_TO_COUNT and not answered.all():
        least = np.quantile(shares[~answered], 1 - answers[answered].mean())
    chosen = (shares >= least) & (shares > 0)
    chosen[:, -1] = shares[:, -1] == 1
    # Similar texts say too little about a second label to overrule an answer.
    chosen[answered] = answers[answered]
    return chosen


def _have_several(label_sets: list[Labels]) -> bool:
    return sum(len(labels) > 1 for labels in label_sets) > _SEVERAL_ABOVE * len(label_sets)


def _in_the_order_of_the_core(people: list[str], others: list[str]) -> list[str]:
    """People's rows take up to half of it. The order follows from the texts, not from the file."""
    people, others = (sorted(keys, key=fingerprint) for keys in (people, others))
    half = _MOST_IN_THE_CORE // 2
    return [*people[:half], *others, *people[half:]]
