import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toy

import taxotune
from taxotune.classifiers.baselines.linear import Ridge
from taxotune.datasets.rows import Row
from taxotune.datasets.task import Task
from taxotune.labelling.label_errors import suspects
from taxotune.storage.sweep_folder import SweepFolder

FORMAT_1 = Path(__file__).parents[1] / "store/format-1"
PLANTED = [7, 31, 58, 90, 133]


def cell(row):
    return "|".join(map(" > ".join, row.labels))


def with_errors(rows, wrong=(("tech", "crash"), ("billing", "refund"))):
    rows = list(rows)
    for index in PLANTED:
        other = next(path for path in [*wrong, ("greeting",)] if path not in rows[index].labels)
        rows[index] = rows[index]._replace(labels=(other,))
    return rows


@pytest.mark.parametrize("kind", ["flat", "tree", "multi"])
def test_planted_errors_come_first_and_point_at_the_users_rows(kind, stored_sweep, tmp_path):
    clean = toy.rows(180, multi=kind == "multi", length=3)
    rows = with_errors(clean)
    if kind == "flat":
        clean, rows = ([r._replace(labels=(("-".join(r.labels[0]),),)) for r in own]
                       for own in (clean, rows))  # fmt: skip
    skipped = [Row("no label"), Row("", (("greeting",),))]
    file = toy.write_csv(tmp_path / "train.csv", skipped + rows)
    before = file.read_bytes()
    taxotune.audit(stored_sweep(file), tmp_path / "audit.csv")
    found = toy.read_csv(tmp_path / "audit.csv")
    assert list(found[0]) == ["row", "text", "given", "suggested", "score"]
    assert sorted(int(one["row"]) for one in found) == list(range(3, 183))
    assert {int(one["row"]) - 3 for one in found[:5]} == set(PLANTED)
    for one in found:
        own = rows[int(one["row"]) - 3]
        assert (one["text"], one["given"]) == (own.text, cell(own))
    assert sum(one["suggested"] == cell(clean[int(one["row"]) - 3]) for one in found[:5]) >= 4
    scores = [float(one["score"]) for one in found]
    assert scores == sorted(scores, reverse=True) and 0 <= scores[-1] < 0.1 < 0.9 < scores[0] <= 1
    assert file.read_bytes() == before


def test_rows_never_held_out_are_scored_once_and_copies_leave_together(
    stored_sweep, tmp_path, monkeypatch
):
    rows = with_errors(toy.rows(150, length=3))
    rows += [rows[PLANTED[0]]] * 6
    other = toy.write_csv(tmp_path / "validation.csv", toy.rows(60, seed=1, length=3))
    folder = stored_sweep(toy.write_csv(tmp_path / "train.csv", rows), validation=other)
    found = taxotune.audit(folder, tmp_path / "audit.csv")
    assert set(found.suspects["row"][:11] - 1) == {*PLANTED, *range(150, 156)}
    assert len(found.suspects) == 156
    apart = pd.read_csv(tmp_path / "audit-validation.csv")
    assert sorted(apart["row"]) == list(range(1, 61))
    assert "all 216 rows, as the audit" in (folder / "report.html").read_text()
    confused = pd.read_csv(folder / "tables/confusions.csv").iloc[0]
    assert confused["texts"] >= 7 and rows[PLANTED[0]].text in confused.values
    monkeypatch.delattr(Ridge, "loss")
    assert taxotune.audit(folder).suspects.equals(found.suspects)


def test_a_dear_family_is_left_out_until_the_budget_allows_it(stored_sweep, tmp_path):
    other = toy.write_csv(tmp_path / "validation.csv", toy.rows(60, seed=1))
    file = toy.write_csv(tmp_path / "train.csv", toy.rows(90, noise=0.1))
    folder = stored_sweep(file, {"ridge": 1000, "knn": 1}, validation=other)
    found = taxotune.audit(folder)
    assert list(found.weights) == ["knn"] and "Left out ridge" in found.notes[0]
    assert "ridge" in taxotune.audit(folder, budget="2h").weights


def test_near_duplicates_and_a_label_split_in_two_are_listed(stored_sweep, tmp_path):
    random, rows = np.random.default_rng(0), toy.rows(240, length=12)
    for index, row in enumerate(rows):
        if row.labels == (("billing", "refund"),) and random.random() < 0.5:
            rows[index] = row._replace(labels=(("billing", "repayment"),))
    text = "The courier left my parcel with a neighbour who has since moved abroad"
    variants = [text, text.upper(), text + " now", text + " too"]
    labels = [("greeting",), ("tech",), ("tech", "crash"), ("greeting",)]
    rows += [Row(text, (label,)) for text, label in zip(variants, labels, strict=True)]
    taxotune.audit(stored_sweep(toy.write_csv(tmp_path / "d.csv", rows)), tmp_path / "a.csv")
    pairs = pd.read_csv(tmp_path / "a-near-duplicates.csv")
    assert pairs[["row", "other_row"]].values.tolist()[0] == [241, 242]
    assert set(zip(pairs["row"], pairs["other_row"], strict=True)) == {
        (241, 242), (241, 243), (243, 244)
    }  # fmt: skip
    overlaps = pd.read_csv(tmp_path / "a-overlapping-labels.csv")
    assert overlaps[["label", "other_label"]].values.tolist() == [
        ["billing > refund", "billing > repayment"]
    ]


