"""`DIR/audit`: what `audit` worked out for the rows that the sweep never held out."""

from typing import Any

from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.metrics.tree_scores import Scores
from taxotune.storage.files import pack_arrays, unpack_arrays
from taxotune.storage.sweep_folder import SweepFolder


class AuditFolder:
    def __init__(self, sweep: SweepFolder) -> None:
        self._folder = sweep.folder / "audit"

    def has_scores(self, trial: int) -> bool:
        return self._folder.has(f"{trial}.safetensors")

    def scores(self, trial: int) -> Scores | None:
        return self._matrix(str(trial))

    def put_scores(self, trial: int, scores: Scores) -> None:
        self._put_matrix(str(trial), scores)

    def labels(self) -> LabelMatrix | None:
        """For every row, from models that did not train on it."""
        return self._matrix("labels")

    def put_labels(self, labels: LabelMatrix) -> None:
        self._put_matrix("labels", labels)

    def _matrix(self, name: str) -> Any:
        found = self._folder.read_if_whole(f"{name}.safetensors", unpack_arrays)
        return found and found["matrix"]

    def _put_matrix(self, name: str, matrix: Any) -> None:
        self._folder.write(f"{name}.safetensors", pack_arrays({"matrix": matrix}))
