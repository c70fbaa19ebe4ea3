"""Running an encoder through ONNX Runtime, on the CPU and without torch."""

import numpy as np
from numpy.typing import NDArray

from taxotune.classifiers.onnx.graph import Graph
from taxotune.storage.files import Files

ENCODER_GRAPH_FILE = "encoder.onnx"


class OnnxBackend:
    tokens_at_once = 4096
    needs_torch = False

    def __init__(self, graph: bytes) -> None:
        """`graph` comes from `tracing.states_graph`."""
        self._content = graph
        self._graph = Graph(graph)

    @classmethod
    def restore(cls, files: Files) -> "OnnxBackend":
        return cls(files[ENCODER_GRAPH_FILE])

    def states(
        self, ids: NDArray[np.int64], mask: NDArray[np.bool_], for_training: bool = False
    ) -> NDArray[np.float32]:
        unpadded = [own[present] for own, present in zip(ids, mask, strict=True)]
        found = self._graph.run_each(
            [{"input_ids": own, "attention_mask": np.ones_like(own)} for own in unpadded]
        )
        by_token = np.concatenate([own for (own,) in found])
        states = np.zeros((*ids.shape, by_token.shape[1]), np.float32)
        states[mask] = by_token
        return states

    def save(self) -> Files:
        return {ENCODER_GRAPH_FILE: self._content}
