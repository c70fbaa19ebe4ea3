import joblib
import numpy as np
import pandas as pd
import pytest
import toy
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import taxotune
from taxotune import InputError, TaxotuneClassifier
from taxotune.api.class_labels import ClassLabels
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus
from taxotune.datasets.taxonomy import Taxonomy

ROWS = toy.rows(90)
TEXTS, NAMES = [row.text for row in ROWS], [" > ".join(row.labels[0]) for row in ROWS]
REFUND, CRASH = (np.array([cue in text for text in TEXTS]) for cue in ("refund", "crash"))


@pytest.fixture
def without_search(monkeypatch, tmp_path):
    """One config trained in process stands in for the sweep: these tests are about `X` and `y`."""

    def sweep(data, out, *, label, text, keep_empty_lists, repeated_texts, **others):
        config = {"family": "ridge", "folds": 2, "label": label, "text": text or "text"}
        config |= {"keep_empty_lists": keep_empty_lists, "repeated_texts": repeated_texts}
        if descriptions := others["descriptions"]:
            config |= {"family": "kernel", "params": {"encoder": others["encoder"]}}
            config |= {"descriptions": str(descriptions)}
        found = {"model": taxotune.train(config, out, data=data), "leaderboard": None}
        return type("Result", (), found | {"folder": out})

    monkeypatch.setattr("taxotune.api.searching.sweep", sweep)


@pytest.mark.slow
def test_a_real_sweep_in_a_pipeline_survives_clone_and_joblib(shared_ray, tmp_path):
    search = TaxotuneClassifier(families=["ridge"], trials=1, folds=2, cpus=1)
    pipeline = clone(make_pipeline(FunctionTransformer(np.char.lower), search))
    pipeline.fit([text.upper() for text in TEXTS], NAMES)
    joblib.dump(pipeline, tmp_path / "pipeline")
    again, asked = joblib.load(tmp_path / "pipeline"), ["REFUND MY MONEY", "GADGET DEVICE"]
    assert again.predict(asked).tolist() == ["billing > refund", "tech"]
    probabilities = again.predict_proba(asked)
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert again.classes_[probabilities.argmax(axis=1)].tolist() == ["billing > refund", "tech"]
    assert set(again[-1].leaderboard_.model) >= {"ridge", "baseline"}
    assert repr(search) == "TaxotuneClassifier(cpus=1, families=['ridge'], folds=2, trials=1)"


def test_cross_validation_keeps_a_folder_for_each_fit(without_search, tmp_path):
    search = TaxotuneClassifier(text="body", out=tmp_path / "run")
    frame = pd.DataFrame({"body": TEXTS, "label": "not y"}, index=range(90, 0, -1))
    assert cross_val_score(search, frame, REFUND, cv=2, scoring="roc_auc").min() > 0.9
    assert sorted(path.name for path in tmp_path.glob("run*")) == ["run", "run-2"]


@pytest.mark.parametrize(
    "y",
    [
        np.where(REFUND, 10, 2).astype(np.int16),
        np.column_stack([REFUND, CRASH, REFUND | CRASH, np.zeros(90)]).astype(np.uint8),
        [{7, 3} if refund else {3} if crash else set() for refund, crash in np.c_[REFUND, CRASH]],
    ],
    ids=["numbers", "matrix", "sets"],
)
def test_labels_come_back_as_they_were_given(without_search, y):
    fitted = TaxotuneClassifier().fit(pd.Series(TEXTS), y)
    predicted = fitted.predict(np.array(TEXTS)[:, None])
    assert type(predicted) is type(y)
    assert getattr(predicted, "dtype", None) == getattr(y, "dtype", None)
    assert fitted.score(TEXTS, y) > 0.9


@pytest.mark.parametrize("form", [str, lambda name: [name]], ids=["one", "lists"])
def test_a_label_that_is_only_described_is_a_class(without_search, encoder, tmp_path, form):
    file = tmp_path / "labels.csv"
    file.write_text("label,description\ntech > crash,a crash or a freeze or a bug\n")
    kept = [row for row, name in enumerate(NAMES) if name != "tech > crash"]
    search = TaxotuneClassifier(descriptions=file, encoder=encoder)
    search.fit([TEXTS[row] for row in kept], [form(NAMES[row]) for row in kept])
    assert search.classes_.tolist() == sorted(set(NAMES))
    asked = ["a crash or a freeze or a bug"]
    assert list(search.predict(asked)) == [form("tech > crash")]
    assert search.classes_[search.predict_proba(asked).argmax()] == "tech > crash"


def test_numbers_gain_only_the_described_labels_that_are_numbers():
    labels, _ = ClassLabels.read(np.array([10, 2], dtype=np.int16), DataOptions())
    labels = labels.with_labels_of(Taxonomy.from_paths([("10",), ("2",), ("7",), ("x",)]), ">")
    assert (labels.classes.tolist(), labels.classes.dtype) == ([2, 7, 10], np.int16)
    assert labels.paths == [("2",), ("7",), ("10",)]


def test_an_empty_text_gets_no_label_where_a_row_may_have_none(without_search):
    fitted = TaxotuneClassifier().fit(TEXTS, [{"any", name} for name in NAMES])
    assert fitted.predict([" ", TEXTS[0]]) == [set(), {"any", NAMES[0]}]


@pytest.mark.parametrize(
    "y",
    [
        np.array(["NA", "007", "7", "a|b", "[x", ">50K"]),
        np.array(["spam", "Spam", " spam", ""]),
        np.array([True, False]),
        np.array([1.5, 1.0]),
        [("a", "b"), ("b",), ()],
        pd.DataFrame({"urgent": [True, False], "spam": [True, True]}),
        csr_array([[0, 1], [1, 1]]),
    ],
    ids=lambda y: type(y).__name__,
)
def test_no_two_classes_become_one_label(y):
    labels, cells = ClassLabels.read(y, DataOptions())
    frame = pd.DataFrame({"text": "a", "label": cells})
    rows = read_corpus(frame, DataOptions()).rows
    back = labels.like_given(np.array([[p in row.labels for p in labels.paths] for row in rows]))
    assert repr(back) == repr(y)
    assert not isinstance(y, csr_array) or (back != y).nnz == 0


def test_misuse_is_named():
    with pytest.raises(InputError, match="Did you mean 'budget'"):
        TaxotuneClassifier(budjet="1m")
    with pytest.raises(NotFittedError):
        TaxotuneClassifier().predict(["a"])
    with pytest.raises(InputError, match="no vectorizer"):
        TaxotuneClassifier().fit(csr_array(np.eye(2)), [0, 1])
    with pytest.raises(InputError, match="2 texts, and y has labels for 3"):
        TaxotuneClassifier().fit(["a", "b"], [0, 1, 1])
    with pytest.raises(InputError, match="missing labels"):
        TaxotuneClassifier().fit(["a", "b"], ["x", None])
    with pytest.raises(InputError, match=r"missing labels, first in row 2"):
        TaxotuneClassifier().fit(["a", "b"], ["x", float("nan")])
    with pytest.raises(InputError, match=r"missing labels, first in row 1"):
        TaxotuneClassifier().fit(["a", "b"], [["x", np.nan], ["y"]])
    for mixed in ([["a"], "bc"], ["bc", ["a"]]):
        with pytest.raises(
            InputError, match="mixes single labels and lists of them, first in row 2"
        ):
            TaxotuneClassifier().fit(["a", "b"], mixed)
