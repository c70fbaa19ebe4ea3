import random
import unicodedata

import numpy as np
import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

import taxotune
from benchmarks.near_duplicates import variants
from taxotune.datasets import duplicates
from taxotune.datasets.duplicates import groups_of, repeats_any
from taxotune.datasets.rows import Row
from taxotune.datasets.splits import given_split, set_aside
from taxotune.metrics.decoder_fit import cross_fit_parts

TEXT = "Why was my card declined at the shop?"


def in_variants(rows):
    chance = random.Random(0)
    return [row._replace(text=text) for row in rows for text in variants(row.text, chance)]


@pytest.mark.parametrize(
    "other",
    [
        TEXT.removesuffix("?"),
        f"Re: Fwd: {TEXT.upper()}",
        f"Ticket #48213: {TEXT}",
        f"[EXTERNAL] {TEXT} (case no. 7731)",
        f"{TEXT} INC-0042",
        f"Hi, {TEXT}",
        f"{TEXT} Thanks!",
        "Why was my crad declined at the shop?",
        "Why was my card declned at teh shop?",
        unicodedata.normalize("NFKD", "Ｗhy was my card declined at the shop?"),
    ],
)
def test_a_number_a_prefix_or_a_typo_makes_no_new_text(other):
    assert groups_of((TEXT, "My parcel has not come", other)).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "texts",
    [
        [f"What is a fear of {thing} ?" for thing in ("food", "cold", "fur", "cholera")],
        ["flights from boston to denver", "flights from denver to boston"],
        ["what does dfw mean", "what does ewr mean", "what does ea mean"],
        ["404", "500", "12 55 99", "12 56 98", "👍", "👎", "", "?", "Billing:", "Tech:"],
        ["w101 w202 w303 w404 w505", "w111 w222 w333 w444 w555"],
        [f"Please refund order {number}" for number in range(1000, 1030)],
    ],
    ids=lambda texts: texts[0],
)
def test_texts_that_merely_share_a_template_stay_apart(texts):
    assert groups_of(tuple(texts)).tolist() == list(range(len(texts)))


@pytest.mark.parametrize(("texts", "copies"), [(15, 6), (30, 120)])
def test_numbered_copies_are_grouped_however_many_they_are(texts, copies):
    rows = toy.rows(texts, length=8)
    numbered = tuple(f"Ticket #{4000 + n}: {row.text}" for row in rows for n in range(copies))
    assert np.bincount(groups_of(numbered)).tolist() == [copies] * texts


def test_test_rows_do_not_make_a_template_of_a_training_text_and_inspect_names_one():
    rows = [Row(f"Ticket #{4000 + n}: {TEXT}") for n in range(30)]
    assert repeats_any(rows[4:], rows[:4]).all()
    found = taxotune.inspect({"text": [row.text for row in rows], "label": ["a", "b"] * 15})
    assert any(problem.startswith("Templates: 30 rows") for problem in found["problems"])


@given(st.lists(st.text("ab 1:[]é\n", max_size=30), max_size=12), st.randoms())
def test_copies_share_a_group_and_groups_are_counted_from_0(texts, chance):
    every = texts + [f" {text.upper()}" for text in texts]
    order = list(range(len(every)))
    chance.shuffle(order)
    groups = groups_of(tuple(every[place] for place in order))
    assert list(dict.fromkeys(groups.tolist())) == list(range(len(set(groups))))
    unshuffled = groups[np.argsort(order)].tolist()
    assert unshuffled[: len(texts)] == unshuffled[len(texts) :]


def test_among_many_of_one_template_few_pairs_are_compared():
    chance = random.Random(0)
    cities = ["".join(chance.choices("abcdefghijklmnop", k=8)) for _ in range(1500)]
    texts = [f"please show me the cheapest flights from boston to {city}" for city in cities]
    assert sum(map(len, duplicates._candidate_pairs(texts))) < 24 * len(texts)
    typed = [Row(text.replace("cheapest", "cheapset")) for text in texts[:50]]
    assert repeats_any(typed, list(map(Row, texts))).mean() > 0.9


def test_variants_share_a_fold_a_part_of_calibration_and_a_side_of_every_split():
    originals = toy.rows(60, length=8)
    rows = in_variants(originals)
    data = toy.dataset(rows)
    assert np.ptp(data.split.fold_of_row.reshape(-1, 4), axis=1).max() == 0
    for part in cross_fit_parts(len(rows), data.validation_task):
        assert set(np.bincount(data.split.validation_rows()[part] // 4)) == {0, 4}
    assert not repeats_any(*set_aside(rows, 0.25, seed=0)).any()
    fresh = toy.rows(5, seed=1, length=8)
    assert len(given_split(originals, rows[1::4] + fresh).validation_rows()) == 5


def test_inspect_counts_them_and_a_model_calibrates_on_one_of_each(tmp_path):
    file = toy.write_csv(tmp_path / "d.csv", in_variants(toy.rows(60, length=8)))
    found = taxotune.inspect(file)
    assert found["near_duplicates"] == 180
    assert any("The largest group has 4 rows" in line for line in found["problems"])
    with pytest.warns(match="uplicates"):
        model = taxotune.train({"family": "ridge"}, tmp_path / "model", data=file)
    assert len(model.predictor.manifest.abstention.right_levels) == 60
