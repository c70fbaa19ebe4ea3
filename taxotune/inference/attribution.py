"""The words behind a prediction, by each method."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from taxotune.classifiers.families import BUILT_IN, family_named
from taxotune.datasets.matrices import dense
from taxotune.datasets.normalising import Alignment
from taxotune.datasets.rows import Row, Span
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.errors import InputError, Note, unknown_name
from taxotune.inference.occlusion import occlusion_weights
from taxotune.inference.predictor import Predictor
from taxotune.inference.steps import Checkpoint, carry_on, in_steps
from taxotune.metrics import words
from taxotune.metrics.tree_scores import Scores
from taxotune.metrics.words import Marks
from taxotune.storage.model_folder import Member

METHODS = ("attention", "self-attention", "combined", "occlusion")
ATTENTION_IS_IDLE = (
    "This model's attention has learnt nothing: on held-out texts its words did no better than "
    "random ones. So the words are marked by occlusion."
)


@dataclass(frozen=True)
class Amount:
    """How much to mark. The defaults stand in for what a model does not state."""

    percentile: float = 20
    top_words: int = 3
    cut: float | None = None
    """If given, it takes the place of the percentile."""

    @classmethod
    def stated_by(cls, member: Member) -> "Amount":
        return cls(**{name: one for name, one in member.highlights.items() if name != "method"})

    def of(self, weights: NDArray) -> Marks:
        if self.cut is None:
            return words.within_percentile(weights, self.percentile)
        return words.above_cut(weights, self.cut)


@dataclass(frozen=True)
class Weighing:
    """One method's view of one text, with an entry for each word."""

    weights: NDArray
    read: Marks
    select: Callable[[Amount], Marks]


def methods_of(predictor: Predictor) -> Sequence[str]:
    """Those that the model supports, the default first."""
    members = predictor.manifest.members
    if len({member.family for member in members}) > 1 or members[0].exported:
        return ("occlusion",)
    measured = members[0].highlights.get("method")
    return sorted(family_named(members[0].family).explains_by, key=lambda one: one != measured)


def checked_method(predictor: Predictor, method: str | None) -> str:
    supported = methods_of(predictor)
    if method is not None and method not in METHODS:
        raise unknown_name("method", method, METHODS)
    if method is not None and method not in supported:
        if predictor.manifest.members[0].exported:
            raise InputError(
                f"--method {method} needs the original model: an exported one explains by "
                "occlusion alone."
            )
        needs = " or ".join(name for name, one in BUILT_IN.items() if method in one.explains_by)
        has = " + ".join(member.family for member in predictor.manifest.members)
        raise InputError(
            f"--method {method} needs a single {needs} model, and this one is {has}. "
            f"Use --method {supported[0]}, or that family's model in the sweep's models folder."
        )
    if method is None and supported[0] == "occlusion" and "attention" in supported:
        warnings.warn(ATTENTION_IS_IDLE, Note, stacklevel=3)
    return method or supported[0]


def explained_columns(probabilities: Scores, chosen: LabelMatrix, parents: NDArray) -> NDArray:
    """The ends of one text's predicted paths or, if it has none, its likeliest label."""
    columns = np.flatnonzero(chosen)
    if len(columns):
        return np.setdiff1d(columns, parents[columns])
    return probabilities.argmax(axis=0, keepdims=True)


