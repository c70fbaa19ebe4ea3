"""A wide task, from the file to the figures."""

import time
import tracemalloc
from types import SimpleNamespace

import in_process
import numpy as np
import pandas as pd
import pytest
import toy
from fastapi.testclient import TestClient
from scipy.sparse import random_array

import taxotune
from taxotune.classifiers.deadline import OutOfTime
from taxotune.classifiers.extreme import products
from taxotune.classifiers.families import BUILT_IN, baseline_of
from taxotune.classifiers.learner import Context
from taxotune.errors import InputError
from taxotune.experiment.experiment import Experiment
from taxotune.experiment.problem import Problem
from taxotune.inference.serving.app import app_for
from taxotune.storage.folder import Folder
from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import SweepFolder

LABELS, UNSEEN = 2100, 50


def catalogue(labels, seed):
    """A text has a word of its label's name, or else a cue that only training can teach."""
    random = np.random.default_rng(seed)
    cues = [f"item{n}" if n >= LABELS or random.random() < 0.5 else f"cue{n}" for n in labels]
    texts = [
        f"{cue} cue{n} group{n % 30} {' '.join(random.choice(toy.FILLER, 4))}"
        for cue, n in zip(cues, labels, strict=True)
    ]
    return pd.DataFrame({"text": texts, "label": [f"item{n}" for n in labels]})


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    home = tmp_path_factory.mktemp("wide")
    (home / "tree.txt").write_text("".join(f"G{n % 30}\titem{n}\n" for n in range(LABELS + UNSEEN)))
    catalogue([*range(LABELS)] * 3, 0).to_csv(home / "train.csv", index=False)
    catalogue(range(0, LABELS, 3), 1).to_csv(home / "test.csv", index=False)
    space = {"shortlist": {"char_ngrams": 0, "rerank_rows": 1200, "candidates": 20}}
    settings = {"hierarchy": str(home / "tree.txt"), "space": space, "metric": "ndcg@5"}
    sweep = in_process.create(
        home / "train.csv", home / "run", home / "test.csv", trials=1, **settings
    )
    results, folder = in_process.run(sweep, report=True), home / "run/models/shortlist"
    model, test = taxotune.load(folder), home / "test.csv"
    return SimpleNamespace(home=home, results=results, model=model, folder=folder, test=test)


def test_the_report_agrees_with_evaluate_and_leaves_most_categories_to_the_csv(wide):
    ranking = wide.results.tables["ranking"].set_index(["model", "rows", "metric"])["score"]
    found, page = (
        taxotune.evaluate(wide.folder, wide.test),
        (wide.home / "run/report.html").read_text(),
    )
    assert ranking["shortlist", "test", "ndcg@5"] == pytest.approx(found["ndcg_at"]["5"])
    assert ranking["shortlist", "validation", "ndcg@5"] == wide.results.trials[1].score
    assert "These are the 200 with the most" in page and "The likeliest labels" in page
    assert len(toy.read_csv(wide.home / "run/tables/categories.csv")) == 30 + LABELS + UNSEEN


def test_it_ranks_and_evaluate_agrees_with_top_k(wide):
    found, gold = taxotune.evaluate(wide.folder, wide.test), pd.read_csv(wide.test)["label"]
    records = taxotune.predict(wide.folder, wide.test, top_k=5)
    tops = [[one["label"][-1] for one in record["top"]] for record in records]
    assert found["accuracy"] > 0.95
    assert {len(top) for top in tops} == {5}
    hits = [label in top for label, top in zip(gold, tops, strict=True)]
    assert found["recall_at"]["5"] == pytest.approx(np.mean(hits))
    assert records == wide.model.predict(wide.test, top_k=5)


def test_it_predicts_a_label_of_the_hierarchy_that_has_no_row(wide):
    unseen = catalogue(range(LABELS, LABELS + UNSEEN), 2)
    predicted = [record["labels"][-1][-1] for record in wide.model.predict(unseen)]
    assert np.mean(predicted == unseen["label"]) > 0.9


