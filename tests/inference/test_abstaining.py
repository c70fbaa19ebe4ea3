"""`--precision` and `--top-k`, on the models that `train` and a sweep make."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import toy
from typer.testing import CliRunner

import taxotune
from taxotune.cli.main import app
from taxotune.datasets.rows import Row
from taxotune.experiment.experiment import Experiment
from taxotune.experiment.shipping import ship_best
from taxotune.storage.model_card import UNDESCRIBED
from taxotune.storage.sweep_folder import SweepFolder

RELEASED = Path(__file__).parents[1] / "store/format-1"
FOREIGN = ["boil two eggs", "who won yesterday's match", "", "  "]


def hard_rows(count, seed, multi=False):
    """A third of the texts have lost their cues, so that no model can know their labels."""
    rows = toy.rows(count, seed=seed, multi=multi)
    for place in np.random.default_rng(seed).permutation(count)[: count // 3]:
        filler = [word for word in rows[place].text.split() if word in toy.FILLER]
        rows[place] = rows[place]._replace(text=" ".join(filler))
    return rows


def trained(folder, rows, config="family: ridge, params: {C: 1}"):
    (folder / "config.yaml").write_text(f"{{{config}, folds: 3, threads: 1}}")
    data = toy.write_csv(folder / "train.csv", rows)
    taxotune.train(folder / "config.yaml", folder / "model", data=data)
    return folder / "model"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("abstaining"), hard_rows(600, 0))


@pytest.mark.parametrize("multi", [False, True])
def test_accepted_rows_are_right_at_the_rate_asked_for(multi, tmp_path):
    model, fresh = trained(tmp_path, hard_rows(600, 0, multi)), hard_rows(900, 1, multi)
    file = toy.write_csv(tmp_path / "fresh.csv", fresh)
    found = taxotune.evaluate(model, file, precision=0.9)
    assert found["accuracy"] < 0.8
    assert found["accepted_accuracy"] > 0.88
    assert found["coverage"] > 0.6
    assert found["calibration_error"] < 0.15
    records = taxotune.predict(model, file, precision=0.9)
    assert [r["labels"] for r in records] == [r["labels"] for r in taxotune.predict(model, file)]
    kept, refused = (
        [r["confidence"] for r in records if r["accepted"] is b] for b in (True, False)
    )
    assert min(kept) > max(refused)
    assert len(kept) / len(fresh) == found["coverage"]


def test_foreign_and_empty_texts_are_refused_even_where_every_row_would_do(model):
    loaded = pickle.loads(pickle.dumps(taxotune.load(model)))
    *foreign, usual = loaded.predict([*FOREIGN, "my refund of the money"], precision=0.5)
    assert usual["accepted"]
    assert [(r["accepted"], r["sure_labels"]) for r in foreign] == [(False, [])] * len(FOREIGN)
    assert max(record["confidence"] for record in foreign) < 0.1
    even = loaded.predict_proba([""])[["billing", "tech", "billing > other", "tech > other"]]
    assert even.to_numpy()[0] == pytest.approx([1 / 3, 1 / 3, 1 / 6, 1 / 9], abs=0.01)


@pytest.mark.slow
def test_sentence_vectors_tell_foreign_texts_also_after_export_and_pickling(tmp_path, encoder):
    config = f"family: kernel, params: {{encoder: {encoder}, int8: false}}"
    original = trained(tmp_path, toy.rows(150), config)
    taxotune.export(original, tmp_path / "fast", float32=True)
    texts = [row.text for row in toy.rows(40, seed=1)] + FOREIGN
    expected = taxotune.predict(original, texts, precision=0.9)
    assert sum(record["accepted"] for record in expected[:40]) > 32
    assert not any(record["accepted"] for record in expected[40:])
    fast = pickle.loads(pickle.dumps(taxotune.load(tmp_path / "fast")))
    assert fast.predictor.neighbourhood is not None
    found = [record["confidence"] for record in fast.predict(texts, precision=0.9)]
    assert found == pytest.approx([record["confidence"] for record in expected], abs=0.01)
    assert UNDESCRIBED not in (tmp_path / "fast/README.md").read_text()


def test_the_deepest_sure_ancestor_is_given(tmp_path):
    rows = toy.rows(450) + [
        Row(f"payment {toy.FILLER[n % 17]} {toy.FILLER[n % 13]}", (("billing", leaf),))
        for n, leaf in enumerate(["refund", "other"] * 75)
    ]
    texts = ["payment today", "repay my money"]
    vague, clear = taxotune.predict(trained(tmp_path, rows), texts, precision=0.95)
    assert (vague["accepted"], vague["sure_labels"]) == (False, [["billing"]])
    assert clear["accepted"]
    assert clear["sure_labels"] == clear["labels"] == [["billing"], ["billing", "refund"]]


def test_every_output_format_has_what_was_asked_for(model, tmp_path):
    (tmp_path / "in.csv").write_text("isbn,text\n1,my refund of the money\n2,boil two eggs\n")
    for name in ("o.jsonl", "o.csv", "o.txt"):
        arguments = ["predict", model, tmp_path / "in.csv", "--out", tmp_path / name]
        done = CliRunner().invoke(app, [*map(str, arguments), "--top-k=2", "--precision=0.9"])
        assert "Accepted 1 of them" in done.output
    first = json.loads((tmp_path / "o.jsonl").read_text().splitlines()[0])
    assert first["top"][0] == {"label": ["billing", "refund"], "score": first["scores"][1]}
    second = first["top"][1]["label"]
    kept, refused = toy.read_csv(tmp_path / "o.csv")
    assert kept["top"] == f"billing > refund|{' > '.join(second)}"
    assert float(kept["confidence"]) == pytest.approx(first["confidence"], abs=1e-4)
    assert (kept["accepted"], refused["accepted"], refused["sure_labels"]) == ("true", "false", "")
    answers = [line.split("\t") for line in (tmp_path / "o.txt").read_text().splitlines()[-2:]]
    assert {*answers[0]} == {"1", "billing", "refund", *second}
    assert not any(answers[1][1:])
    assert len(taxotune.predict(model, ["a"], top_k=99)[0]["top"]) == len(toy.CUES)


def test_what_cannot_be_done_is_said(model):
    with pytest.warns(UserWarning, match="Too few rows to promise a precision of 0.999"):
        assert not taxotune.predict(model, ["my refund"], precision=0.999)[0]["accepted"]
    with pytest.raises(taxotune.InputError, match="older taxotune"):
        taxotune.predict(RELEASED / "sweep/model", ["a"], precision=0.9)
    for wrong in ({"precision": 95}, {"precision": float("nan")}, {"top_k": 0}):
        with pytest.raises(taxotune.InputError, match="but must be"):
            taxotune.predict(model, ["a"], **wrong)


def test_an_older_sweep_gives_models_that_abstain(tmp_path):
    sweep = shutil.copytree(RELEASED / "sweep", tmp_path / "sweep")
    again = taxotune.train(sweep / "best/ridge.yaml", tmp_path / "again")
    opened = SweepFolder.open(sweep)
    ship_best(opened, Experiment.open(opened))
    texts = [row.text for row in toy.rows(20, seed=3)]
    expected = taxotune.predict(sweep / "models/ridge", texts, precision=0.7)
    assert {record["accepted"] for record in expected} == {True, False}
    found = again.predict(texts, precision=0.7)
    assert [r["accepted"] for r in found] == [r["accepted"] for r in expected]


def test_every_model_of_a_sweep_abstains_and_has_a_whole_card(swept):
    for folder in [swept.folder / "model", *(swept.folder / "models").iterdir()]:
        card = (folder / "README.md").read_text()
        assert "| `--precision` |" in card
        assert UNDESCRIBED not in card
        assert '    "<b>billing > refund"' in card
    found = taxotune.evaluate(swept.folder / "model", swept.test, precision=0.8)
    assert found["accepted_accuracy"] > 0.8


def test_a_notebook_shows_results_and_models(tmp_path, model):
    result = taxotune.report(shutil.copytree(RELEASED / "sweep", tmp_path / "<b>"))
    assert all(part in result._repr_html_() for part in ("Winner: ridge", "<table", "&lt;b&gt;"))
    assert repr(result.model) == "<taxotune.Model: ridge, 7 labels>"
    assert "accepted accuracy" in taxotune.load(model)._repr_html_()
