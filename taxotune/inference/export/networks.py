"""The neural families after export: something gives one vector a text, and a graph scores it."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxotune.classifiers.baselines.features import Features
from taxotune.classifiers.encoders.sentence_encoder import SentenceEncoder
from taxotune.classifiers.encoders.tokenizing import Windower, named_inputs, token_counts
from taxotune.classifiers.learner import Learner
from taxotune.classifiers.onnx.backend import ENCODER_GRAPH_FILE
from taxotune.classifiers.onnx.graph import Graph
from taxotune.classifiers.texts import Texts
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.inference.export.encoders import without_torch
from taxotune.inference.export.head import ExportedHead
from taxotune.metrics.tree_scores import Scores, blend_down
from taxotune.search_spaces.bert import reading_of
from taxotune.storage.files import Files, pack_arrays, unpack_arrays


class ExportedNetwork(Learner):
    @classmethod
    @abstractmethod
    def files_from(cls, trained: Any, *, int8: bool) -> Files:
        """What `restore` takes, from the family's own learner. Only this needs torch."""

    @abstractmethod
    def restore_body(self, files: Files) -> None: ...

    @abstractmethod
    def vectors(self, texts: Texts) -> NDArray[np.float32]: ...

    def train(self, texts: Texts, targets: LabelMatrix, share: float = 1.0) -> None:
        raise TypeError("An exported model cannot be trained.")

    def score(self, texts: Texts) -> Scores:
        return blend_down(self._head.log_scores(self.vectors(texts), texts), self.task, 0)

    def save(self) -> Files:
        return self._files

    def restore(self, files: Files) -> None:
        self._files = files
        self._head = ExportedHead(files)
        self.restore_body(files)


class ExportedMlp(ExportedNetwork):
    @classmethod
    def files_from(cls, trained: Any, *, int8: bool) -> Files:
        from taxotune.inference.export.tracing import head_files

        hidden = pack_arrays({"weights": trained.body.weight.detach().cpu().numpy()})
        return trained.features.save() | {"hidden.safetensors": hidden} | head_files(trained)

    def restore_body(self, files: Files) -> None:
        self._features = Features.restore(files)
        self._weights = unpack_arrays(files["hidden.safetensors"])["weights"]

    def vectors(self, texts: Texts) -> NDArray[np.float32]:
        return np.maximum(self._features.transform(texts) @ self._weights, 0)


class ExportedEmbedding(ExportedNetwork):
    @classmethod
    def files_from(cls, trained: Any, *, int8: bool) -> Files:
        from taxotune.inference.export.tracing import Scaled, head_files

        body = Scaled(trained.centre, trained.spread, trained.body)
        head = head_files(trained, body, len(trained.centre))
        return without_torch(trained.encoder, int8=int8).save() | head

    def restore_body(self, files: Files) -> None:
        self._encoder = SentenceEncoder.restore(files)
        self._length_and_windows = self.params["max_length"], self.params.get("windows", 1)

    def vectors(self, texts: Texts) -> NDArray[np.float32]:
        return self._encoder.vectors(texts, *self._length_and_windows)

    def characters_read(self, text: str) -> int:
        return self._encoder.characters_read(text, *self._length_and_windows)


class ExportedBert(ExportedNetwork):
    @classmethod
    def files_from(cls, trained: Any, *, int8: bool) -> Files:
        from taxotune.inference.export.tracing import head_files, vectors_graph

        files = head_files(trained) | trained.windower.save()
        files[ENCODER_GRAPH_FILE] = vectors_graph(trained.body, trained.tokenizer, int8=int8)
        return files

    def restore_body(self, files: Files) -> None:
        self._windower = Windower.restore(files)
        self._encoder = Graph(files[ENCODER_GRAPH_FILE])

    def vectors(self, texts: Texts) -> NDArray[np.float32]:
        windows = self._windower.cut(texts.strings, *reading_of(self.params))
        pairs = zip(windows.tokens, token_counts(windows.tokens), strict=True)
        found = self._encoder.run_each([named_inputs(row[:length]) for row, length in pairs])
        vectors, *log_weights = map(np.array, zip(*found, strict=True))
        # A graph of format 2 gives no weights, and reads one window.
        return windows.joined(vectors, *log_weights) if log_weights else vectors

    def characters_read(self, text: str) -> int:
        return self._windower.characters_read(text, *reading_of(self.params))
