"""Every family reads one Unicode form, and highlights point at the user's own characters."""

import unicodedata

import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

import taxotune
from taxotune.datasets.normalising import Alignment, normalised
from taxotune.datasets.rows import Row
from taxotune.experiment.problem import Problem
from taxotune.storage.sweep_folder import SweepFolder

TEXTS = ["please refund my money", "the driver was a cable"]


def full_width(text):
    return text.translate({code: code + 0xFEE0 for code in range(0x21, 0x7F)})


@given(st.text("aé e\u0301ﬁ㎏…ｶﾞㄱㅏ\u1100\u1161\u11a8\u0323¨", max_size=12), st.data())
def test_a_span_holds_the_same_characters_in_both_forms(text, data):
    form = Alignment(text)
    assert form.to_given((0, len(form.text))) == (0, len(text))
    start = data.draw(st.integers(0, len(form.text)))
    end = data.draw(st.integers(start, len(form.text)))
    given_span = form.to_given((start, end))
    around = slice(*form.to_read(given_span))
    assert normalised(text[slice(*given_span)]) == form.text[around]
    assert form.text[start:end] in form.text[around]


def test_every_family_scores_full_width_letters_as_the_usual_ones(swept):
    for name in SweepFolder.open(swept.folder).ranges():
        model = taxotune.load(swept.folder / "models" / name)
        expected = model.predict(TEXTS, precision=0.5)
        assert model.predict(list(map(full_width, TEXTS)), precision=0.5) == expected, name


def test_a_model_that_learnt_decomposed_letters_reads_composed_ones(tmp_path):
    words = {"a": "환불 청구서", "b": "배송 택배"}
    rows = [
        Row(unicodedata.normalize("NFD", f"{text} {filler}"), ((label,),))
        for label, text in words.items()
        for filler in ("please", "about today", "very much again", "how could you", "why not it")
    ]
    file = toy.write_csv(tmp_path / "d.csv", rows)
    model = taxotune.train({"family": "svm", "folds": 2}, tmp_path / "model", data=file)
    assert [record["labels"] for record in model.predict(list(words.values()))] == [
        [["a"]],
        [["b"]],
    ]


@pytest.mark.parametrize("method", ["attention", "self-attention", "occlusion"])
def test_highlights_point_at_the_users_own_characters(attention_model, method):
    given_text = f"ﬀ ﬃ ﬄ the {full_width('refund')} today"
    usual, found = taxotune.explain(
        attention_model, [normalised(given_text), given_text], method=method
    )
    assert found["text"] == given_text
    assert list(map(normalised, found["terms"])) == usual["terms"] != []
    assert [word["weight"] for word in found["words"]] == [w["weight"] for w in usual["words"]]


def test_peoples_marks_move_with_the_text():
    rows = [row._replace(text=f"ﬃ {row.text}", rationale=((2, 5),)) for row in toy.rows(12)]
    problem = Problem.of(toy.dataset(rows), "micro_f1")
    ((start, end),) = problem.rationales[0]
    assert problem.texts.strings[0][start:end] == rows[0].text[2:5]
