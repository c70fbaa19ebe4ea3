"""Choosing a device, and scoring on a card whose memory runs out."""

import os

import numpy as np
import pytest
import torch
import toy

import taxotune
from taxotune.classifiers import devices
from taxotune.classifiers.bert import freezing, network
from taxotune.classifiers.encoders import transformer
from taxotune.classifiers.encoders.torch_backend import TorchBackend


@pytest.fixture
def old_card(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "cuda_fault", lambda: "no kernel image is available")


def test_a_card_that_runs_no_kernel_is_passed_over_unless_it_was_asked_for(
    old_card, attention_model, tmp_path
):
    command = "predict", attention_model, toy.write_csv(tmp_path / "d.csv", toy.rows(3))
    command += "--out", tmp_path / "p.csv"
    assert "no kernel image is available), so it runs on the CPU" in toy.call(*command).stderr
    assert toy.call(*command, "--device", "CPU").stderr == ""
    assert "no kernel image" in toy.call(*command, "--device", "cuda", expect=2).stderr
    assert "Choose from: auto, cpu, cuda" in toy.call(*command, "--device", "gpu", expect=2).stderr
    assert "TAXOTUNE_DEVICE" not in os.environ


def short_of_memory(embeddings, most_rows=2):
    def check(_, arguments):
        if len(arguments[0]) > most_rows:
            raise torch.OutOfMemoryError

    embeddings.register_forward_pre_hook(check)


def test_scores_are_the_same_where_memory_runs_out(attention_model):
    model, texts = taxotune.load(attention_model), [row.text for row in toy.rows(11)]
    expected = model.predict_proba(texts)
    (learner,) = model.predictor.learners
    layers = [one for one in learner.network.modules() if isinstance(one, torch.nn.Embedding)]
    short_of_memory(layers[0])
    np.testing.assert_allclose(model.predict_proba(texts), expected, atol=1e-4)
    short_of_memory(layers[0], most_rows=0)
    with pytest.raises(torch.OutOfMemoryError):
        model.predict_proba(texts)


def test_frozen_vectors_are_the_same_where_memory_runs_out(encoder):
    model = transformer.pretrained_model(encoder, None)
    backend = TorchBackend(model)
    ids = np.random.default_rng(0).integers(4, 30, (7, 5))
    tokens = np.stack([ids, np.zeros_like(ids)], axis=2).astype(np.int32)

    def both():
        return backend.states(ids, ids > 0), freezing.states_below(model, tokens, 1, np.inf)[0]

    expected = both()
    short_of_memory(model.get_input_embeddings())
    for found, before in zip(both(), expected, strict=True):
        np.testing.assert_allclose(found, before, atol=0.01)


def test_the_head_scores_in_float32_under_mixed_precision(attention_model, monkeypatch):
    model, kinds = taxotune.load(attention_model), []
    monkeypatch.setattr(
        network, "mixed_precision", lambda d: torch.autocast(d.type, torch.bfloat16)
    )
    centres = model.predictor.learners[0].head.centres
    centres.register_forward_hook(lambda _, __, output: kinds.append(output.dtype))
    model.predict(["refund my money"])
    assert set(kinds) == {torch.float32}


def test_fetch_loads_an_encoder_and_names_one_that_it_cannot(encoder):
    assert toy.call("fetch", "--encoder", encoder).stdout == f"Ready: {encoder}\n"
    assert "'a/absent'" in toy.call("fetch", "--encoder", "a/absent", expect=2).stderr
