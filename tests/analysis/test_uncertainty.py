from dataclasses import replace

import numpy as np
import pytest
import toy

from taxotune.analysis.search_review import edge_hints, importances
from taxotune.datasets.options import DataOptions
from taxotune.datasets.rows import Row
from taxotune.datasets.splits import Split
from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import Taxonomy
from taxotune.experiment.ensemble import Candidate, fit_ensemble
from taxotune.experiment.lightest import lightest_that_ties
from taxotune.metrics.bootstrap import estimate
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.scores import Metric
from taxotune.metrics.tree_scores import from_leaves
from taxotune.search_spaces.ranges import Interval, share
from taxotune.storage.model_folder import Member
from taxotune.storage.records import Dataset, Trial

LABELS = Taxonomy((name,) for name in "abcde")
MICRO = Metric("micro_f1")


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    monkeypatch.setattr("taxotune.metrics.bootstrap._RESAMPLES", 200)


def sample(random, rows, *error_rates):
    gold = random.random((rows, 5)) < [0.5, 0.4, 0.3, 0.2, 0.1]
    return gold, *(gold ^ (random.random(gold.shape) < rate) for rate in error_rates)


def with_duplicates(random, matrices, commonest):
    """Most texts occur once, and a few up to `commonest` times."""
    texts = len(matrices[0])
    groups = np.arange(texts).repeat(random.zipf(2, texts).clip(max=commonest))
    return *(matrix[groups] for matrix in matrices), groups


@pytest.mark.slow
@pytest.mark.parametrize("name", ["micro_f1", "macro_f1", "accuracy"])
@pytest.mark.parametrize(
    ("rows", "errors", "commonest"), [(200, 0.1, 1), (100, 0.03, 30), (20, 0.01, 1)]
)
def test_intervals_cover_the_truth_at_least_93_times_in_100(name, rows, errors, commonest):
    random, metric = np.random.default_rng(0), Metric(name)
    gold, predicted = sample(random, 100_000, errors)
    truth = metric.against(gold, LABELS)(predicted)
    covered = []
    for _ in range(300):
        gold, predicted, groups = with_duplicates(random, sample(random, rows, errors), commonest)
        low, high = estimate(gold, predicted, LABELS, metric, groups).interval
        covered.append(low <= truth <= high)
    # On enough rows an interval that always covers would be too wide.
    assert 0.93 <= np.mean(covered) <= (0.98 if rows == 200 else 1)


@pytest.mark.parametrize(("rows", "commonest"), [(100, 20), (20, 1)])
def test_intervals_of_a_difference_cover_it_too(rows, commonest):
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        gold, first, lost = sample(random, rows, 0.05, 0.01)
        second = np.where(lost == gold, first, ~gold)
        *matrices, groups = with_duplicates(random, (gold, first, second), commonest)
        a, b = (estimate(matrices[0], m, LABELS, Metric("accuracy"), groups) for m in matrices[1:])
        low, high = b.minus(a).interval
        covered.append(low <= 0.95**5 * (0.99**5 - 1) <= high)
    assert np.mean(covered) >= 0.93


@pytest.mark.parametrize("copies", [1, 5])
def test_twenty_right_of_twenty_has_the_exact_binomial_interval(copies):
    groups = np.arange(20).repeat(copies)
    gold = np.eye(5, dtype=bool)[groups % 5]
    bound = 0.025 ** (1 / 20)
    assert estimate(gold, gold, LABELS, MICRO, groups).interval == pytest.approx((bound, 1))
    assert estimate(gold, ~gold, LABELS, MICRO, groups).interval == pytest.approx((0, 1 - bound))


def test_equal_models_tie_and_unequal_ones_do_not():
    random, ties = np.random.default_rng(0), []
    for _ in range(200):
        gold, *models = sample(random, 200, 0.1, 0.1, 0.18)
        first, equal, worse = (estimate(gold, predicted, LABELS, MICRO) for predicted in models)
        ties.append((first.ties_with(equal), first.ties_with(worse), first.ties_with(first)))
    equal, worse, itself = np.mean(ties, axis=0)
    assert (0.91 <= equal <= 0.99, worse < 0.05, itself) == (True, True, 1)


def candidates_with(signals, seconds=(1, 1, 1)):
    random = np.random.default_rng(0)
    rows = [Row("", ((label,),)) for label in random.choice(list("abcd"), 900)]
    task = Task.of(rows)
    gold = task.targets(rows)
    member = Member(folder="", family="svm", params={"decoding": "level"}, seed=0, threads=1)
    scores = [
        from_leaves(s * gold + random.standard_normal(gold.shape), task.tree) for s in signals
    ]
    return (
        [
            Candidate(str(i), member, *pair)
            for i, pair in enumerate(zip(scores, seconds, strict=True))
        ],
        gold,
        task.held_out(gold, np.zeros(len(rows), np.intp), np.arange(len(rows))),
    )


def test_an_ensemble_takes_what_helps_and_leaves_noise_out():
    candidates, gold, task = candidates_with([1.5, 1.5, 0])
    ensemble = fit_ensemble(candidates, gold, task, MICRO, np.inf)
    alone = np.mean(candidates[0].scores.argmax(axis=1) == gold.argmax(axis=1))
    assert sorted(candidate.name for candidate in ensemble.candidates) == ["0", "1"]
    assert MICRO.against(gold, task.taxonomy)(ensemble.predictions.predicted) > alone + 0.08


