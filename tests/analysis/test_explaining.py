import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import toy
import yaml
from scipy.special import expit

import taxotune
from taxotune.analysis.percentile import choose, measure_model, study_highlights
from taxotune.classifiers.bert.attention import AttentionMaps
from taxotune.classifiers.bert.poolers import of_own_tokens
from taxotune.datasets.rows import Row
from taxotune.errors import Note
from taxotune.inference.attribution import METHODS, Amount, Attribution, methods_of
from taxotune.inference.occlusion import occlusion_weights
from taxotune.inference.predictor import Predictor
from taxotune.metrics.words import find_words
from taxotune.storage.folder import Folder

CUES = {word for words in toy.CUES.values() for word in words}
AWKWARD = "Crème  bru\u0302lée 👩‍👧 妊娠 ﬁne [SEP] <b>refund</b>\nunbelievably!"


@pytest.fixture(scope="module")
def predictor(attention_model):
    return Predictor.load(Folder.at(attention_model))


def test_equation_5_is_a_softmax_over_the_texts_own_tokens():
    scores = torch.tensor([9, 0, math.log(3), 9, 9]).expand(3, 5)
    special, word, padding = [2, 0], [7, 1], [-1, -1]
    tokens = [
        [special, word, word, special, padding],
        [special, word, special, padding, padding],
        [special, special, padding, padding, padding],
    ]
    weights = of_own_tokens(scores, torch.tensor(tokens)).softmax(dim=1)
    assert weights[:2].flatten().tolist() == pytest.approx([0, 0.25, 0.75, 0, 0, 0, 1, 0, 0, 0])
    assert weights[2].sum().item() == pytest.approx(1)


def test_equation_4_adds_pieces_and_copies_and_ranks_no_punctuation(predictor, monkeypatch):
    one_copy = [(0, 2), (2, 4), (5, 7), (7, 8)]
    received = np.array([50.0, 1, 2, 4, 20, 50, 1, 2, 1, 20, 50])
    maps = AttentionMaps(
        received.reshape(1, 1, 1, -1), [(0, 0), *one_copy, (0, 0), *one_copy, (0, 0)], []
    )
    monkeypatch.setattr("taxotune.classifiers.bert.attention.self_attention", lambda *_: maps)
    weighing = Attribution(predictor, Row("abcd ef?")).by("self-attention")
    assert weighing.weights.tolist() == [6, 5, 40]
    assert weighing.select(Amount(top_words=1)).tolist() == [True, False, False]


def test_a_word_is_marked_if_any_piece_is_kept(predictor, monkeypatch):
    tokens = ([(0, 2), (2, 4), (5, 6), (6, 7), (8, 9)], np.array([0.05, 0.35, 0.25, 0.25, 0.1]))
    monkeypatch.setattr("taxotune.classifiers.bert.attention.pooler_weights", lambda *_: tokens)
    weighing = Attribution(predictor, Row("abcd ef g")).by("attention")
    assert weighing.weights == pytest.approx([0.4, 0.5, 0.1])
    assert weighing.select(Amount(percentile=10)).tolist() == [True, False, False]


def test_self_attention_comes_from_the_text_paired_with_itself(predictor):
    found = Attribution(predictor, Row("my refund")).attention_maps()
    assert found.tokens == ["[CLS]", "my", "refund", "[SEP]", "my", "refund", "[SEP]"]
    assert found.maps.sum() == pytest.approx(2 * 2 * 7)


