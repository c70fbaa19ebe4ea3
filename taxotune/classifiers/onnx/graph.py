"""Running ONNX graphs. Nothing here needs torch."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import onnxruntime
from numpy.typing import NDArray

from taxotune.classifiers.threads import allowed_threads

_ERRORS_ONLY = 3


class TracingError(Exception):
    """A torch module does something that a graph cannot follow."""


class Graph:
    """It keeps to as many threads as NumPy may use, unless it is given a number."""

    def __init__(self, content: bytes, threads: int | None = None) -> None:
        self.threads = threads or allowed_threads()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = _ERRORS_ONLY
        # Threads that spin between calls would take the cores from an ensemble's other members.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        self._input_names = [one.name for one in self._session.get_inputs()]

    def run(self, inputs: Mapping[str, NDArray]) -> list[NDArray]:
        """Inputs that the graph has no use for are ignored."""
        return self._session.run(None, {name: inputs[name] for name in self._input_names})

    def run_each(self, texts: Sequence[Mapping[str, NDArray]]) -> list[list[NDArray]]:
        """The outputs for each text, from inputs and to outputs that have no batch axis.

        An int8 graph scales by the largest value in its batch, so in a batch a text's answer
        would depend on the others. Alone it is as quick, since no time goes to padding.
        """

        def alone(inputs: Mapping[str, NDArray]) -> list[NDArray]:
            batch = {name: array[None] for name, array in inputs.items()}
            return [output[0] for output in self.run(batch)]

        if self.threads == 1 or len(texts) == 1:
            return list(map(alone, texts))
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(alone, texts))
