"""What all neural families share: a body that gives one vector a text, under a head."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from taxotune.classifiers.bert.dropout import use_quick_dropout
from taxotune.classifiers.bert.loop import (
    Loop,
    batches_by_length,
    mixed_precision,
    plan_batches,
)
from taxotune.classifiers.bert.metadata_layer import MetadataLayer
from taxotune.classifiers.devices import best_device, within_memory
from taxotune.classifiers.heads import HEADS
from taxotune.classifiers.learner import Learner
from taxotune.classifiers.metadata_reader import MetadataReader
from taxotune.classifiers.texts import Texts
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.metrics.tree_scores import Scores, blend_down
from taxotune.storage.files import Files

Losses = Callable[[Tensor, int], Tensor]
"""See `Loop.losses`."""


@dataclass(frozen=True)
class NetworkInputs:
    """Texts made ready for a body."""

    lengths: NDArray
    batch: Callable[[Tensor, int], Any]
    """From rows, and the positions that hold the longest of them, to the body's argument."""


def pack_tensors(tensors: dict[str, Tensor]) -> bytes:
    # safetensors refuses tied weights, which share memory. A copy of all could take gigabytes.
    users = Counter(tensor.untyped_storage().data_ptr() for tensor in tensors.values())
    return safetensors.torch.save(
        {
            name: t.to("cpu", copy=users[t.untyped_storage().data_ptr()] > 1).contiguous()
            for name, t in tensors.items()
        }
    )


def for_every_row(
    output: Callable[[Tensor, int], Tensor], lengths: NDArray, device: torch.device
) -> NDArray[np.float32]:
    """Without gradients, in batches of similar lengths that fit in memory."""

    @torch.inference_mode()
    def output_for(rows: NDArray) -> NDArray:
        return output(torch.tensor(rows, device=device), lengths[rows].max()).float().cpu().numpy()

    found = None
    for batch in batches_by_length(lengths):
        for rows, part in within_memory(batch, output_for):
            if found is None:
                found = np.empty((len(lengths), part.shape[1]), np.float32)
            found[rows] = part
    assert found is not None
    return found


