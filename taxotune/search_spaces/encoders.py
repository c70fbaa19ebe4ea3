"""Which pretrained encoders are tried, and how large each is. No weights are fetched here."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from taxotune.errors import InputError

_FOR_ENGLISH = ("sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-mpnet-base-v2")
_MULTILINGUAL = ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",)
_FOR_ENGLISH_ON_A_GPU = (*_FOR_ENGLISH, "google-bert/bert-base-uncased")
_MULTILINGUAL_ON_A_GPU = (*_MULTILINGUAL, "FacebookAI/xlm-roberta-base")
DEFAULT_ENCODERS = _FOR_ENGLISH_ON_A_GPU + _MULTILINGUAL_ON_A_GPU
_ENGLISH_WORDS = frozenset(
    ["the", "of", "and", "to", "is", "you", "it", "for", "with", "what", "my", "how"]
)
# Those words are about a fifth of English prose.
_IS_ENGLISH = 0.15
_SEEMS_ENGLISH = 0.03
_GATED_DECODERS = ("llama", "mistral", "qwen2", "qwen3", "gemma", "gemma2", "gemma3_text", "phi3")
_DECODERS = (*_GATED_DECODERS, "gpt2", "gpt_neo", "gpt_neox", "opt", "bloom")
# Their feed-forward part has three matrices, not two.
_GATED = (*_GATED_DECODERS, "modernbert")
_SENTENCEPIECE_FILES = ("spiece.model", "sentencepiece.bpe.model", "spm.model", "tokenizer.model")
# By model type or by name. Asking transformers about any other tokenizer costs several seconds.
_FAST_TOKENIZERS = re.compile(
    r"(?i)(bert|distilbert|roberta|xlm-?roberta|mpnet|pretrained(?=tokenizerfast))"
    r"(tokenizer(fast)?)?|tokenizersbackend"
)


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
    sentence_length: int | None = None
    """The most tokens of which its makers meant one sentence vector to be made."""
    is_decoder: bool = False


def default_encoders(texts: Sequence[str], *, gpu: bool) -> list[str]:
    """The likelier language goes first, and validation decides unless the texts are English."""
    words = " ".join(texts[:: 1 + len(texts) // 2000]).lower().split()
    share = sum(word in _ENGLISH_WORDS for word in words) / max(1, len(words))
    for_english = _FOR_ENGLISH_ON_A_GPU if gpu else _FOR_ENGLISH
    multilingual = _MULTILINGUAL_ON_A_GPU if gpu else _MULTILINGUAL
    if share >= _IS_ENGLISH:
        return list(for_english)
    is_likely = share >= _SEEMS_ENGLISH or not words
    return [*for_english, *multilingual] if is_likely else [*multilingual, *for_english]


def sentence_encoders(texts: Sequence[str]) -> list[str]:
    """Those of the likelier language alone, for work that has no validation to choose by."""
    is_english = default_encoders(texts, gpu=False)[0] in _FOR_ENGLISH
    return list(_FOR_ENGLISH if is_english else _MULTILINGUAL)


def find_encoder(name: str, revision: str | None = None) -> Encoder:
    folder = Path(name).expanduser()
    if folder.is_dir():
        name = str(folder.resolve())
        revision = None
        config_file = folder / "config.json"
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
    fault = None if name in DEFAULT_ENCODERS else _fault_of(name, revision, config)
    if fault:
        raise InputError(f"The encoder {name!r} {fault}")
    inner = config.get("intermediate_size") or 4 * width
    # RoBERTa's positions start at 2.
    positions = config.get("max_position_embeddings", 512) // 8 * 8
    is_decoder = config.get("is_decoder") or config.get("model_type") in _DECODERS
    is_gated = config.get("model_type") in _GATED
    return Encoder(
        name,
        revision,
        layers,
        width,
        layer_weights=4 * width * width + (3 if is_gated else 2) * width * inner,
        word_weights=config["vocab_size"] * width,
        positions=positions,
        sentence_length=sentence_settings(name, revision).get("max_seq_length"),
        is_decoder=bool(is_decoder),
    )


def sentence_settings(name: str, revision: str | None) -> dict[str, Any]:
    """How sentence-transformers hands a text to the encoder."""

    def saved(path: str) -> dict[str, Any]:
        # Most encoders lack the file, and offline that cannot be told from its not being fetched.
        with suppress(InputError):
            if file := encoder_file(name, revision, path):
                return json.loads(file.read_bytes())
        return {}

    settings = saved("sentence_bert_config.json")
    if settings and not settings.get("max_seq_length"):
        # Its newer versions keep the length with the tokenizer.
        settings["max_seq_length"] = saved("tokenizer_config.json").get("model_max_length")
    return settings


def _needs_its_own_code(config: dict[str, Any]) -> bool:
    """Some name their code though it is built in by now. Others only borrow a built-in type."""
    if not config.get("auto_map"):
        return False
    import transformers

    classes = config.get("architectures")
    is_built_in = classes and all(hasattr(transformers, name) for name in classes)
    return not (is_built_in and config.get("model_type") in transformers.CONFIG_MAPPING)


def _fault_of(name: str, revision: str | None, config: dict[str, Any]) -> str | None:
    """What would fail every trial or, worse, let it train on nonsense."""
    if _needs_its_own_code(config):
        return (
            "needs code of its own (auto_map in its config.json), which taxotune never runs. "
            "Give --encoder a model that transformers has built in."
        )
    folder = Path(name)
    if folder.is_dir() and not [*folder.glob("*.safetensors"), *folder.glob("*.bin")]:
        return "has no weights. Save them into it with model.save_pretrained."
    if _has_a_usual_tokenizer(name, revision, config):
        return None
    import transformers

    transformers.logging.set_verbosity_error()
    try:
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
            name, revision=revision, trust_remote_code=False
        )
    except Exception as error:
        if any(encoder_file(name, revision, file) for file in _SENTENCEPIECE_FILES):
            return (
                "has only a SentencePiece tokenizer, which could not be converted. "
                "That needs: pip install sentencepiece protobuf"
            )
        cause = " ".join(str(error).split())[:200]
        return f"has no tokenizer that loads ({cause}). Save one with tokenizer.save_pretrained."
    if not tokenizer.is_fast:
        return (
            f"has only a slow tokenizer ({type(tokenizer).__name__}), which cannot say where "
            "its tokens stand. Give --encoder a model with a fast one."
        )
    # Without files, transformers makes up a tokenizer of little more than the special tokens.
    if len(tokenizer) < 2 * len(tokenizer.all_special_tokens):
        return (
            "has no tokenizer files, so every word would be unknown to it. "
            "Save them into it with tokenizer.save_pretrained."
        )
    return None


def _has_a_usual_tokenizer(name: str, revision: str | None, config: dict[str, Any]) -> bool:
    def file(file_name: str) -> Path | None:
        with suppress(Exception):
            return encoder_file(name, revision, file_name)
        return None

    described = file("tokenizer_config.json")
    try:
        settings = config | (json.loads(described.read_bytes()) if described else {})
    except (ValueError, TypeError):
        return False
    kind = str(settings.get("tokenizer_class") or settings.get("model_type"))
    is_usual = _FAST_TOKENIZERS.fullmatch(kind) and not settings.get("auto_map")
    return bool(is_usual and (file("vocab.txt") or file("tokenizer.json")))


def _download(name: str, file_name: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, utils

    utils.logging.set_verbosity_error()
    utils.disable_progress_bars()
    return Path(hf_hub_download(name, file_name, revision=revision))


def _fetch_config(name: str, revision: str | None) -> Path:
    try:
        return _download(name, "config.json", revision)
    # The hub client raises its own errors, its HTTP library's, and ValueError for a bad name.
    except Exception as error:
        if name in DEFAULT_ENCODERS:
            raise InputError(
                f"The encoder {name} has not been downloaded, and the Hugging Face hub cannot be "
                f"reached ({type(error).__name__}). Run `taxotune fetch` where it can, "
                "or give --encoder a folder."
            ) from error
        raise InputError(
            f"The encoder {name!r} is neither a folder nor a model that the Hugging Face hub "
            f"serves here ({type(error).__name__}). Check the spelling and the network; "
            f"a name looks like {_FOR_ENGLISH[0]}."
        ) from error


def encoder_file(name: str, revision: str | None, path: str) -> Path | None:
    """One file of a folder or of a model on the hub; `None` if it has no such file."""
    if Path(name).is_dir():
        file = Path(name, path)
        return file if file.is_file() else None
    from huggingface_hub import _CACHED_NO_EXIST, errors, hf_hub_download, try_to_load_from_cache

    try:
        return Path(hf_hub_download(name, path, revision=revision))
    except errors.LocalEntryNotFoundError as error:
        # A mirror says that a file is absent with a bare 404, which the client takes for no answer.
        answer = getattr(error.__cause__, "response", None)
        if answer is not None and answer.status_code == 404:
            return None
        # The hub did not answer. The cache may remember that it once said there is no such file.
        if try_to_load_from_cache(name, path, revision=revision) is _CACHED_NO_EXIST:
            return None
        raise InputError(
            f"The file {path} of the encoder {name} has not been downloaded, and the Hugging Face "
            "hub cannot be reached. Go online once, or give --encoder a folder."
        ) from error
    except errors.EntryNotFoundError:
        return None