def test_odd_texts_get_a_path_and_no_confidence(wide):
    for texts in (["", "zzz"], ["zzz"]):
        for text, found in zip(
            texts, wide.model.predict(texts, top_k=2, precision=0.9), strict=True
        ):
            size = 2 if text else 0
            assert (len(found["labels"]), len(found["top"]), found["accepted"]) == (
                size,
                size,
                False,
            )
    assert wide.model.predict([]) == []


def test_the_other_commands_take_it(wide):
    assert set(wide.model.explain(["the item7 cue7 was"])[0]["terms"]) & {"item7", "cue7"}
    compared = taxotune.compare(wide.folder, wide.folder, wide.test, metric="ndcg@5")
    assert (compared["difference"], compared["a"] > 0.95) == (0, True)
    assert len(taxotune.suggest(wide.folder, ["cue1 a", "cue2 a", "a cue3", "item4"], count=3)) == 3
    taxotune.export(wide.folder, wide.home / "fast")
    assert taxotune.predict(wide.home / "fast", ["cue7"]) == wide.model.predict(["cue7"])
    with TestClient(app_for(wide.model.predictor)) as client:
        served = client.post("/predict", json={"texts": ["cue7"], "top_k": 3}).json()
    assert served["predictions"] == wide.model.predict(["cue7"], top_k=3)
    assert len(taxotune.audit(wide.home / "run", budget=0.01).suspects) == 3 * LABELS
    assert wide.model.predict_proba(["item7 cue7"]).iloc[0]["G7 > item7"] > 0.5


@pytest.mark.slow
def test_evaluating_never_holds_rows_times_labels(wide):
    rows = catalogue([*range(LABELS)] * 4, 3)
    tracemalloc.start()
    taxotune.evaluate(wide.folder, rows, precision=0.9)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(rows) * LABELS / 2


def test_other_families_are_skipped_and_run_if_named(tmp_path):
    source = catalogue([*range(LABELS)] * 2, 0)
    experiment, notes = Experiment.read(SweepSettings(), [source])
    data = experiment.data
    assert experiment.families == [baseline_of(data.task)[0]] == ["shortlist"]
    assert any("Skipped svm" in note and "2,100 labels" in note for note in notes)
    named = toy.experiment(data, families=("knn",), metric="ndcg@5")
    assert named.families == ["knn"]
    params = named.space("knn").starts[0] | {"char_weight": 0, "word_ngrams": 1}
    found = named.cross_validate("knn", params, data.split.first(1))
    assert found.score(named.problem.metric) > 0.9
    sweep = SweepFolder(Folder.at(tmp_path))
    sweep.put_validation(1, found.scores, found.predicted)
    scores, labels = sweep.validation(1)
    assert (scores != found.scores).nnz == (labels != found.predicted).nnz == 0


def test_a_named_family_is_refused_past_the_limit_of_rows_times_labels(monkeypatch):
    monkeypatch.setattr("taxotune.classifiers.families.MAX_DENSE_CELLS", 1000)
    with pytest.raises(
        InputError, match=r"Skipped svm: 160 rows times 100 labels .* limit of 1,000"
    ):
        Experiment.read(SweepSettings(families=("svm",)), [catalogue([*range(100)] * 2, 0)])


def test_it_gives_up_at_its_deadline():
    data, family = toy.dataset(toy.rows()), BUILT_IN["shortlist"]
    params = family.space(toy.experiment(data).profile).starts[0]
    learner = family.learner_class()(params, Context(data.task, deadline=time.monotonic()))
    with pytest.raises(OutOfTime):
        Problem.of(data, "accuracy").train(learner, None)


def test_the_best_products_are_the_same_without_the_library(monkeypatch):
    left = random_array((150, 40), density=0.2, format="csr", dtype=np.float32, rng=0)
    right = random_array((40, 30), density=0.3, format="csr", dtype=np.float32, rng=1)
    expected = products.best_products(left, right, 5).toarray()
    monkeypatch.setattr(products, "_HAS_LIBRARY", False)
    np.testing.assert_allclose(
        products.best_products(left, right, 5).toarray(), expected, rtol=1e-5
    )
    assert (expected > 0).sum(axis=1).max() == 5
