"""Reading attention out of a fine-tuned encoder. One text at a time, so no batch can affect it."""

import copy
import threading
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Encoding

from taxotune.classifiers.bert.fine_tuned import Bert, attention_weights
from taxotune.classifiers.encoders import transformer
from taxotune.datasets.rows import Span
from taxotune.errors import InputError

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
    """The text's own tokens, and their weights by Eq. 5."""
    longest = learner.params["max_length"]
    matrix = learner.windower.token_matrix([text], longest)
    tokens = torch.tensor(matrix, device=learner.device)
    learner.network.eval()
    with torch.inference_mode():
        states = transformer.hidden_states(learner.body.encoder, tokens)
        weights = attention_weights(learner.body.scorer(states)[:, :, 0], tokens)[0].cpu().numpy()
    is_text = matrix[0, :, 1] == 1
    return learner.windower.spans(text, longest), weights[is_text].astype(np.float64)


def self_attention(learner: Bert, text: str) -> AttentionMaps:
    model = learner.body.encoder
    positions = getattr(model.config, "max_position_embeddings", 512) // 8 * 8
    # Cut beforehand, so that both copies hold the same tokens.
    each = min(learner.params["max_length"], positions // 2)
    read = text[: learner.windower.characters_read(text, each)]
    encoding = learner.tokenizer.encode(read, read)
    kept = _places_that_fit(encoding, positions)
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
