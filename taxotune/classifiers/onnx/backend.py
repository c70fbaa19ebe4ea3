"""Running an encoder through ONNX Runtime, on the CPU and without torch."""

import numpy as np
from numpy.typing import NDArray

from taxotune.classifiers.onnx.graph import Graph
from taxotune.storage.files import Files


class OnnxBackend:
    tokens_at_once = 4096

    def __init__(self, graph: bytes) -> None:
        """`graph` comes from `tracing.states_graph`."""
        self._content, self._graph = graph, Graph(graph)

    @classmethod
    def restore(cls, files: Files) -> "OnnxBackend":
        return cls(files["encoder.onnx"])

    def states(self, ids: NDArray[np.int64], mask: NDArray[np.bool_]) -> NDArray[np.float32]:
        unpadded = [own[present] for own, present in zip(ids, mask, strict=True)]
        found = self._graph.run_each(
            [{"input_ids": own, "attention_mask": np.ones_like(own)} for own in unpadded]
        )
        states = np.zeros((*ids.shape, found[0].shape[1]), np.float32)
        states[mask] = np.concatenate(found)
        return states

    def save(self) -> Files:
        return {"encoder.onnx": self._content}