def test_an_ensemble_keeps_to_the_time_limit():
    candidates, gold, task = candidates_with([1.5, 1.5, 1.5], seconds=(1, 5, 1))
    ensemble = fit_ensemble(candidates, gold, task, MICRO, 3)
    assert sorted(candidate.name for candidate in ensemble.candidates) == ["0", "2"]


def shipped_of(candidates, gold, task, **settings):
    """On so few rows, a gain of one point is within the noise, and one of nine is not."""
    candidates, gold = [replace(one, scores=one.scores[:200]) for one in candidates], gold[:200]
    rows = [Row(str(n), (task.tree.nodes[column],)) for n, column in enumerate(gold.argmax(axis=1))]
    split = Split(np.zeros(len(rows), np.intp))
    data = Dataset(rows=rows, task=Task.of(rows), split=split, options=DataOptions())

    def predictions_of(one):
        return Predictions.of(data.task, rows, one.scores == one.scores.max(axis=1, keepdims=True))

    experiment = toy.experiment(data, **settings)
    chosen, reasons = lightest_that_ties(candidates[0], candidates, predictions_of, experiment)
    return sorted(member.name for member in chosen.members), " ".join(reasons)


@pytest.mark.parametrize(("signal", "ships"), [(1.5, ["0"]), (2.0, ["0", "1"])])
def test_a_much_slower_member_must_win_beyond_noise(signal, ships):
    candidates, gold, task = candidates_with([2.0, signal], seconds=(1, 50))
    quick = [candidates[0], replace(candidates[1], cost=0.1)]
    assert shipped_of(quick, gold, task)[0] == ["0", "1"]
    names, reasons = shipped_of(candidates, gold, task)
    assert names == ships
    assert ("The ensemble of 0 + 1 scores +" in reasons) == (ships == ["0"])


def test_a_light_member_joins_where_a_heavy_one_does_not_pay():
    candidates, gold, task = candidates_with([2.0, 1.5, 1.5], seconds=(1, 50_000, 0.1))
    assert shipped_of(candidates, gold, task)[0] == ["0", "2"]


@pytest.mark.parametrize(("signal", "stays"), [(1.6, False), (2.0, True)])
def test_a_heavy_member_leaves_an_ensemble_that_ties_without_it(signal, stays):
    candidates, gold, task = candidates_with([1.8, 1.8, signal], seconds=(1, 1, 1))
    assert shipped_of(candidates, gold, task)[0] == ["0", "1", "2"]
    candidates[2] = replace(candidates[2], size=2_000_000_000)
    names, reasons = shipped_of(candidates, gold, task)
    assert names == ["0", "1"] + ["2"] * stays
    assert reasons.endswith("3,000 ms a text against 0 MB and 2,000 ms a text.") != stays


def test_of_two_that_tie_the_lighter_ships_and_the_gain_of_the_other_is_told():
    (heavy,), gold, task = candidates_with([2.0], seconds=(0.03,))
    scores = heavy.scores.copy()
    # On two texts it is a little closer.
    scores[:2] = 0.9 * scores[:2] + 0.1 * gold[:2]
    # One text that the heavy model has right goes narrowly wrong.
    margins = np.where(gold, scores, 0).max(axis=1) - np.where(gold, 0, scores).max(axis=1)
    row = np.where(margins[:200] > 0, margins[:200], 1).argmin()
    pair = scores[row].argsort()[-2:]
    scores[row, pair] = scores[row, pair[::-1]]
    light = replace(heavy, name="light", scores=scores, cost=0.005, size=90_000_000)
    heavy = replace(heavy, size=440_000_000)
    names, reasons = shipped_of([heavy, light], gold, task, ensemble=False)
    assert names == ["light"]
    assert reasons.startswith("0 scores +0.5 points (")
    assert reasons.endswith("440 MB and 30 ms a text against 90 MB and 5 ms a text.")
    # The same answers with blurred probabilities come from a worse model.
    blurred = replace(light, scores=0.1 + 0.6 * (scores == scores.max(axis=1, keepdims=True)))
    assert shipped_of([heavy, blurred], gold, task, ensemble=False)[0] == ["0"]
    slight = [replace(heavy, cost=4e-4, size=4_000_000), replace(light, cost=1e-4, size=1_000_000)]
    assert shipped_of(slight, gold, task, ensemble=False)[0] == ["0"]


def test_the_review_finds_the_parameter_that_matters_and_its_edge():
    draws = np.random.default_rng(0).random((80, 2)).tolist()
    trials = [
        Trial(trial=i, family="svm", params={"C": 1 + a, "idle": b}, status="complete", curve=[a])
        for i, (a, b) in enumerate(draws)
    ]
    found = importances(trials).set_index("parameter")["importance"]
    assert (found["C"] > 0.8, found["idle"] < 0.1) == (True, True)
    (hint,) = edge_hints(trials, {"svm": {"C": Interval(1, 2).described()}}, ["svm"])
    assert "high end" in hint
    cannot_widen = Interval(1, 2, limits=(1, 2)).described()
    assert (
        edge_hints(trials, {"svm": {"C": cannot_widen, "idle": share(0, 1).described()}}, ["svm"])
        == []
    )
