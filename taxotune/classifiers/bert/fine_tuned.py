"""The `bert` and `bert-attention` families: a fine-tuned encoder under a pooler."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor

from taxotune.classifiers.bert import freezing
from taxotune.classifiers.bert.centres import rows_for_centres, start_at_centres
from taxotune.classifiers.bert.loop import mixed_precision
from taxotune.classifiers.bert.network import Losses, NetworkInputs, NeuralLearner, for_every_row
from taxotune.classifiers.bert.poolers import (
    AttentionPooler,
    FirstTokenPooler,
    MeanPooler,
    Pooler,
    TextBatch,
    of_own_tokens,
)
from taxotune.classifiers.encoders import transformer
from taxotune.classifiers.encoders.tokenizing import Windower, Windows, token_counts
from taxotune.classifiers.encoders.transformer import Batch
from taxotune.classifiers.heads import HEADS, Head
from taxotune.classifiers.label_texts import label_rows
from taxotune.classifiers.texts import Texts
from taxotune.datasets.matrices import dense
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.metrics.words import overlaps
from taxotune.search_spaces.bert import (
    frozen_layers,
    keeps_frozen_states,
    reading_of,
    starts_at_centres,
    windows_read,
)
from taxotune.search_spaces.processor import gains_by_bfloat16
from taxotune.storage.files import Files

_WEIGHT_OF_MARKS = 2.0
# As a multiple of the head's: unlike a head at the centres, the metadata's weights start at zero.
_METADATA_RATE = 10


class Bert(NeuralLearner):
    clip_gradients = True
    _pool_with_frozen_states = ""

    @property
    def tokenizer(self) -> Tokenizer:
        return self.windower.tokenizer

    def pooler(self, model: Any) -> Pooler:
        return FirstTokenPooler(model) if self.params["pooling"] == "cls" else MeanPooler(model)

    def prepare(self, texts: Texts) -> Pooler:
        name = self.params["encoder"]
        source = (name, self.context.revisions.get(name))
        self.windower = Windower(transformer.pretrained_tokenizer(*source))
        model = transformer.pretrained_model(*source)
        frozen = frozen_layers(self.params, model.config.num_hidden_layers)
        freezing.freeze(model, frozen, train_word_vectors=self.params["train_word_vectors"])
        pool = self._windows(texts.whole_pool(), self._windows_trained)
        self.replayable = transformer.is_plain(model) and len(pool.tokens) == len(pool.counts)
        self.bfloat16_on_cpu = gains_by_bfloat16(model.config.hidden_size)
        if transformer.is_plain(model) and self.params["train_word_vectors"]:
            freezing.train_used_word_vectors_only(model, pool.take(texts.rows).tokens)
        elif transformer.is_plain(model) and frozen:
            tokens = token_counts(pool.tokens).sum()
            if keeps_frozen_states(tokens, model.config.hidden_size):
                self._pool_with_frozen_states = texts.pool_digest
        return self.pooler(model)

    def new_head(self, width: int, *, weighted: bool) -> Head:
        kind = HEADS[self.params["head"]]
        return kind(width, self.task, weighted=weighted, centred=starts_at_centres(self.params))

    def start_head(self, texts: Texts, targets: LabelMatrix) -> None:
        if self.params.get("head_start") == "random":
            self.head.start_at_random()
        if not starts_at_centres(self.params):
            return
        self.network.eval()
        rows, sampled = rows_for_centres(targets)
        named, used = label_rows(self.context, names=True)
        parts = [part for part in (texts.take(rows), texts.others(named).take(used)) if len(part)]
        vectors = np.vstack([self._vectors(part, self._windows_trained) for part in parts])
        labels = np.vstack([targets[rows], dense(self.task.targets(named))[used]])
        on_device = partial(torch.tensor, dtype=torch.float32, device=self.device)
        start_at_centres(self.head, on_device(vectors), on_device(labels), sampled)

    def train(self, texts: Texts, targets: LabelMatrix, share: float = 1.0) -> None:
        super().train(texts, targets, share)
        if share >= 1:
            freezing.put_word_vectors_back(self.body.encoder)

    def rate_of(self, parameter_name: str) -> float:
        if parameter_name.startswith("metadata.") and starts_at_centres(self.params):
            return _METADATA_RATE * self.params["head_learning_rate"]
        pretrained = parameter_name.startswith("body.encoder.")
        return self.params["learning_rate" if pretrained else "head_learning_rate"]

    def inputs(self, texts: Texts) -> NetworkInputs:
        windows = self._windows(texts, self._windows_trained)
        by_window = self._window_inputs(texts, windows)
        places_of = _places_on(windows, self.device)

        def batch(rows: Tensor, width: int) -> TextBatch:
            places, belongs = places_of(rows)
            return TextBatch(by_window.batch(places, width), belongs)

        return NetworkInputs(np.add.reduceat(by_window.lengths, windows.firsts), batch)

    def body_outputs(self, texts: Texts) -> NetworkInputs:
        vectors = torch.tensor(self._vectors(texts, windows_read(self.params)), device=self.device)
        return NetworkInputs(np.ones(len(texts)), lambda rows, _: vectors[rows])

    def characters_read(self, text: str) -> int:
        return self.windower.characters_read(text, *reading_of(self.params))

    def save_preparation(self) -> Files:
        return transformer.save_architecture(self.body.encoder) | self.windower.save()

    def restore_preparation(self, files: Files) -> Pooler:
        self.windower = Windower.restore(files)
        return self.pooler(transformer.restore_architecture(files))

    @property
    def _windows_trained(self) -> int:
        return self.params.get("windows", 1)

    def _vectors(self, texts: Texts, most: int | None) -> NDArray[np.float32]:
        """Windows are run apart from their texts, so that no text is too long for the memory."""
        windows = self._windows(texts, most)
        inputs = self._window_inputs(texts, windows)
        device = self.device

        def vectors_and_weights(rows: Tensor, width: int) -> Tensor:
            with mixed_precision(device, on_cpu=self.bfloat16_on_cpu and texts.for_training):
                vectors, log_weights = self.body.by_window(inputs.batch(rows, width))
            return torch.column_stack([vectors.float(), log_weights])

        found = for_every_row(vectors_and_weights, inputs.lengths, device)
        return windows.joined(found[:, :-1], found[:, -1])

    def _windows(self, texts: Texts, most: int | None) -> Windows:
        length = self.params["max_length"]
        # Not `per_text`, since the longest text of all sets the matrix's width.
        pool: tuple[Any, ...] = texts.whole_pool().shared(
            ("windows", self.params["encoder"], length, most),
            lambda: tuple(self.windower.cut(texts.pool, length, most)),
        )
        return Windows(*pool).take(texts.rows)

    def _window_inputs(self, texts: Texts, windows: Windows) -> NetworkInputs:
        """With a row for each of `windows`, which are those of `texts`."""
        lengths = token_counts(windows.tokens)
        tokens = torch.tensor(windows.tokens, device=self.device)
        is_kept = texts.for_training and texts.pool_digest == self._pool_with_frozen_states
        if not is_kept or windows.counts.max() > self._windows_trained:
            return NetworkInputs(lengths, lambda rows, width: Batch(tokens[rows, :width]))
        model = self.body.encoder
        frozen = frozen_layers(self.params, model.config.num_hidden_layers)
        pool = self._windows(texts.whole_pool(), self._windows_trained)
        settings = self.params["encoder"], self.params["max_length"], self._windows_trained, frozen
        states, starts = texts.whole_pool().shared(
            ("frozen states", *settings),
            partial(freezing.states_below, model, pool.tokens, frozen, self.context.deadline),
        )
        below = freezing.reader_of(states, starts[pool.places(texts.rows)], self.device)

        def batch(rows: Tensor, width: int) -> Batch:
            own = tokens[rows, :width]
            return Batch(own, slice(frozen, None), below(rows, own.shape[1]))

        return NetworkInputs(lengths, batch)


class BertAttention(Bert):
    def pooler(self, model: Any) -> Pooler:
        return AttentionPooler(model, as_published=not starts_at_centres(self.params))

    def with_own_losses(self, losses: Losses, texts: Texts) -> Losses:
        """The cross-entropy of the attention, against equal weights on what people marked."""
        if not texts.rationales:
            return losses
        scorer = self.body.scorer
        windows = self._windows(texts, self._windows_trained)
        places_of = _places_on(windows, self.device)
        tokens = torch.tensor(windows.tokens, device=self.device)
        wanted = torch.tensor(self._marked_shares(texts, windows), device=self.device)

        def with_marks(rows: Tensor, width: int) -> Tensor:
            found: list[Tensor] = []
            with scorer.register_forward_hook(lambda _, __, output: found.append(output)):
                of_labels = losses(rows, width)
            places, belongs = places_of(rows)
            scores = of_own_tokens(found[0][:, :, 0], tokens[places, :width])
            shares = wanted[places, :width]
            totals = scores.logsumexp(dim=1)
            marked = (shares * scores.nan_to_num(neginf=0)).sum(dim=1)
            has_marks = shares.sum(dim=1)
            if belongs is not None:
                totals = totals.masked_fill(~belongs, -torch.inf).logsumexp(dim=1)
                marked = (belongs * marked).sum(dim=1)
                has_marks = (belongs * has_marks).sum(dim=1)
            return of_labels + _WEIGHT_OF_MARKS * (has_marks * totals - marked)

        return with_marks

    def _marked_shares(self, texts: Texts, windows: Windows) -> NDArray:
        """Windows x positions. A text with no marks in these windows has only zeros."""
        shares = np.zeros(windows.tokens.shape[:2], dtype=np.float32)
        rows = zip(texts.rows.tolist(), texts.strings, windows.firsts, windows.counts, strict=True)
        for row, text, first, count in rows:
            if marks := texts.rationales.get(row):
                spans = self.windower.spans(text, self.params["max_length"], count)
                marked = overlaps(spans, marks).any(axis=1)
                own = slice(first, first + count)
                shares[own][windows.tokens[own, :, 1] == 1] = marked / max(1, marked.sum())
        return shares


def _places_on(
    windows: Windows, device: torch.device
) -> Callable[[Tensor], tuple[Tensor, Tensor | None]]:
    """From some texts to the places of their windows, and to `TextBatch.belongs`."""
    if len(windows.tokens) == len(windows.counts):
        return lambda rows: (rows, None)
    owners = torch.tensor(np.arange(len(windows.counts)).repeat(windows.counts), device=device)

    def places_of(rows: Tensor) -> tuple[Tensor, Tensor]:
        belongs = rows[:, None] == owners
        places = belongs.any(dim=0).nonzero()[:, 0]
        return places, belongs[:, places]

    return places_of
