"""How long texts are in tokens. Planning reads an encoder's small files, and not its weights."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from taxotune.errors import InputError
from taxotune.search_spaces.encoders import Encoder

WORD = re.compile(r"\w+|[^\w\s]")
"""What is a token where the user's own word vectors stand in for an encoder."""
_TEXTS_COUNTED = 300
_CHARACTERS_COUNTED = 20_000


@lru_cache(maxsize=16)
def token_counts(encoder: Encoder | None, texts: tuple[str, ...]) -> np.ndarray:
    """For a sample of `texts`. A very long text is judged by its start."""
    sample = texts[:: 1 + len(texts) // _TEXTS_COUNTED]
    starts = [text[:_CHARACTERS_COUNTED] for text in sample]
    found = _tokenizer(encoder).encode_batch_fast(starts) if encoder else map(WORD.findall, starts)
    scale = np.array([len(text) / _CHARACTERS_COUNTED for text in sample]).clip(min=1)
    return scale * [len(tokens) for tokens in found]


def _tokenizer(encoder: Encoder) -> Tokenizer:
    if file := encoder_file(encoder.name, encoder.revision, "tokenizer.json"):
        tokenizer = Tokenizer.from_file(str(file))
    else:
        # Only transformers, which is slow to import, can build one from older files.
        from transformers import AutoTokenizer

        built = AutoTokenizer.from_pretrained(encoder.name, revision=encoder.revision)
        tokenizer = built.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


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
