"""Fitting a decoder for a metric, and judging it on rows that it was not fitted on."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from taxotune.datasets.matrices import Matrix, dense, stack
from taxotune.datasets.task import HeldOutTask, Task
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.metrics.calibration import calibrate, fit_calibration
from taxotune.metrics.decoding import Decoder, LabelCandidates
from taxotune.metrics.ranking import Top, top_ends
from taxotune.metrics.scores import Metric, ratio
from taxotune.metrics.tree_scores import Scores

_THRESHOLDS = (0.03, 0.06, 0.1, 0.14, 0.18, 0.22, 0.26, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7)
_RARITIES = (0.1, 0.2, 0.35, 0.5, 0.75)
_FEWEST_EXAMPLES_FOR_OWN_THRESHOLD = 15
_CROSS_FIT_PARTS = 3
_WEIGHTS = (0.03, 0.1, 0.3, 3, 10, 30)
_MOST_WEIGHED_LABELS = 20


def cross_fit_parts(rows: int, task: Task) -> list[np.ndarray]:
    """Masks that deal the rows into a few parts, with near-duplicates in the same one."""
    groups = task.groups if isinstance(task, HeldOutTask) else np.arange(rows)
    parts = groups % _CROSS_FIT_PARTS
    return [parts == part for part in np.unique(parts)]


def by_parts(rows: int, task: Task, answer: Callable[[NDArray], Matrix]) -> Matrix:
    """The answers for each part's mask, put back in the order of the rows."""
    parts = cross_fit_parts(rows, task)
    order = np.argsort(np.concatenate([np.flatnonzero(part) for part in parts]))
    return stack([answer(part) for part in parts])[order]


def cross_fitted_labels(
    scores: Scores, gold: LabelMatrix, task: Task, metric: Metric, rule: str
) -> LabelMatrix:
    """Decode each row with a decoder fitted on other rows, so that fitting inflates no score."""

    def decode(part: NDArray) -> LabelMatrix:
        decoder = fit_decoder(scores[~part], gold[~part], task.take(~part), metric, rule)
        return decoder.decode(scores[part], task.take(part))

    return by_parts(gold.shape[0], task, decode)


def cross_fitted_top(scores: Scores, gold: LabelMatrix, task: Task, rule: str, k: int) -> Top:
    """Each row's `k` likeliest path ends, under a calibration fitted on other rows."""

    def rank(part: NDArray) -> Top:
        return top_ends(_calibrated_by_the_rest(part, scores, gold, task, rule), task, k)[0]

    return by_parts(gold.shape[0], task, rank)


def cross_fitted_probabilities(scores: Scores, gold: LabelMatrix, task: Task, rule: str) -> Scores:
    return by_parts(
        gold.shape[0], task, lambda part: _calibrated_by_the_rest(part, scores, gold, task, rule)
    )


def _calibrated_by_the_rest(
    part: NDArray, scores: Scores, gold: LabelMatrix, task: Task, rule: str
) -> Scores:
    others = scores[~part], gold[~part], task.take(~part)
    calibration = fit_calibration(*others) if rule != "fixed" and not part.all() else []
    return calibrate(scores[part], calibration, task.take(part))


def fit_decoder(
    scores: Scores, gold: LabelMatrix, task: Task, metric: Metric, rule: str
) -> Decoder:
    if rule == "fixed" or not gold.shape[0]:
        return Decoder()
    # No threshold changes a ranking, so they are set for the labels' sake.
    metric = Metric("micro_f1") if metric.ranks else metric
    calibration = fit_calibration(scores, gold, task)
    search = _Search(LabelCandidates(calibrate(scores, calibration, task), task), gold, metric)
    decoder = Decoder(calibration=calibration)
    return search.fit_path(decoder) if task.single_path else search.fit_sets(decoder, rule)


