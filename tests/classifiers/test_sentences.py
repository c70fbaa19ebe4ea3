import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
import toy
import transformers

from taxotune.classifiers.encoders.pretrained import frozen_encoder
from taxotune.classifiers.encoders.sentence_encoder import SentenceEncoder, unit_length
from taxotune.classifiers.texts import Texts
from taxotune.datasets.rows import Row

SENTENCES = ["please refund my money", "hello", "the screen is a bug again and again today"]


def texts_of(strings):
    return Texts.of([Row(text) for text in strings])


def states_of(folder, text):
    ids = transformers.AutoTokenizer.from_pretrained(folder)(text)["input_ids"]
    model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32)
    return model(torch.tensor([ids])).last_hidden_state[0].detach().numpy()


def with_modules(encoder, folder, files):
    shutil.copytree(encoder, folder)
    paths = sorted({path.split("/")[0] for path in files if "/" in path})
    modules = [{"path": p, "type": f"sentence_transformers.models.{p[2:]}"} for p in paths]
    for path, content in (files | {"modules.json": modules}).items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(json.dumps(content))
    return str(folder)


def assert_vectors(folder, expected):
    encoder = frozen_encoder((folder, None))
    for one in (encoder, SentenceEncoder.restore(encoder.save())):
        found = one.vectors(texts_of(SENTENCES), 32)
        np.testing.assert_allclose(found, unit_length(np.array(expected)), atol=1e-5)


@pytest.mark.parametrize(
    ("pooler", "pool"),
    [
        ({}, lambda s: s.mean(axis=0)),
        ({"pooling_mode_cls_token": True}, lambda s: s[0]),
        ({"pooling_mode": "lasttoken"}, lambda s: s[-1]),
        ({"pooling_mode": "weightedmean"}, lambda s: np.arange(1, len(s) + 1) @ s),
        (
            {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True},
            lambda s: np.append(s.max(axis=0), s.mean(axis=0)),
        ),
    ],
)
def test_it_pools_as_the_encoder_says(pooler, pool, encoder, tmp_path):
    folder = with_modules(encoder, tmp_path / "own", {"1_Pooling/config.json": pooler})
    assert_vectors(folder, [pool(states_of(encoder, text)) for text in SENTENCES])


def test_it_follows_the_dense_layer_and_leaves_the_prompt_out_of_the_mean(encoder, tmp_path):
    files = {
        "1_Pooling/config.json": {"pooling_mode_mean_tokens": True, "include_prompt": False},
        "2_Dense/config.json": {"activation_function": "torch.nn.modules.activation.Tanh"},
        "config_sentence_transformers.json": {
            "prompts": {"ask": "why how ", "other": "tax "},
            "default_prompt_name": "ask",
        },
    }
    folder = with_modules(encoder, tmp_path / "own", files)
    random = np.random.default_rng(0)
    weight = random.normal(0, 0.1, (8, 64)).astype("f4")
    bias = random.normal(size=8).astype("f4")
    safetensors.numpy.save_file(
        {"linear.weight": weight, "linear.bias": bias}, f"{folder}/2_Dense/model.safetensors"
    )
    means = [states_of(encoder, f"why how {text}")[3:].mean(axis=0) for text in SENTENCES]
    assert_vectors(folder, np.tanh(means @ weight.T + bias))


@pytest.mark.parametrize("kind", ["wordpiece", "bpe"])
def test_e5_gets_its_prompt(kind, tmp_path):
    folder = toy.save_encoder(tmp_path / "e5-small-v2", kind)
    assert_vectors(folder, [states_of(folder, f"query: {t}").mean(axis=0) for t in SENTENCES])


def test_windows_reach_the_end_of_a_long_text(encoder):
    sentences = frozen_encoder((encoder, None))
    start = "please " * 12
    texts = texts_of([f"{start}refund", f"{start}crash", "hello"])
    two, three = (sentences.vectors(texts, 8, windows) for windows in (2, 3))
    np.testing.assert_array_equal(two[0], two[1])
    assert not np.allclose(three[0], three[1], atol=1e-4)
    np.testing.assert_array_equal(two[2], three[2])
    read = [sentences.characters_read(texts.strings[0], 8, windows) for windows in (2, 3)]
    assert read == [len(start) - 1, len(texts.strings[0])]


def test_threads_can_share_an_encoder(encoder):
    sentences = SentenceEncoder.restore(frozen_encoder((encoder, None)).save())
    lengths = [8, 32] * 10

    def embed(length):
        return sentences.vectors(texts_of(SENTENCES), length)

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_allclose(list(pool.map(embed, lengths)), list(map(embed, lengths)))


def test_it_imports_no_heavy_library():
    heavy = "{'torch', 'transformers', 'sklearn'} & set(sys.modules)"
    code = f"import sys, taxotune.classifiers.encoders.sentence_encoder; assert not {heavy}"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_it_reads_as_much_and_in_the_case_that_the_encoder_says(tmp_path):
    cased = toy.save_encoder(tmp_path / "cased", "bpe")
    files = {"sentence_bert_config.json": {"max_seq_length": 6, "do_lower_case": True}}
    encoder = frozen_encoder((with_modules(cased, tmp_path / "own", files), None))
    text = "Please REFUND my Money again and again today"
    expected = unit_length(states_of(cased, "please refund my money").mean(axis=0)[None])
    for one in (encoder, SentenceEncoder.restore(encoder.save())):
        np.testing.assert_allclose(one.vectors(texts_of([text]), 32), expected, atol=1e-5)
        assert one.characters_read(text, 32) == len("Please REFUND my Money")


def test_dense_weights_may_be_in_bfloat16(encoder, tmp_path):
    files = {"2_Dense/config.json": {"activation_function": "torch.nn.Identity"}}
    folder = with_modules(encoder, tmp_path / "own", files)
    weights = {"linear.weight": torch.eye(64, dtype=torch.bfloat16)[:8].clone()}
    safetensors.torch.save_file(weights, f"{folder}/2_Dense/model.safetensors")
    assert_vectors(folder, [states_of(encoder, text).mean(axis=0)[:8] for text in SENTENCES])


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["mean", "cls", "max", "weightedmean", "lasttoken"])
def test_the_vectors_are_those_of_sentence_transformers(mode, tmp_path):
    from sentence_transformers import SentenceTransformer, models

    cased = toy.save_encoder(tmp_path / "cased", "bpe")
    tokenizer = transformers.AutoTokenizer.from_pretrained(cased, pad_token="[PAD]")
    tokenizer.save_pretrained(cased)
    first = models.Transformer(cased, max_seq_length=8, do_lower_case=True)
    modules = [first, models.Pooling(64, mode), models.Dense(64, 16), models.Normalize()]
    SentenceTransformer(modules=modules).float().save(str(tmp_path / "own"))
    texts = [*SENTENCES, "Please REFUND it"]
    expected = SentenceTransformer(str(tmp_path / "own")).encode(texts)
    found = frozen_encoder((str(tmp_path / "own"), None)).vectors(texts_of(texts), 32)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_layers_for_amd_give_the_same_vectors(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("taxotune.classifiers.encoders.linear.gains_by_onednn", lambda _: True)
    folder = with_modules(encoder, tmp_path / "own", {})
    with torch.profiler.profile() as profile:
        assert_vectors(folder, [states_of(encoder, text).mean(axis=0) for text in SENTENCES])
    used = "aten::mkldnn_linear" in {event.key for event in profile.key_averages()}
    assert used == torch.backends.mkldnn.is_available()