@pytest.mark.parametrize("kind", ["wordpiece", "bpe", "unigram"])
def test_offsets_are_exact_for_every_kind_of_tokenizer(kind, tmp_path):
    params = {"encoder": toy.save_encoder(tmp_path / "encoder", kind), "epochs": 1}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump({"family": "bert-attention", "params": params}))
    model = taxotune.train(
        tmp_path / "c.yaml", tmp_path / "m", data=toy.write_csv(tmp_path / "d.csv", toy.rows(30))
    )
    (record,) = model.explain([AWKWARD], percentile=100)
    found = [AWKWARD[word["start"] : word["end"]] for word in record["words"] if word["selected"]]
    assert found[:6] == ["Crème", "bru\u0302lée", "👩‍👧", "妊", "娠", "ﬁne"]
    assert "".join(found) == "".join(AWKWARD.split())
    assert record["terms"] == AWKWARD.split("\n")
    assert model.explain([AWKWARD], method="self-attention")[0]["terms"]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_copes_with_any_text_and_ignores_the_batch(attention_model, method):
    model, texts = taxotune.load(attention_model), ["refund", "", "my bug " * 40, AWKWARD]
    one_word, empty, long, awkward = model.explain(texts, method=method)
    assert (one_word["terms"], empty["words"]) == (["refund"], [])
    assert [word["read"] for word in long["words"]] == [True] * 80
    assert any(word["weight"] for word in long["words"][60:])
    assert model.explain([AWKWARD], method=method) == [awkward]


def test_offsets_run_through_several_text_columns(attention_model, tmp_path):
    (tmp_path / "two.csv").write_text("a,b\nmy refund,the money\n")
    (record,) = taxotune.explain(
        attention_model, tmp_path / "two.csv", text=["a", "b"], percentile=100
    )
    assert (record["text"], record["terms"]) == ("my refund\nthe money", ["my refund", "the money"])


def test_occlusion_finds_the_cues_in_the_shipped_model(swept):
    records = taxotune.explain(swept.folder / "model", swept.test, method="occlusion", percentile=0)
    assert np.mean([set(" ".join(record["terms"]).split()) <= CUES for record in records]) > 0.85


def test_a_new_model_marks_by_its_cut_and_a_percentile_keeps_its_meaning(
    attention_model, monkeypatch
):
    tokens = ([(0, 1), (2, 3), (4, 5), (6, 7)], np.array([0.4, 0.1, 0.2, 0.3]))
    monkeypatch.setattr("taxotune.classifiers.bert.attention.pooler_weights", lambda *_: tokens)
    model = taxotune.load(attention_model)
    assert model.explain(["a b c d"])[0]["terms"] == ["a", "c d"]
    assert model.explain(["a b c d"], percentile=40)[0]["terms"] == ["a", "d"]


def test_a_format_1_model_marks_as_it_did(pytestconfig):
    model = taxotune.load(pytestconfig.rootpath / "tests/store/format-1/sweep/model")
    texts = [row.text for row in toy.rows(20)]
    assert model.explain(texts) == model.explain(texts, percentile=20)


def test_an_ensemble_of_attention_models_still_explains_by_attention(predictor):
    manifest = replace(predictor.manifest, members=predictor.manifest.members * 2)
    assert methods_of(replace(predictor, manifest=manifest))[0] == "attention"


@pytest.mark.parametrize("slow", [False, True])
def test_occlusion_reaches_the_end_of_a_long_text_in_few_steps_if_they_are_slow(slow):
    effects, scored = np.zeros(1000), []
    effects[[3, 500, 998]] = [1, -2, 3]

    def confidence_with(kept):
        scored.extend(kept)
        return expit(np.array(kept) @ effects)

    weights = occlusion_weights(confidence_with, np.ones(1000, bool), slow=slow)
    assert weights[[3, 998]] == pytest.approx([1, 3]) and weights[500] < 0
    assert (weights > 0.5).sum() <= 8
    assert len(scored) == (62 if slow else 401)


def test_n_is_the_peak_of_the_smoothed_gain_and_never_marks_every_word():
    gains, shares = [0.1, 0.31, 0.1, 0.28, 0.3, 0.29, 0.5], [0.1, 0.2, 0.3, 0.4, 0.5, 0.95, 1]
    curve = [{"gain": g, "share": s, "f1": g} for g, s in zip(gains, shares, strict=True)]
    assert (choose(curve, "faithfulness"), choose(curve, "rationale_f1")) == (4, 1)