class _Search:
    def __init__(self, candidates: LabelCandidates, gold: LabelMatrix, metric: Metric) -> None:
        self.candidates = candidates
        self.gold = gold
        self.metric = metric
        self.levels = len(candidates.task.tree.levels)
        self.score = metric.against(gold, candidates.task.taxonomy, candidates.probabilities)
        # A change must gain about two labels' worth. Smaller gains are mostly fitted noise.
        self.least_gain = 1 / max(gold.sum(), 1)

    def improve(self, decoder: Decoder, changes: Iterable[dict]) -> Decoder:
        options = [decoder, *(replace(decoder, **change) for change in changes)]
        gains = np.array([self.score(self.candidates.choose(option)) for option in options])
        gains[0] += self.least_gain
        return options[gains.argmax()]

    def with_rarity(self, decoder: Decoder) -> Decoder:
        # Dividing by a label's whole frequency is what recall by class calls for.
        rarities = (*_RARITIES, 1.0) if self.metric.is_function else _RARITIES
        return self.improve(decoder, ({"rarity": rarity} for rarity in rarities))

    def fit_path(self, decoder: Decoder) -> Decoder:
        """On calibrated scores the best path follows from the metric, with nothing to search."""
        if self.metric.level is not None:
            weights = [float(level == self.metric.level - 1) for level in range(self.levels)]
        else:
            weights = (
                []
                if self.metric.name in ("accuracy", "balanced_accuracy", "mcc")
                else [1.0] * self.levels
            )
        decoder = replace(decoder, level_weights=weights)
        weighs_labels = self.metric.name == "macro_f1" or self.metric.is_function
        decoder = self.with_rarity(decoder) if weighs_labels else decoder
        return self.with_label_weights(decoder) if self.metric.is_users else decoder

    def with_label_weights(self, decoder: Decoder) -> Decoder:
        """A function may price errors in any way, so each common class is favoured or held back."""
        task = self.candidates.task
        counts = np.array(task.counts)[task.tree.leaves]
        common = task.tree.leaves[counts >= _FEWEST_EXAMPLES_FOR_OWN_THRESHOLD]
        for column in common[:_MOST_WEIGHED_LABELS].tolist():
            changes = [{"label_weights": decoder.label_weights | {column: w}} for w in _WEIGHTS]
            decoder = self.improve(decoder, changes)
        return decoder

    def fit_sets(self, decoder: Decoder, rule: str) -> Decoder:
        if rule == "cardinality":
            values = self.candidates.values
            threshold = np.quantile(values, max(0, 1 - self.gold.sum() / values.size))
            return self.with_descent(replace(decoder, thresholds=[float(threshold)]))
        if rule == "count":
            return self.with_descent(self.with_rarity(self.with_count_model(decoder)))
        anywhere = [{"thresholds": [threshold]} for threshold in _THRESHOLDS]
        decoder = self.with_descent(self.with_rarity(self.improve(decoder, anywhere)))
        if rule == "global":
            return self.improve(decoder, anywhere)
        for level in range(self.levels):
            now = np.resize(decoder.thresholds, self.levels).tolist()
            changes = ({"thresholds": [*now[:level], t, *now[level + 1 :]]} for t in _THRESHOLDS)
            decoder = self.improve(decoder, changes)
        return self.with_label_thresholds(decoder) if rule == "label" else decoder

    def with_descent(self, decoder: Decoder) -> Decoder:
        return self.improve(decoder, ({"descend": depth} for depth in range(2, self.levels + 1)))

    def with_count_model(self, decoder: Decoder) -> Decoder:
        expected = self.candidates.values.sum(axis=1)
        inputs = np.column_stack([expected, np.ones_like(expected)])
        slope, intercept = np.linalg.lstsq(inputs, self.gold.sum(axis=1))[0].tolist()
        shifted = ({"count_model": [slope, intercept + shift]} for shift in (-0.6, -0.3, 0.3, 0.6))
        return self.improve(replace(decoder, count_model=[slope, intercept]), shifted)

    def with_label_thresholds(self, decoder: Decoder) -> Decoder:
        """Give each common label the threshold that serves the metric best, the rest held still."""
        probabilities = self.candidates.probabilities
        gold = self.gold
        rarity = np.exp(decoder.rarity * self.candidates.task.log_frequency)
        shared = self.candidates.level_thresholds(decoder) * rarity
        support = gold.sum(axis=0)
        # A label adds to micro F1 when it is right at least half F1 of the time.
        price = self.score(self.candidates.choose(decoder)) / 2 if self.metric.is_a_share else 0.3
        own = {}
        for column in np.flatnonzero(support >= _FEWEST_EXAMPLES_FOR_OWN_THRESHOLD).tolist():
            thresholds = np.array([shared[column], *_THRESHOLDS])
            passed = dense(probabilities[:, [column]]) > thresholds
            hits = (passed & dense(gold[:, [column]])).sum(axis=0)
            predicted = passed.sum(axis=0)
            if self.metric.name in ("macro_f1", "weighted_f1"):
                gains = ratio(hits, predicted + support[column])
            else:
                gains = hits - predicted * (0.5 if self.metric.name == "accuracy" else price)
            if gains.argmax():
                own[column] = float(thresholds[gains.argmax()])
        return self.improve(decoder, [{"label_thresholds": own}])
