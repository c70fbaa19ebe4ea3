"""Figures are on rows that the model has not seen, and the rest are counted."""

import shutil
from pathlib import Path

import in_process
import pytest
import toy

import taxotune
from taxotune.datasets.rows import Row

FORMAT_2 = Path(__file__).parents[1] / "store/format-2"
TRAINING, FRESH = toy.rows(90, noise=0.3, length=8), toy.rows(40, noise=0.3, seed=1, length=8)
SEEN = TRAINING[:20] + [row._replace(text=f"Re: {row.text} #4821") for row in TRAINING[20:40]]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("unseen")
    for name, rows in {"train": TRAINING, "fresh": FRESH, "mixed": SEEN + FRESH}.items():
        toy.write_csv(home / f"{name}.csv", rows)
    files = home / "train.csv", home / "run", home / "mixed.csv"
    in_process.run(in_process.create(*files, families="ridge", trials=1, folds=2))
    return home


def test_a_sweep_and_evaluate_score_the_fresh_half_alone(home):
    fresh = taxotune.evaluate(home / "run/model", home / "fresh.csv")
    mixed = taxotune.evaluate(home / "run/model", home / "mixed.csv")
    assert (fresh["seen_in_training"], mixed["seen_in_training"], mixed["rows"]) == (0, 40, 40)
    assert mixed["micro_f1"] == fresh["micro_f1"]
    assert (
        "trained on 40 of these texts"
        in toy.call("evaluate", home / "run/model", home / "mixed.csv").stdout
    )
    verdict = repr(taxotune.report(home / "run"))
    assert f"Test micro_f1: {fresh['micro_f1']:.3f}" in verdict
    assert "40 rows)" in verdict and "not scored: 40." in verdict


def test_the_training_file_itself_is_refused_unless_it_is_asked_for(home, tmp_path):
    model, training = home / "run/model", home / "train.csv"
    assert "--include-seen" in toy.call("evaluate", model, training, expect=2).stderr
    assert taxotune.evaluate(model, training, include_seen=True)["rows"] == 90
    with pytest.raises(taxotune.InputError, match="Every test row repeats"):
        taxotune.sweep(training, tmp_path / "run", test=training)


def test_away_from_its_sweep_a_model_is_told_its_training_texts(home, tmp_path):
    moved, mixed = shutil.copytree(home / "run/model", tmp_path / "moved"), home / "mixed.csv"
    unknown = taxotune.evaluate(moved, mixed)
    assert unknown["seen_in_training"] is None and "--trained-on" in unknown["notes"][-1]
    for given in (home / "run", home / "train.csv"):
        assert taxotune.evaluate(moved, mixed, trained_on=given)["seen_in_training"] == 40
    (tmp_path / "current").symlink_to(home / "run/model")
    assert taxotune.evaluate(tmp_path / "current", mixed)["seen_in_training"] == 40


def test_a_released_sweep_and_model_leave_them_out_too(tmp_path):
    sweep = shutil.copytree(FORMAT_2 / "sweeps/audited", tmp_path / "run")
    assert "are not scored: 5." in repr(taxotune.report(sweep))
    rows = toy.rows(48, multi=True, length=3)[:7] + FRESH
    found = taxotune.evaluate(FORMAT_2 / "families/svm", toy.write_csv(tmp_path / "t.csv", rows))
    assert found["seen_in_training"] == 7


def test_a_bad_label_cell_is_named_wherever_labels_are_optional(home, tmp_path):
    model = home / "run/model"
    (bad := tmp_path / "t.csv").write_text("text,label\nmy refund,tech\na bug,\"['tech', \"\n")
    with pytest.raises(taxotune.InputError, match=r"line 3: .* not a valid list"):
        taxotune.explain(model, bad, tmp_path / "page.html")
    with pytest.raises(taxotune.InputError, match=r"line 3: .* not a valid list"):
        taxotune.export(model, tmp_path / "fast", check=bad)


def test_highlights_take_each_rows_own_label(home, tmp_path):
    rows = [Row("hello thanks", (("tech",),)), Row("hello thanks", (("greeting",),)), Row("bug")]
    file = toy.write_csv(tmp_path / "t.csv", rows)
    taxotune.explain(home / "run/model", file, tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text().count("✗ Predicted") == 1


def test_no_text_gets_no_label(home, tmp_path):
    (tmp_path / "a.txt").write_text("refund my money")
    (tmp_path / "b.txt").write_text(" \n")
    (tmp_path / "c.pdf").write_bytes(b"%PDF-1.4\n1 0 obj\n")
    with pytest.warns(match="a file that is not text in 1 row, first in c.pdf"):
        text, *others = taxotune.predict(home / "run/model", tmp_path, top_k=1)
    assert text["labels"] and others == [{"labels": [], "scores": [], "top": []}] * 2
    assert taxotune.explain(home / "run/model", [""])[0]["labels"] == []


@pytest.mark.filterwarnings("ignore:Put an apostrophe")
def test_predictions_read_back_as_the_users_own_cells(home, tmp_path):
    texts = ["+49 170 refund", "@bob hello", "=1+1", "'=quoted", "'plain", "-2"]
    file = toy.write_csv(tmp_path / "in.csv", [Row(text, (("tech",),)) for text in texts])
    taxotune.predict(home / "run/model", file, out := tmp_path / "out.csv")
    assert not any(row["text"].startswith(("+", "@", "=")) for row in toy.read_csv(out))
    assert [record["text"] for record in taxotune.explain(home / "run/model", out)] == texts
    assert [row["text"] for row in taxotune.inspect(out, label="predicted")["sample"]] == texts[:5]
