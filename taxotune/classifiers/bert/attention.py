"""Reading attention out of a fine-tuned encoder. One text at a time, so no batch can affect it."""

import copy
import threading
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from tokenizers import Encoding

from taxotune.classifiers.bert.fine_tuned import Bert
from taxotune.classifiers.bert.loop import batches_by_length
from taxotune.classifiers.encoders import transformer
from taxotune.classifiers.encoders.tokenizing import token_counts
from taxotune.datasets.rows import Span
from taxotune.errors import InputError
from taxotune.metrics import words
from taxotune.search_spaces.bert import reading_of, windows_read

_TWINS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
_TWINS_LOCK = threading.Lock()


@dataclass(frozen=True)
class AttentionMaps:
    maps: NDArray
    """Layers x heads x queries x keys, for the text paired with itself."""
    spans: list[Span]
    """Where each token stands in the text; empty for special tokens."""
    tokens: list[str]


def pooler_weights(learner: Bert, text: str) -> tuple[list[Span], NDArray]:
    """The text's own tokens, and their weights by Eq. 5 over all its windows."""
    reading = reading_of(learner.params)
    matrix = learner.windower.cut([text], *reading).tokens
    scores = np.empty(matrix.shape[:2])
    learner.network.eval()
    for rows in batches_by_length(token_counts(matrix)):
        tokens = torch.tensor(matrix[rows], device=learner.device)
        with torch.inference_mode():
            states = transformer.hidden_states(learner.body.encoder, tokens)
            scores[rows] = learner.body.token_scores(states, tokens).cpu().numpy()
    return learner.windower.spans(text, *reading), softmax(scores)[matrix[:, :, 1] == 1]


def attention_received(learner: Bert, text: str) -> tuple[list[Span], NDArray]:
    """The tokens of every passage, and their weights by Eq. 3."""
    spans: list[Span] = []
    weights = []
    for start, end in _passages(learner, text, windows_read(learner.params)):
        found = self_attention(learner, text[start:end])
        spans += [(start + a, start + b) if a < b else (0, 0) for a, b in found.spans]
        weights.append(words.attention_received(found.maps))
    return spans, np.concatenate(weights)


def _passages(learner: Bert, text: str, most: int | None) -> list[Span]:
    """Each is short enough to be paired with itself."""
    each = min(learner.params["max_length"], _positions(learner) // 2)
    return learner.windower.passages(text, each)[:most]


def _positions(learner: Bert) -> int:
    return getattr(learner.body.encoder.config, "max_position_embeddings", 512) // 8 * 8


def self_attention(learner: Bert, text: str) -> AttentionMaps:
    """Of the text's first passage."""
    model = learner.body.encoder
    # Cut beforehand, so that both copies hold the same tokens.
    read = text[slice(*_passages(learner, text, 1)[0])]
    encoding = learner.tokenizer.encode(read, read)
    kept = _places_that_fit(encoding, _positions(learner))
    inputs = {"input_ids": np.take(encoding.ids, kept).tolist()}
    if getattr(model.config, "type_vocab_size", 1) > 1:
        inputs["token_type_ids"] = np.take(encoding.type_ids, kept).tolist()
    batch = {name: torch.tensor([ids], device=learner.device) for name, ids in inputs.items()}
    with torch.inference_mode():
        layers = _with_maps(model)(**batch, output_attentions=True).attentions
    if not layers:
        raise InputError(
            f"{learner.params['encoder']} gives no attention maps. Use --method occlusion."
        )
    pairs = zip(encoding.offsets, encoding.sequence_ids, strict=True)
    spans = [(0, 0) if sequence is None else span for span, sequence in pairs]
    maps = torch.cat(layers).cpu().numpy().astype(np.float64)
    tokens = encoding.tokens
    return AttentionMaps(maps, [spans[place] for place in kept], [tokens[place] for place in kept])


def _places_that_fit(pair: Encoding, positions: int) -> list[int]:
    """A pair that is too long loses the end of its second text, and keeps what closes it."""
    places = list(range(len(pair)))
    excess = len(pair) - positions
    if excess > 0:
        end = 1 + max(place for place, part in enumerate(pair.sequence_ids) if part is not None)
        del places[end - excess : end]
    return places


def _with_maps(model: Any) -> Any:
    """A twin over the same weights. SDPA gives no maps, and other threads may be using `model`."""
    with _TWINS_LOCK:
        if model not in _TWINS:
            shared = {id(tensor): tensor for tensor in (*model.parameters(), *model.buffers())}
            _TWINS[model] = copy.deepcopy(model, shared).eval()
            _TWINS[model].set_attn_implementation("eager")
        return _TWINS[model]