def with_pooler_weights(monkeypatch, weights_of):
    def weigh(_, text):
        spans = find_words(text)
        return spans, np.array([weights_of(text[start:end]) for start, end in spans])

    monkeypatch.setattr("taxotune.classifiers.bert.attention.pooler_weights", weigh)


def test_attention_that_has_learnt_nothing_gives_way_to_occlusion(predictor, monkeypatch, tmp_path):
    with_pooler_weights(monkeypatch, lambda _: 1.0)
    measured, found = measure_model(predictor, toy.dataset(toy.rows(45, seed=3)), seconds=600)
    assert (found["method"], found["beats_random"]) == ("occlusion", False)
    assert {example["method"] for example in found["examples"]} == {"occlusion"}
    taxotune.Model(measured).save(tmp_path / "model")
    model = taxotune.load(tmp_path / "model")
    with pytest.warns(Note, match="has learnt nothing"):
        (record,) = model.explain(["why is my refund not today"])
    assert (record["method"], record["terms"]) == ("occlusion", ["refund"])
    assert model.explain(["refund"], method="attention")[0]["method"] == "attention"


def test_where_every_cut_marks_all_words_the_percentile_is_judged_too(predictor, monkeypatch):
    with_pooler_weights(monkeypatch, lambda word: 1 + 0.01 * (word in CUES))
    measured, found = measure_model(predictor, toy.dataset(toy.rows(45, seed=3)), seconds=600)
    assert (found["method"], found["cut"], found["beats_random"]) == ("attention", None, True)
    (record,) = taxotune.Model(measured).explain(["my refund and my money is not about today"])
    assert record["terms"] == ["refund", "money"]


def test_the_study_scores_marks_against_people_and_against_chance(predictor):
    rows = [
        row._replace(
            rationale=tuple(s for s in find_words(row.text) if row.text[s[0] : s[1]] in CUES)
        )
        for row in toy.rows(40, seed=3)
    ]
    found = study_highlights(predictor, rows, seconds=600)
    occlusion = next(point for point in found["methods"] if point["method"] == "occlusion")
    assert found["criterion"] == "rationale_f1"
    assert found["cut"] == max(found["cut_curve"], key=lambda point: point["f1"])["cut"]
    assert occlusion["beats_random"]
    assert occlusion["f1"] > 1.5 * occlusion["random_f1"]
    assert [p["share"] for p in found["curve"]] == sorted(p["share"] for p in found["curve"])


def test_a_sweep_stores_its_n_in_the_model_and_the_config(swept):
    found = json.loads(toy.run("percentile", swept.folder, "--json").stdout)
    assert (found["criterion"], found["held_out"]) == ("faithfulness", True)
    config = yaml.safe_load((swept.folder / "best/bert-attention.yaml").read_text())
    assert config["highlights"] == {
        "percentile": found["n"],
        "top_words": found["m"],
        "cut": found["cut"],
    }
    model, texts = taxotune.load(swept.folder / "models/bert-attention"), [" ".join(toy.VOCABULARY)]
    assert found["cut"] == found["cut_curve"][choose(found["cut_curve"], "faithfulness")]["cut"]
    words = model.explain(texts)[0]["words"]
    least = found["cut"] * max(word["weight"] for word in words)
    assert [word["selected"] for word in words] == [word["weight"] >= least for word in words]
    assert f"n = {found['n']}" in toy.run("percentile", swept.folder).stdout


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("svm", {"method": "attention"}, "needs a single bert-attention model"),
        ("bert", {"method": "combined"}, "Use --method occlusion"),
        ("svm", {"method": "oclusion"}, "Did you mean 'occlusion'"),
        ("svm", {"percentile": 101}, "from 0 to 100"),
        ("svm", {"percentile": math.nan}, "from 0 to 100"),
        ("svm", {"top_words": 0}, "at least 1"),
    ],
)
def test_what_cannot_be_explained_is_refused(swept, family, options, message):
    with pytest.raises(taxotune.InputError, match=message):
        taxotune.explain(swept.folder / "models" / family, ["refund"], **options)
