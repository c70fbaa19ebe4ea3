"""Which pretrained encoders are tried, and how large each is. Only configs are fetched here."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from taxotune.errors import InputError

_ON_CPU = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)
_ON_GPU = (
    "sentence-transformers/all-mpnet-base-v2",
    "google-bert/bert-base-uncased",
    "FacebookAI/xlm-roberta-base",
)
_ENGLISH_WORDS = frozenset(
    ["the", "of", "and", "to", "is", "you", "it", "for", "with", "what", "my", "how"]
)
_SEEMS_ENGLISH = 0.03


@dataclass(frozen=True)
class Encoder:
    name: str
    """A hub name, or the absolute path of a folder."""
    revision: str | None
    layers: int
    width: int
    layer_weights: int
    word_weights: int
    positions: int


def default_encoders(texts: Sequence[str], *, gpu: bool) -> list[str]:
    """The multilingual one goes first unless the texts seem English. Validation decides."""
    words = " ".join(texts[:: 1 + len(texts) // 2000]).lower().split()
    english = sum(word in _ENGLISH_WORDS for word in words) >= _SEEMS_ENGLISH * len(words)
    *for_english, multilingual = _ON_GPU if gpu else _ON_CPU
    return [*for_english, multilingual] if english else [multilingual, *for_english]


def find_encoder(name: str, revision: str | None = None) -> Encoder:
    if (folder := Path(name).expanduser()).is_dir():
        name, revision, config_file = str(folder.resolve()), None, folder / "config.json"
    else:
        config_file = _fetch_config(name, revision)
        revision = config_file.parent.name
    try:
        config = json.loads(config_file.read_bytes())
        # DistilBERT and GPT-2 have names of their own for these.
        layers = config.get("num_hidden_layers") or config.get("n_layers") or config["n_layer"]
        width = config.get("hidden_size") or config.get("dim") or config["n_embd"]
        usable = "vocab_size" in config and not config.get("is_encoder_decoder")
    except (OSError, ValueError, KeyError):
        usable = False
    if not usable:
        raise InputError(
            f"The encoder {name!r} has no config.json of a text encoder. "
            "Give --encoder a BERT-like model: a hub name, or a folder from save_pretrained."
        )
    inner = config.get("intermediate_size") or 4 * width
    # RoBERTa's positions start at 2.
    positions = config.get("max_position_embeddings", 512) // 8 * 8
    weights = 4 * width * width + 2 * width * inner
    return Encoder(name, revision, layers, width, weights, config["vocab_size"] * width, positions)


def _fetch_config(name: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, utils

    utils.logging.set_verbosity_error()
    utils.disable_progress_bars()
    try:
        return Path(hf_hub_download(name, "config.json", revision=revision))
    # The hub client raises its own errors, its HTTP library's, and ValueError for a bad name.
    except Exception as error:
        raise InputError(
            f"The encoder {name!r} is neither a folder nor a model that the Hugging Face hub "
            f"serves here ({type(error).__name__}). Check the spelling and the network; "
            f"a name looks like {_ON_CPU[0]}."
        ) from error