class NeuralLearner(Learner):
    """A family fills in the four abstract methods, and gets heads, metadata and training."""

    discloses = (
        "Trained weights, which can have memorised some texts. Which words occur, unless it has a "
        "pretrained encoder. Hashes of any metadata, and the names of any metadata vectors."
    )
    keeps_rows = False
    clip_gradients = False
    replayable = False
    """See `Loop.replayable`."""
    bfloat16_on_cpu = False
    loop: Loop | None = None
    _progress: Files | None = None

    @abstractmethod
    def prepare(self, texts: Texts) -> nn.Module:
        """Fit whatever reads texts, and return an untrained body, which has a `width`."""

    @abstractmethod
    def inputs(self, texts: Texts) -> NetworkInputs: ...

    @abstractmethod
    def save_preparation(self) -> Files: ...

    @abstractmethod
    def restore_preparation(self, files: Files) -> nn.Module:
        """Undo `save_preparation`, and return a body of the right shape."""

    def rate_of(self, parameter_name: str) -> float:
        return self.params["learning_rate"]

    def with_own_losses(self, losses: Losses, texts: Texts) -> Losses:
        """The head's `losses`, and whatever else the family learns from."""
        return losses

    def new_head(self, width: int, *, weighted: bool) -> Any:
        """A module with the `losses` and `predict` of a `Head`."""
        return HEADS[self.params["head"]](width, self.task, weighted=weighted)

    def start_head(self, texts: Texts, targets: LabelMatrix) -> None:
        """Called before the first update."""

    def train(self, texts: Texts, targets: LabelMatrix, share: float = 1.0) -> None:
        if self.loop is None:
            torch.manual_seed(self.context.seed)
            self.metadata = MetadataReader.fit(self.params, texts, self.context.metadata_vectors)
            self._assemble(self.prepare(texts))
            self.loop = self._new_loop(texts, targets)
            if self._progress:
                self._load_weights(self._progress)
                self.loop.resume(safetensors.torch.load(self._progress.pop("loop.safetensors")))
            else:
                self.start_head(texts, targets)
        context = self.context
        self.loop.run(share, context.deadline, context.later_runs, context.after_update)
        if share >= 1:
            self.loop = None
            self._progress = None

    def score(self, texts: Texts) -> Scores:
        self.network.eval()
        outputs = self.body_outputs(texts)
        with_metadata = self._with_metadata(texts)
        device = self.device

        def scores_of(rows: Tensor, width: int) -> Tensor:
            with mixed_precision(device):
                batch = with_metadata(outputs.batch(rows, width), rows)
            # In bf16 the head would round close scores to ties, and answer unlike a CPU.
            return self.head.predict(batch.float())

        return blend_down(for_every_row(scores_of, outputs.lengths, device), self.task, 0)

    def body_outputs(self, texts: Texts) -> NetworkInputs:
        """For scoring: each batch is what the body gives."""
        inputs = self.inputs(texts)
        return replace(inputs, batch=lambda rows, width: self.body(inputs.batch(rows, width)))

    def save(self) -> Files:
        weights = {"network.safetensors": pack_tensors(self.network.state_dict())}
        return self.save_preparation() | self.metadata.save() | weights

    def restore(self, files: Files) -> None:
        self.metadata = MetadataReader.restore(files)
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
        self.body = body
        self.head = self.new_head(body.width, weighted=weighted)
        parts = {
            "body": body,
            "metadata": MetadataLayer(self.metadata, body.width),
            "dropout": nn.Dropout(self.params["dropout"]),
            "head": self.head,
        }
        self.network = nn.ModuleDict(parts).to(self.device)
        use_quick_dropout(self.network)

    def _load_weights(self, files: Files) -> None:
        self.network.load_state_dict(safetensors.torch.load(files["network.safetensors"]))

    def _with_metadata(self, texts: Texts) -> Callable[[Tensor, Tensor], Tensor]:
        """From the body's vectors and their rows to what the head takes."""
        metadata = [torch.tensor(part, device=self.device) for part in self.metadata.read(texts)]
        layer = self.network["metadata"]
        dropout = self.network["dropout"]

        def added(vectors: Tensor, rows: Tensor) -> Tensor:
            if metadata:
                vectors = vectors + layer(*(part[rows] for part in metadata))
            return dropout(vectors)

        return added

    def _new_loop(self, texts: Texts, targets: LabelMatrix) -> Loop:
        params = self.params
        inputs = self.inputs(texts)
        # Bound here and not read from `self`, which would tie the learner and its loop in a
        # cycle that keeps the weights in memory until the next full garbage collection.
        body = self.body
        head = self.head
        with_metadata = self._with_metadata(texts)
        truth = torch.tensor(targets, device=self.device)
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, parameter in self.network.named_parameters():
            if parameter.requires_grad:
                decay = params["weight_decay"] if parameter.ndim > 1 else 0.0
                groups.setdefault((self.rate_of(name), decay), []).append(parameter)

        def losses(rows: Tensor, width: int) -> Tensor:
            vectors = with_metadata(body(inputs.batch(rows, width)), rows)
            return head.losses(vectors, truth[rows].float())

        odds = None
        if params["rare_labels"] == "oversample":
            rarest = np.where(targets, targets.sum(axis=0), len(targets)).min(axis=1)
            odds = rarest**-0.5
        return Loop(
            self.network,
            [{"params": group, "lr": lr, "weight_decay": wd} for (lr, wd), group in groups.items()],
            self.with_own_losses(losses, texts),
            plan_batches(
                inputs.lengths, params["epochs"], params["batch_size"], self.context.seed, odds
            ),
            inputs.lengths,
            self.clip_gradients,
            self.replayable,
            self.bfloat16_on_cpu,
        )