class Attribution:
    """One text under one model. Each method is worked out when it is first asked for."""

    def __init__(self, predictor: Predictor, row: Row, checkpoint: Checkpoint = carry_on) -> None:
        checkpoint()
        self._checkpoint = checkpoint
        self._weighings: dict[str, Weighing] = {}
        self.predictor = predictor
        self.row = row
        self.words = words.find_words(row.text)
        (scored,) = predictor.scored([row])
        self.probabilities = dense(scored.probabilities)[0]
        self.chosen = dense(scored.chosen)[0]
        self.columns = explained_columns(
            self.probabilities, self.chosen, predictor.task.tree.parents
        )
        self.confidence = float(self.probabilities[self.columns].mean())
        members = predictor.manifest.members
        forms = [Alignment(row.text, normalise=member.normalises) for member in members]
        # Learners count in the text as they read it, and users in the text as they gave it.
        self._form = forms[0]
        pairs = zip(forms, predictor.learners, strict=True)
        spans_read = [form.to_given((0, one.characters_read(form.text))) for form, one in pairs]
        self.read = self._before(max(end for _, end in spans_read))

    def by(self, method: str) -> Weighing:
        # Before Python 3.12, a `cached_property` would make other texts' threads wait for this one.
        if method not in self._weighings:
            self._weighings[method] = getattr(self, "_" + method.replace("-", "_"))()
        return self._weighings[method]

    def confidence_with(self, kept: Sequence[Marks]) -> NDArray:
        """The predicted labels' probability for each choice of words.

        Unread words are always left out: a shorter text would bring them within reach.
        """
        texts = [words.keep_only(self.row.text, self.words, marks & self.read) for marks in kept]
        distinct = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        steps = in_steps([self.row._replace(text=text) for text in distinct], self._checkpoint)
        scores = [dense(self.predictor.probabilities(rows)[:, self.columns]) for rows in steps]
        own = np.vstack(scores).mean(axis=1, dtype=float)
        return own[[distinct[text] for text in texts]]

    def spans(self, marks: Marks) -> list[Span]:
        return [self.words[index] for index in np.flatnonzero(marks)]

    def attention_maps(self) -> Any:
        from taxotune.classifiers.bert.attention import self_attention

        found = self_attention(self._encoder, self._form.text)
        return replace(found, spans=list(map(self._form.to_given, found.spans)))

    @property
    def _encoder(self) -> Any:
        """In an ensemble of one family, the heaviest member speaks for all."""
        return self.predictor.learners[0]

    def _before(self, end: int) -> Marks:
        return np.array([start < end for start, _ in self.words], dtype=bool)

    def _by_word(
        self, token_spans: list[Span], token_weights: NDArray
    ) -> tuple[NDArray, csr_array]:
        """Eq. 4, and which tokens each word has. A token across two words is shared out."""
        pieces = words.pieces_of(self.words, token_spans)
        return pieces @ (token_weights / np.maximum(1, pieces.sum(axis=0))), pieces

    def _attention(self) -> Weighing:
        from taxotune.classifiers.bert.attention import pooler_weights

        spans, token_weights = pooler_weights(self._encoder, self._form.text)
        weights, pieces = self._by_word(list(map(self._form.to_given, spans)), token_weights)

        def select(amount: Amount) -> Marks:
            return pieces @ amount.of(token_weights) > 0

        return Weighing(weights, self.read, select)

    def _self_attention(self) -> Weighing:
        from taxotune.classifiers.bert.attention import attention_received

        spans, token_weights = attention_received(self._encoder, self._form.text)
        spans = list(map(self._form.to_given, spans))
        weights, _ = self._by_word(spans, token_weights)
        text = self.row.text
        read = self._before(max((end for _, end in spans), default=0))
        is_word = [not words.is_punctuation(text[start:end]) for start, end in self.words]
        ranked = read & np.array(is_word, dtype=bool)
        return Weighing(
            weights, read, lambda amount: words.heaviest(weights, amount.top_words, ranked)
        )

    def _combined(self) -> Weighing:
        both = (self.by("attention"), self.by("self-attention"))
        weights = np.mean([one.weights / (one.weights.sum() or 1) for one in both], axis=0)
        return Weighing(weights, self.read, lambda n: both[0].select(n) | both[1].select(n))

    def _occlusion(self) -> Weighing:
        read = self.read
        count = int(self.read.sum())
        families = [family_named(member.family) for member in self.predictor.manifest.members]
        slow = any(family.wants_gpu and family.pretrained == "encoder" for family in families)
        weights = occlusion_weights(self.confidence_with, read, slow=slow)

        def select(amount: Amount) -> Marks:
            marks = np.zeros(len(read), dtype=bool)
            marks[:count] = amount.of(weights[:count])
            return marks & (weights > 0)

        return Weighing(weights, read, select)
