"""A pretrained encoder and its tokenizer, from the hub, a folder or a saved model."""

import copy
import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer
from torch import Tensor

from taxotune.classifiers.encoders.windows import tokenizer_from

PADDING = -1
# Encoders that are embeddings and then a stack of like layers, with the stack's attribute.
_PLAIN_STACKS = dict.fromkeys(["bert", "roberta", "xlm-roberta", "mpnet"], "encoder") | {
    "distilbert": "transformer"
}

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def pretrained_tokenizer(name: str, revision: str | None) -> Tokenizer:
    return tokenizer_from(tokenizer_json(name, revision))


@lru_cache(maxsize=4)
def tokenizer_json(name: str, revision: str | None) -> str:
    """The same text as a saved model holds, so that both come to one tokenizer in memory."""
    loaded = transformers.AutoTokenizer.from_pretrained(
        name, revision=revision, trust_remote_code=False
    ).backend_tokenizer
    loaded.no_padding()
    loaded.no_truncation()
    return loaded.to_str()


def pretrained_model(name: str, revision: str | None) -> Any:
    # Loading can draw random numbers, and a trial that finds its work in the cache loads nothing.
    with torch.random.fork_rng(devices=[]):
        # A half-precision checkpoint would load as such, and train to NaN.
        return transformers.AutoModel.from_pretrained(
            name, revision=revision, dtype=torch.float32, trust_remote_code=False
        )


def save_architecture(model: Any, tokenizer: Tokenizer) -> dict[str, bytes]:
    config = {key: v for key, v in model.config.to_dict().items() if key != "_name_or_path"}
    return {
        "encoder.json": json.dumps(config).encode(),
        "tokenizer.json": tokenizer.to_str().encode(),
    }


def restore_architecture(files: dict[str, bytes]) -> tuple[Any, Tokenizer]:
    config = transformers.AutoConfig.for_model(**json.loads(files["encoder.json"]))
    model = transformers.AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False)
    return model, tokenizer_from(files["tokenizer.json"].decode())


class Tokens:
    """A text's tokens up to a length. The special ones that close it are kept.

    The tokenizer could cut them itself, but only by a setting that all threads would share.
    """

    def __init__(self, encoding: Encoding, max_length: int) -> None:
        self._encoding, self._cut = encoding, slice(0, 0)
        if (extra := len(encoding) - max_length) > 0:
            parts = encoding.sequence_ids
            end = next(end for end in range(len(parts), 0, -1) if parts[end - 1] is not None)
            self._cut = slice(end - extra, end)

    def __len__(self) -> int:
        return len(self._encoding) - (self._cut.stop - self._cut.start)

    def __getattr__(self, field: str) -> list[Any]:
        """Any list that `Encoding` has, such as `ids` or `offsets`."""
        values = getattr(self._encoding, field)
        del values[self._cut]
        return values


def encode(tokenizer: Tokenizer, texts: Sequence[Any], max_length: int) -> list[Tokens]:
    """`texts` holds strings, or pairs of them. `tokenizer` comes from `tokenizer_from`."""
    return [Tokens(encoding, max_length) for encoding in tokenizer.encode_batch(list(texts))]


def characters_read(tokenizer: Tokenizer, text: str, max_length: int) -> int:
    (encoding,) = encode(tokenizer, [text], max_length)
    if len(encoding) < max_length:
        return len(text)
    return max(end for _, end in encoding.offsets)


def token_matrix(tokenizer: Tokenizer, texts: Sequence[str], max_length: int) -> NDArray[np.int32]:
    return as_matrix(encode(tokenizer, texts, max_length))


def as_matrix(encodings: Sequence[Tokens]) -> NDArray[np.int32]:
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


def is_plain(model: Any) -> bool:
    """Whether it can be run in parts. Any other encoder is run whole, which is slower."""
    return model.config.model_type in _PLAIN_STACKS and not getattr(model.config, "is_decoder", 0)


class Batch(NamedTuple):
    """The arguments of `hidden_states`."""

    tokens: Tensor
    layers: slice = slice(None)
    below: Tensor | None = None


def hidden_states(
    model: Any, tokens: Tensor, layers: slice = slice(None), below: Tensor | None = None
) -> Tensor:
    """The states after `layers`. `below` holds those before them, unless they start at 0."""
    present = tokens[:, :, 0] != PADDING
    ids = (
        tokens[:, :, 0].long().masked_fill(~present, getattr(model.config, "pad_token_id", 0) or 0)
    )
    if not is_plain(model):
        return model(input_ids=ids, attention_mask=present).last_hidden_state
    states = model.embeddings(input_ids=ids) if below is None else below
    # Given a mask of two dimensions, transformers waits for the device to see if it is needed.
    mask = states.new_zeros(present.shape).masked_fill(~present, -torch.inf)[:, None, None]
    stack = getattr(model, _PLAIN_STACKS[model.config.model_type])
    if layers != slice(None):
        # A second stack over the same weights, since other threads may be running the first.
        stack = copy.copy(stack)
        stack._modules = stack._modules | {"layer": stack.layer[layers]}
    return stack(states, attention_mask=mask)[0]


def mean_pool(states: Tensor, tokens: Tensor) -> Tensor:
    present = tokens[:, :, :1] != PADDING
    return (states * present).sum(dim=1) / present.sum(dim=1)
