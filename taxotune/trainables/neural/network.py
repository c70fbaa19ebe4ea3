"""What all neural families share: a body that gives one vector a text, under a head."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor, nn

from taxotune.corpus.taxonomy import LabelMatrix
from taxotune.scoring.tree_scores import Scores, blend_down
from taxotune.store.files import Files
from taxotune.trainables.learner import Learner
from taxotune.trainables.neural.heads import HEADS
from taxotune.trainables.neural.loop import Loop, best_device, mixed_precision, plan_batches
from taxotune.trainables.sparse.features import Features
from taxotune.trainables.texts import Texts

_TOKENS_SCORED_AT_ONCE = 2048
_METADATA_FEATURES = 20_000


@dataclass(frozen=True)
class Inputs:
    """Texts made ready for a body."""

    lengths: NDArray
    batch: Callable[[NDArray], Any]
    """From rows to the body's argument."""


def batches_by_length(lengths: NDArray) -> Iterator[NDArray]:
    """Every row once, with others of similar length. The order shows the typical speed early."""
    order = np.argsort(lengths, kind="stable")
    batch_of_row = np.cumsum(lengths[order]) // _TOKENS_SCORED_AT_ONCE
    batches = np.split(order, np.flatnonzero(np.diff(batch_of_row)) + 1)
    return (batches[index] for index in np.random.default_rng(0).permutation(len(batches)))


def pack_tensors(tensors: dict[str, Tensor]) -> bytes:
    # Copied, since safetensors refuses tied weights that share memory.
    return safetensors.torch.save(
        {name: t.to("cpu", copy=True).contiguous() for name, t in tensors.items()}
    )


class SparseLinear(nn.Module):
    def __init__(self, inputs: int, outputs: int, spread: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(spread * torch.randn(inputs, outputs))

    def forward(self, rows: csr_array) -> Tensor:
        columns, starts, values = (
            torch.tensor(part, dtype=dtype, device=self.weight.device)
            for part, dtype in [
                (rows.indices, torch.long),
                (rows.indptr[:-1], torch.long),
                (rows.data, torch.float),
            ]
        )
        return nn.functional.embedding_bag(
            columns, self.weight, starts, mode="sum", per_sample_weights=values
        )


class NeuralLearner(Learner):
    """A family fills in the four abstract methods, and gets heads, metadata and training."""

    clip_gradients = False
    loop: Loop | None = None
    _progress: Files | None = None

    @abstractmethod
    def prepare(self, texts: Texts) -> nn.Module:
        """Fit whatever reads texts, and return an untrained body, which has a `width`."""

    @abstractmethod
    def inputs(self, texts: Texts) -> Inputs: ...

    @abstractmethod
    def save_preparation(self) -> Files: ...

    @abstractmethod
    def restore_preparation(self, files: Files) -> nn.Module:
        """Undo `save_preparation`, and return a body of the right shape."""

    def rate_of(self, parameter_name: str) -> float:
        return self.params["learning_rate"]

    def train(self, texts: Texts, targets: LabelMatrix, share: float = 1.0) -> None:
        if self.loop is None:
            torch.manual_seed(self.setting.seed)
            self.metadata = Features.of_metadata(self.params, texts, _METADATA_FEATURES)
            self._assemble(self.prepare(texts))
            self.loop = self._new_loop(texts, targets)
            if self._progress:
                self._load_weights(self._progress)
                self.loop.resume(safetensors.torch.load(self._progress.pop("loop.safetensors")))
        setting = self.setting
        self.loop.run(share, setting.deadline, setting.later_runs, setting.after_update)
        if share >= 1:
            self.loop = self._progress = None
            self.network.zero_grad()

    def score(self, texts: Texts) -> Scores:
        inputs = self.inputs(texts)
        logits, head = self._logits_of(inputs, texts), self.head
        log_scores = np.empty((len(texts), len(self.task.tree)), dtype=np.float32)
        self.network.eval()
        with torch.inference_mode(), mixed_precision(self.device):
            for rows in batches_by_length(inputs.lengths):
                log_scores[rows] = head.log_scores(logits(rows)).cpu().numpy()
        return blend_down(log_scores, self.task, 0)

    def save(self) -> Files:
        weights = {"network.safetensors": pack_tensors(self.network.state_dict())}
        return self.save_preparation() | self.metadata.save("metadata") | weights

    def restore(self, files: Files) -> None:
        self.metadata = Features.restore(files, "metadata")
        self._assemble(self.restore_preparation(files))
        self._load_weights(files)

    def save_progress(self) -> Files:
        if self.loop is None:
            return {}
        return {
            "network.safetensors": pack_tensors(self.network.state_dict()),
            "loop.safetensors": pack_tensors(self.loop.progress()),
        }

    def restore_progress(self, files: Files) -> None:
        self._progress = files

    @property
    def device(self) -> torch.device:
        return best_device()

    def _assemble(self, body: Any) -> None:
        weighted = self.params["rare_labels"] == "weights"
        self.body, self.dropout = body, nn.Dropout(self.params["dropout"])
        self.head = HEADS[self.params["head"]](body.width, self.task, weighted=weighted)
        self.metadata_layer = SparseLinear(self.metadata.width, body.width, spread=0)
        parts = {"body": body, "metadata": self.metadata_layer, "dropout": self.dropout}
        self.network = nn.ModuleDict(parts | {"head": self.head}).to(self.device)

    def _load_weights(self, files: Files) -> None:
        self.network.load_state_dict(safetensors.torch.load(files["network.safetensors"]))

    def _logits_of(self, inputs: Inputs, texts: Texts) -> Callable[[NDArray], Tensor]:
        metadata = self.metadata.transform(texts) if self.metadata.blocks else None
        # Bound here and not read from `self`, which would tie the learner and its loop in a
        # cycle that keeps the weights in memory until the next full garbage collection.
        body, layer, dropout, head = self.body, self.metadata_layer, self.dropout, self.head

        def logits(rows: NDArray) -> Tensor:
            vectors = body(inputs.batch(rows))
            if metadata is not None:
                # Scaled up, since each token's weights are updated by only a few rows.
                vectors = vectors + 10 * layer(metadata[rows])
            return head(dropout(vectors))

        return logits

    def _new_loop(self, texts: Texts, targets: LabelMatrix) -> Loop:
        params, inputs, head = self.params, self.inputs(texts), self.head
        logits, truth = self._logits_of(inputs, texts), torch.tensor(targets, device=self.device)
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, parameter in self.network.named_parameters():
            if parameter.requires_grad:
                decay = params["weight_decay"] if parameter.ndim > 1 else 0.0
                groups.setdefault((self.rate_of(name), decay), []).append(parameter)

        def losses(rows: NDArray) -> Tensor:
            # In training a body may give several views of each text, stacked in front.
            views = logits(rows).reshape(-1, len(rows), truth.shape[1])
            return torch.stack([head.loss(view, truth[rows].float()) for view in views]).sum(dim=0)

        odds = None
        if params["rare_labels"] == "oversample":
            rarest = np.where(targets, targets.sum(axis=0), len(targets)).min(axis=1)
            odds = rarest**-0.5
        return Loop(
            self.network,
            [{"params": group, "lr": lr, "weight_decay": wd} for (lr, wd), group in groups.items()],
            losses,
            plan_batches(
                inputs.lengths, params["epochs"], params["batch_size"], self.setting.seed, odds
            ),
            inputs.lengths,
            self.clip_gradients,
        )
