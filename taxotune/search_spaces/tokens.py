"""How long texts are in tokens. Planning reads an encoder's small files, and not its weights."""

import re
from functools import lru_cache

import numpy as np
from tokenizers import Tokenizer

from taxotune.search_spaces.encoders import Encoder, encoder_file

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