def test_a_labels_only_text_is_no_suspect_for_that_alone(stored_sweep, tmp_path):
    rows = [*with_errors(toy.rows(180, length=3)), Row("quantum gardening", (("hobby",),))]
    found = taxotune.audit(stored_sweep(toy.write_csv(tmp_path / "d.csv", rows)))
    assert set(found.suspects["row"][:5] - 1) == set(PLANTED)


def test_format_1_finds_its_row_numbers_in_the_file_or_says_that_it_cannot(tmp_path, monkeypatch):
    folder = shutil.copytree(FORMAT_1 / "sweep", tmp_path / "sweep")
    rows = SweepFolder.open(folder).data.rows
    monkeypatch.chdir(tmp_path)
    found = taxotune.audit(folder)
    assert "train.csv is gone" in found.notes[0]
    assert found.suspects.sort_values("row")["text"].tolist() == [row.text for row in rows]
    toy.write_csv(tmp_path / "train.csv", [Row("no label"), *rows])
    again = taxotune.audit(folder)
    assert not again.notes and again.suspects["row"].equals(found.suspects["row"] + 1)


def test_it_overwrites_its_own_output_and_no_labelled_file(stored_sweep, tmp_path):
    file = toy.write_csv(tmp_path / "train.csv", toy.rows(40))
    folder, copy = stored_sweep(file), shutil.copy(file, tmp_path / "copy.csv")
    for precious in (file, copy):
        with pytest.raises(taxotune.InputError, match="would be lost"):
            taxotune.audit(folder, precious)
    for _ in range(2):
        taxotune.audit(folder, tmp_path / "audit.csv")
    assert len(toy.read_csv(tmp_path / "audit.csv")) == 40


@pytest.mark.slow
def test_the_whole_loop_takes_the_sparse_scores_of_a_wide_task(stored_sweep, tmp_path, monkeypatch):
    monkeypatch.setattr("taxotune.datasets.task.is_wide", lambda *_: True)
    file = toy.write_csv(tmp_path / "d.csv", with_errors(toy.rows(180, multi=True, length=3)))
    other = toy.write_csv(tmp_path / "other.csv", toy.rows(60, seed=1, multi=True, length=3))
    folder = stored_sweep(file, {"shortlist": 0.1}, validation=other)
    assert SweepFolder.open(folder).data.task.wide
    assert set(taxotune.audit(folder).suspects["row"][:10] - 1) > set(PLANTED)
    texts = [row.text for row in toy.rows(40, seed=2)]
    assert taxotune.suggest(folder / "model", texts, count=5)["row"].nunique() == 5
    fresh = toy.write_csv(tmp_path / "fresh.csv", toy.rows(60, seed=3, multi=True, length=3))
    found = taxotune.compare(folder / "model", folder / "model", fresh, metric="ndcg@3")
    assert found["a"] == taxotune.evaluate(folder / "model", fresh)["ndcg_at"]["3"]


def test_a_suspect_in_a_folder_for_each_class_is_named_by_its_file(stored_sweep, tmp_path):
    for index, row in enumerate(with_errors(toy.rows(140, length=3))):
        (folder := tmp_path / "texts" / "-".join(row.labels[0])).mkdir(parents=True, exist_ok=True)
        (folder / f"{index}.txt").write_text(row.text)
    places = taxotune.audit(stored_sweep(tmp_path / "texts")).suspects["place"][:5]
    assert {int(Path(place).stem) for place in places} == set(PLANTED)


def test_of_two_equally_unlikely_labels_the_one_with_more_rivals_is_the_greater_suspect():
    rows = [Row(f"text {n}", ((label,),), position=n + 1) for n, label in enumerate("aabbcc")]
    probabilities = np.eye(3, dtype=np.float32)[[0, 0, 1, 1, 2, 2]]
    probabilities[:2] = [[0.1, 0.85, 0.05], [0.1, 0.45, 0.45]]
    found = suspects(rows, Task.of(rows), probabilities, probabilities > 0.5)
    assert found["row"][:2].tolist() == [2, 1]
    assert found["score"][:3].tolist() == pytest.approx([1 - 0.1 / 3, 1 - 0.1 / 2, 0], abs=1e-6)
