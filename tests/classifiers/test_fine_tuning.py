"""Heads that start at the labels' centres, texts of several windows, and bfloat16."""

import numpy as np
import pytest
import torch
import toy
from hypothesis import given
from hypothesis import strategies as st

import taxotune
from taxotune.classifiers.bert.centres import rows_for_centres, start_at_centres
from taxotune.classifiers.bert.poolers import TextBatch
from taxotune.classifiers.encoders.tokenizing import Windower
from taxotune.classifiers.encoders.transformer import pretrained_tokenizer
from taxotune.classifiers.heads import HEADS
from taxotune.classifiers.texts import Texts
from taxotune.datasets.task import Task
from taxotune.metrics.words import find_words, overlaps, pieces_of

WINDOWED = {"max_length": 10, "windows": 4, "epochs": 12, "learning_rate": 3e-3}


@pytest.mark.parametrize("multi", [False, True])
@pytest.mark.parametrize("name", HEADS)
def test_a_head_at_the_centres_is_right_before_any_update(name, multi):
    rows = toy.rows(300, multi=multi)
    task, random = Task.of(rows), np.random.default_rng(0)
    targets = task.targets(rows)
    # Far from the origin, as some encoders put all texts.
    vectors = 5 + targets @ random.normal(size=(len(task.tree), 48))
    vectors = torch.tensor(vectors + random.normal(0, 0.5, vectors.shape), dtype=torch.float32)
    truth = torch.tensor(targets).float()
    zero, head = (HEADS[name](48, task, weighted=False, centred=one) for one in (False, True))
    start_at_centres(head, vectors[:200], truth[:200], 200)
    before, after = (one.losses(vectors[200:], truth[200:]).mean() for one in (zero, head))
    assert after < 0.4 * before


def test_a_random_head_starts_as_that_of_bert_does(encoder):
    experiment = toy.experiment(toy.dataset(toy.rows(30)), encoder)
    params = {"head_start": "random", "epochs": 1, "head_learning_rate": 1e-9}
    head = experiment.train("bert", experiment.completed("bert", params)).learners[0].head
    assert head.project.weight.std().item() == pytest.approx(0.02, rel=0.15)
    assert head.bias.abs().max() < 1e-6


def test_a_rare_label_has_a_centre_however_many_rows_there_are():
    targets = np.eye(2, dtype=bool)[(np.arange(20_000) < 3).astype(int)]
    rows, sampled = rows_for_centres(targets)
    assert (sampled, targets[rows, 1].sum()) == (1000, 3) and len(rows) <= 1003


def cue_at_the_end(count, seed):
    random = np.random.default_rng(seed)
    for row in toy.rows(count, length=0, seed=seed):
        filler = " ".join(random.choice(toy.FILLER, random.integers(9, 28)))
        yield row._replace(text=f"{filler} {row.text}")


@pytest.fixture(scope="module")
def on_long_texts(encoder):
    experiment = toy.experiment(toy.dataset(list(cue_at_the_end(120, 0))), encoder)
    return lambda family, **change: experiment.train(
        family, experiment.completed(family, WINDOWED | {"train_word_vectors": True} | change)
    )


@pytest.mark.parametrize(
    ("family", "change"), [("bert", {}), ("bert", {"pooling": "cls"}), ("bert-attention", {})]
)
def test_it_learns_from_the_last_window_and_scores_as_it_trains(on_long_texts, family, change):
    predictor, rows = on_long_texts(family, **change), list(cue_at_the_end(30, 1))
    (scored,) = predictor.scored(rows)
    assert (scored.chosen == predictor.task.targets(rows)).all(axis=1).mean() > 0.8
    learner, texts, places = predictor.learners[0], Texts.of(rows), torch.tensor([7, 0, 21])
    batch = learner.inputs(texts).batch(places, 40)
    assert isinstance(batch, TextBatch) and batch.belongs.sum(dim=1).min() > 1
    expected = learner.body_outputs(texts).batch(places, 1)
    torch.testing.assert_close(learner.body(batch), expected, atol=1e-4, rtol=0)


def test_a_model_of_short_texts_finds_and_marks_the_reason_far_into_a_long_one(attention_model):
    model, text = taxotune.load(attention_model), "the " * 95 + "crash freeze"
    (record,) = model.explain([text], percentile=1)
    assert record["labels"][-1] == ["tech", "crash"]
    assert set(" ".join(record["terms"]).split()) <= {"crash", "freeze"} and record["terms"]
    assert sum(word["weight"] for word in record["words"]) == pytest.approx(1, abs=1e-3)


def test_marks_in_a_later_window_draw_the_attention(encoder):
    rows = [row._replace(rationale=(find_words(row.text)[8],)) for row in cue_at_the_end(60, 0)]
    experiment = toy.experiment(toy.dataset(rows), encoder)
    params = experiment.completed("bert-attention", WINDOWED | {"trained_layers": 1.0})
    model = taxotune.Model(experiment.train("bert-attention", params))
    records = model.explain([row.text for row in cue_at_the_end(20, 1)])
    # The ninth word opens the second window, and no position tells one window from another.
    heaviest = [np.argmax([word["weight"] for word in one["words"]]) for one in records]
    assert np.mean(np.array(heaviest) % 8 == 0) > 0.8


@given(
    st.lists(st.lists(st.sampled_from(toy.VOCABULARY), max_size=12), min_size=1, max_size=4),
    st.integers(3, 9),
)
def test_windows_hold_every_token_once(encoder, words, length):
    windower, texts = Windower(pretrained_tokenizer(encoder, None)), list(map(" ".join, words))
    windows = windower.cut(texts, length)
    for index, text in enumerate(texts):
        tokens = windows.take(np.array([index])).tokens
        expected = windower.tokenizer.encode(text, add_special_tokens=False).ids
        assert tokens[tokens[:, :, 1] == 1][:, 0].tolist() == expected
        passages = [text[start:end] for start, end in windower.passages(text, length)]
        assert ("".join(passages), len(passages)) == (text, len(tokens))


@given(st.text("ab ,", max_size=20), st.lists(st.tuples(st.integers(0, 20), st.integers(0, 5))))
def test_the_pieces_of_words_are_their_overlaps(text, starts_and_lengths):
    words, tokens = find_words(text), [(at, at + length) for at, length in starts_and_lengths]
    assert np.array_equal(pieces_of(words, tokens).toarray(), overlaps(words, tokens))


@pytest.mark.parametrize("family", ["kernel", "prototype", "bert-attention"])
def test_training_may_use_bfloat16_and_a_finished_model_never_does(family, encoder, monkeypatch):
    monkeypatch.setattr("taxotune.search_spaces.processor._LEAST_WIDTH", 0)
    monkeypatch.setattr("taxotune.search_spaces.processor._traits", lambda: {"avx512_bf16"})
    experiment, kinds = toy.experiment(toy.dataset(toy.rows(30)), encoder), set()

    def note(module, _, output):
        if isinstance(module, torch.nn.Linear):
            kinds.add(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(note):
        predictor = experiment.train(
            family, experiment.completed(family, {"epochs": 1} if family != "kernel" else {})
        )
        assert torch.bfloat16 in kinds
        kinds.clear()
        # Even the very rows that it trained on, whose rougher vectors are in the cache.
        predictor.raw_scores(experiment.data.rows, experiment.problem.texts.cache)
    assert kinds == {torch.float32}
