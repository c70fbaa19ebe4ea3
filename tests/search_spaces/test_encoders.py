"""An encoder that would fail every trial, or train on nonsense, is refused by name."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import toy

from taxotune.errors import InputError
from taxotune.experiment.family_selection import choose_encoders
from taxotune.search_spaces.encoders import default_encoders, find_encoder
from taxotune.storage.settings import SweepSettings

VOCABULARY = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n" + "\n".join("abcdefghijkl")
OWN_CODE = {"auto_map": {"AutoModel": "own.Model"}}
NO_TOKENIZER = {"tokenizer.json": None, "tokenizer_config.json": None}


def changed(encoder, tmp_path, files):
    folder = Path(shutil.copytree(encoder, tmp_path / "encoder"))
    for name, content in files.items():
        if isinstance(content, dict):
            content = json.dumps(json.loads((folder / name).read_text()) | content)
        (folder / name).unlink() if content is None else (folder / name).write_text(content)
    return str(folder)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (NO_TOKENIZER, "no tokenizer files"),
        ({"tokenizer.json": None}, "no tokenizer that loads"),
        ({"model.safetensors": None}, "no weights"),
        ({"config.json": OWN_CODE | {"architectures": ["OwnModel"]}}, "code of its own"),
        ({"config.json": OWN_CODE | {"model_type": "own"}}, "code of its own"),
        ({"tokenizer.json": None, "spiece.model": "damaged"}, "pip install sentencepiece"),
        (
            {
                "tokenizer.json": None,
                "tokenizer_config.json": '{"tokenizer_class": "BertJapaneseTokenizer"}',
                "vocab.txt": VOCABULARY,
            },
            r"only a slow tokenizer \(BertJapaneseTokenizer\)",
        ),
    ],
)
def test_it_is_refused_with_the_cause(encoder, tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        find_encoder(changed(encoder, tmp_path, files))


@pytest.mark.parametrize("files", [{}, NO_TOKENIZER | {"vocab.txt": VOCABULARY}])
def test_a_usual_one_passes_without_transformers(encoder, tmp_path, monkeypatch, files):
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert find_encoder(changed(encoder, tmp_path, files)).layers == 2


def test_an_unusual_fast_tokenizer_passes(encoder, tmp_path):
    files = {"tokenizer_config.json": '{"tokenizer_class": "ElectraTokenizer"}'}
    assert find_encoder(changed(encoder, tmp_path, files)).layers == 2


def test_offline_a_default_encoder_is_not_called_misspelt(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"has not been downloaded.*taxotune fetch") as refusal:
        find_encoder(default_encoders(["what is it"], gpu=False)[0])
    assert "spelling" not in str(refusal.value)


def test_offline_the_default_encoders_that_are_at_hand_are_used(encoder, monkeypatch):
    monkeypatch.setattr(
        "taxotune.experiment.family_selection.default_encoders", lambda *_, **__: ["a/b", encoder]
    )
    found, notes = choose_encoders(SweepSettings(), toy.dataset(toy.rows()), gpu=False)
    assert [one.name for one in found] == [encoder]
    assert len(notes) == 1 and "'a/b'" in notes[0]


def test_a_built_in_type_passes_though_it_names_code_of_its_own(encoder, tmp_path):
    assert find_encoder(changed(encoder, tmp_path, {"config.json": OWN_CODE})).layers == 2


def test_a_module_that_would_be_skipped_is_refused_before_the_sweep(encoder, tmp_path):
    modules = [{"path": "1_LayerNorm", "type": "sentence_transformers.models.LayerNorm"}]
    folder = changed(encoder, tmp_path, {"modules.json": json.dumps(modules)})
    data = toy.dataset(toy.rows())
    with pytest.raises(InputError, match="LayerNorm module"):
        choose_encoders(SweepSettings(encoder=(folder,)), data, gpu=False)
    assert choose_encoders(SweepSettings(encoder=(folder,), families=("bert",)), data, gpu=False)[0]


def test_a_decoder_is_not_pooled_by_its_first_token(encoder, tmp_path):
    folder = changed(encoder, tmp_path, {"config.json": {"is_decoder": True}})
    space = toy.experiment(toy.dataset(toy.rows()), folder).space("bert")
    assert space.ranges["pooling"].values == ("mean",)


def test_a_gated_layer_counts_its_third_matrix(encoder, tmp_path):
    folder = changed(encoder, tmp_path, {"config.json": {"model_type": "modernbert"}})
    assert find_encoder(folder).layer_weights == find_encoder(encoder).layer_weights + 64 * 64
