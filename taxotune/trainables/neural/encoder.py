"""A pretrained encoder and its tokenizer, from the hub, a folder or a saved model."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer
from torch import Tensor, nn

from taxotune.store.files import Files

PADDING = -1

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@lru_cache(maxsize=4)
def pretrained_tokenizer(name: str, revision: str | None) -> Tokenizer:
    return transformers.AutoTokenizer.from_pretrained(name, revision=revision).backend_tokenizer


def pretrained_model(name: str, revision: str | None) -> Any:
    # A half-precision checkpoint would load as such, and train to NaN.
    return transformers.AutoModel.from_pretrained(name, revision=revision, dtype=torch.float32)


def save_architecture(model: Any, tokenizer: Tokenizer) -> Files:
    config = {key: v for key, v in model.config.to_dict().items() if key != "_name_or_path"}
    return {
        "encoder.json": json.dumps(config).encode(),
        "tokenizer.json": tokenizer.to_str().encode(),
    }


def restore_architecture(files: Files) -> tuple[Any, Tokenizer]:
    config = transformers.AutoConfig.for_model(**json.loads(files["encoder.json"]))
    model = transformers.AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False)
    return model, Tokenizer.from_str(files["tokenizer.json"].decode())


def encode(tokenizer: Tokenizer, texts: Sequence[Any], max_length: int) -> list[Encoding]:
    """`texts` holds strings, or pairs of them."""
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_length)
    # A text that says "[SEP]" is just text.
    tokenizer.encode_special_tokens = True
    return tokenizer.encode_batch(list(texts))


def characters_read(tokenizer: Tokenizer, text: str, max_length: int) -> int:
    (encoding,) = encode(tokenizer, [text], max_length)
    return max(end for _, end in encoding.offsets) if len(encoding) == max_length else len(text)


def token_matrix(tokenizer: Tokenizer, texts: Sequence[str], max_length: int) -> NDArray[np.int32]:
    return as_matrix(encode(tokenizer, texts, max_length))


def as_matrix(encodings: Sequence[Encoding]) -> NDArray[np.int32]:
    """Texts x positions x (token id, whether it is part of the text), filled up with `PADDING`."""
    matrix = np.full((len(encodings), max(1, *map(len, encodings)), 2), PADDING, dtype=np.int32)
    # Tokenizers that add no special tokens give nothing for an empty text.
    matrix[:, 0] = 0
    for row, encoding in zip(matrix, encodings, strict=True):
        row[: len(encoding), 0] = encoding.ids
        row[: len(encoding), 1] = [sequence is not None for sequence in encoding.sequence_ids]
    return matrix


def token_counts(tokens: NDArray) -> NDArray:
    return (tokens[:, :, 0] != PADDING).sum(axis=1)


def hidden_states(model: Any, tokens: Tensor) -> Tensor:
    present = tokens[:, :, 0] != PADDING
    ids = tokens[:, :, 0].where(present, getattr(model.config, "pad_token_id", None) or 0)
    return model(input_ids=ids.long(), attention_mask=present).last_hidden_state


def mean_pool(states: Tensor, tokens: Tensor) -> Tensor:
    present = tokens[:, :, :1] != PADDING
    return (states * present).sum(dim=1) / present.sum(dim=1)


def freeze(model: Any, trained_share: float, *, train_word_vectors: bool) -> None:
    """Train only the top share of the layers, and perhaps the word vectors."""
    depth = model.config.num_hidden_layers
    stacks = (m for m in model.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)
    layers, trained = next(stacks, None), max(1, round(trained_share * depth))
    if layers is not None and trained < depth:
        model.requires_grad_(False)
        layers[-trained:].requires_grad_(True)
    model.get_input_embeddings().requires_grad_(train_word_vectors)
