"""Giving a model the means to abstain, and deciding which of its answers to accept."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from taxotune.datasets.duplicates import duplicate_groups, first_of_each_group
from taxotune.errors import InputError
from taxotune.inference.predictor import Predictor, Scored
from taxotune.metrics import novelty
from taxotune.metrics.abstention import DIGITS, Abstention
from taxotune.metrics.confidence import confidence_by_level, right_levels
from taxotune.metrics.decoding import LabelCandidates
from taxotune.metrics.tree_scores import Scores
from taxotune.storage.model_folder import Manifest
from taxotune.storage.records import Dataset

# With these, a precision of .95 is known to a third of a point.
_MOST_ROWS = 5000


def with_abstention(manifest: Manifest, held_out_scores: Scores, data: Dataset) -> Manifest:
    """`held_out_scores` are what the decoder takes, for `data.split.validation_rows()`."""
    rows = [data.rows[row] for row in data.split.validation_rows()]
    # Near-duplicates are right or wrong together, so they are no further evidence.
    shuffled = np.random.default_rng(0).permutation(len(rows))
    kept = shuffled[first_of_each_group(duplicate_groups(rows)[shuffled])][:_MOST_ROWS]
    if not len(kept):
        return replace(manifest, abstention=None)
    task = data.validation_task.take(kept)
    probabilities = manifest.decoder.probabilities(held_out_scores[kept], task)
    chosen = LabelCandidates(probabilities, task).choose(manifest.decoder)
    gold = task.targets([rows[place] for place in kept])
    abstention = Abstention(
        sure=confidence_by_level(probabilities, chosen, task).T.round(DIGITS).tolist(),
        right_levels=right_levels(gold, chosen, task).tolist(),
        peak=novelty.RobustScale.peak(probabilities, task),
        vocabulary=novelty.Vocabulary.of(
            tuple(row.text for row in data.rows), normalise=manifest.members[0].normalises
        ),
    )
    return replace(manifest, abstention=abstention)


def abstention_of(predictor: Predictor) -> Abstention:
    if predictor.manifest.abstention is None:
        raise InputError(
            "--precision needs the held-out scores that a model keeps, and this one has none: it "
            "is from an older taxotune, or its sweep has not finished. Make it anew with "
            "`taxotune train DIR/best/FAMILY.yaml --out MODEL`, or run the sweep again."
        )
    return predictor.manifest.abstention


def skip_reason(predictor: Predictor, precision: float | None) -> str | None:
    return None if precision is None else abstention_of(predictor).skip_reason(precision)


class AcceptDecisions(NamedTuple):
    """With an entry for each text."""

    confidence: NDArray
    accepted: NDArray[np.bool_]
    levels: NDArray
    """How many levels from the top are sure enough."""


def accept_decisions(predictor: Predictor, scored: Scored, precision: float) -> AcceptDecisions:
    sure = confidence_by_level(scored.probabilities, scored.chosen, predictor.task)
    confidence = (sure * _familiarity(predictor, scored)[:, None]).round(DIGITS)
    passed = confidence >= abstention_of(predictor).thresholds(precision)
    levels = (passed * np.arange(1, passed.shape[1] + 1)).max(axis=1)
    return AcceptDecisions(confidence[:, -1], passed[:, -1], levels)


def _familiarity(predictor: Predictor, scored: Scored) -> NDArray:
    abstention = abstention_of(predictor)
    if predictor.neighbourhood:
        learner, neighbourhood = predictor.neighbourhood
        distance = neighbourhood.distance(learner.vectors(scored.texts))
    else:
        distance = abstention.vocabulary.distance(scored.texts.strings)
    doubt = abstention.peak.shortfall(novelty.peaks(scored.probabilities, predictor.task))
    return novelty.in_scope_factor(distance, doubt) * ~scored.blank
