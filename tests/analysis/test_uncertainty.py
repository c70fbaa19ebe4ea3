import numpy as np
import pytest

from taxotune.analysis.ensemble import Entrant, fit_ensemble
from taxotune.analysis.search_review import edge_hints, importances
from taxotune.analysis.uncertainty import estimate
from taxotune.corpus.rows import Row
from taxotune.corpus.task import Task
from taxotune.corpus.taxonomy import Taxonomy
from taxotune.scoring.metrics import Metric
from taxotune.scoring.tree_scores import from_leaves
from taxotune.search_spaces.ranges import Interval, share
from taxotune.store.model_folder import Member
from taxotune.store.records import Trial

LABELS = Taxonomy((name,) for name in "abcde")
MICRO = Metric("micro_f1")


def sample(random, rows, *error_rates):
    gold = random.random((rows, 5)) < [0.5, 0.4, 0.3, 0.2, 0.1]
    return gold, *(gold ^ (random.random(gold.shape) < rate) for rate in error_rates)


@pytest.mark.parametrize("name", ["micro_f1", "macro_f1", "accuracy"])
def test_intervals_cover_the_truth_about_95_times_in_100(name):
    random, metric = np.random.default_rng(0), Metric(name)
    gold, predicted = sample(random, 400_000, 0.1)
    truth = metric.against(gold, LABELS)(predicted)
    intervals = [estimate(*sample(random, 200, 0.1), LABELS, metric).interval for _ in range(400)]
    assert 0.92 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.98


def test_equal_models_tie_and_unequal_ones_do_not():
    random, ties = np.random.default_rng(0), []
    for _ in range(200):
        gold, *models = sample(random, 200, 0.1, 0.1, 0.18)
        first, equal, worse = (estimate(gold, predicted, LABELS, MICRO) for predicted in models)
        ties.append((first.ties_with(equal), first.ties_with(worse), first.ties_with(first)))
    equal, worse, itself = np.mean(ties, axis=0)
    assert (0.91 <= equal <= 0.99, worse < 0.05, itself) == (True, True, 1)


def entrants_with(signals, seconds=(1, 1, 1)):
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
            Entrant(str(i), member, *pair)
            for i, pair in enumerate(zip(scores, seconds, strict=True))
        ],
        gold,
        task,
    )


def test_an_ensemble_takes_what_helps_and_leaves_noise_out():
    entrants, gold, task = entrants_with([1.5, 1.5, 0])
    ensemble, labels = fit_ensemble(entrants, gold, task, MICRO, np.inf)
    alone = np.mean(entrants[0].scores.argmax(axis=1) == gold.argmax(axis=1))
    assert sorted(entrant.name for entrant in ensemble.entrants) == ["0", "1"]
    assert MICRO.against(gold, task.taxonomy)(labels) > alone + 0.08


def test_an_ensemble_keeps_to_the_time_limit():
    entrants, gold, task = entrants_with([1.5, 1.5, 1.5], seconds=(1, 5, 1))
    ensemble, _ = fit_ensemble(entrants, gold, task, MICRO, 3)
    assert sorted(entrant.name for entrant in ensemble.entrants) == ["0", "2"]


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
