"""`DIR/audit`: what `audit` worked out for the rows that the sweep never held out."""

from typing import Any

from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.metrics.tree_scores import Scores
from taxotune.storage.files import pack_arrays, unpack_arrays
from taxotune.storage.sweep_folder import AUDIT_LABELS, SweepFolder


class AuditFolder:
    def __init__(self, sweep: SweepFolder) -> None:
        self._folder = sweep.folder

    def has_scores(self, trial: int) -> bool:
        return self._folder.has(_scores_file(trial))

    def scores(self, trial: int) -> Scores | None:
        return self._matrix(_scores_file(trial))

    def put_scores(self, trial: int, scores: Scores) -> None:
        self._folder.write(_scores_file(trial), pack_arrays({"matrix": scores}))

    def labels(self) -> LabelMatrix | None:
        """For every row, from models that did not train on it."""
        return self._matrix(AUDIT_LABELS)

    def probabilities(self) -> Scores | None:
        """Those behind `labels`. An audit of format 2 kept none."""
        return self._matrix(AUDIT_LABELS, "probabilities")

    def put_labels(self, labels: LabelMatrix, probabilities: Scores) -> None:
        arrays = {"matrix": labels, "probabilities": probabilities}
        self._folder.write(AUDIT_LABELS, pack_arrays(arrays))

    def _matrix(self, name: str, key: str = "matrix") -> Any:
        found = self._folder.read_if_whole(name, unpack_arrays)
        return found and found.get(key)


def _scores_file(trial: int) -> str:
    return f"audit/{trial}.safetensors"
