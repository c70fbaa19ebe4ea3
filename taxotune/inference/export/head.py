"""The end of an exported network: a graph from one vector a text, and its metadata, to scores."""

import numpy as np
from numpy.typing import NDArray

from taxotune.classifiers.metadata_reader import MetadataReader
from taxotune.classifiers.onnx.graph import Graph
from taxotune.classifiers.texts import Texts
from taxotune.storage.files import Files

HEAD_FILE = "head.onnx"
HEAD_INPUTS = ("vectors", "metadata_tokens", "metadata_values", "metadata_vectors")


class ExportedHead:
    def __init__(self, files: Files) -> None:
        """`files` come from `tracing.head_files`."""
        self._metadata = MetadataReader.restore(files)
        self._graph = Graph(files[HEAD_FILE], threads=1)

    def log_scores(self, vectors: NDArray[np.float32], texts: Texts) -> NDArray:
        arrays = [vectors, *self._metadata.read(texts)]
        return self._graph.run(dict(zip(HEAD_INPUTS, arrays, strict=False)))[0]
