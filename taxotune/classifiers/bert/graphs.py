"""Replaying whole updates as CUDA graphs.

On short texts a GPU ends each kernel long before Python launches the next. A graph launches all
the kernels of an update at once, but holds for one shape of batch only.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache

import torch
from torch import Tensor

BatchShape = tuple[int, int]
"""The rows of a batch, and the positions of each."""

# Recording costs about as much as a few plain updates.
_REPLAYS_THAT_PAY = 8


class RecordingFailed(RuntimeError):
    """Nothing of the update has run, and it can still run as a plain one."""


@cache
def _side_stream() -> torch.cuda.Stream:
    """One for the process, since cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream()


class Graphs:
    def __init__(self, planned: Iterable[BatchShape]) -> None:
        self._left = Counter(planned)
        self._warm: set[BatchShape] = set()
        self.recorded: dict[BatchShape, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        # An update leaves nothing of its own behind, so all graphs can use the same memory.
        self._pool = torch.cuda.graph_pool_handle()

    def run(self, update: Callable[[Tensor, int], None], rows: Tensor, width: int) -> None:
        """`update` must take all that varies from tensors on the device, and never wait for it."""
        shape = (len(rows), width)
        side = _side_stream()
        self._left[shape] -= 1
        worth_recording = shape in self._warm and self._left[shape] >= _REPLAYS_THAT_PAY
        if shape not in self.recorded and worth_recording:
            slot = rows.clone()
            self.recorded[shape] = self._record(lambda: update(slot, width)), slot
        if shape in self.recorded:
            graph, slot = self.recorded[shape]
            slot.copy_(rows)
            graph.replay()
            return
        # What is made on first use, such as the optimiser's moments, must exist before recording.
        side.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(side):
                update(rows, width)
        finally:
            torch.cuda.current_stream().wait_stream(side)
        self._warm.add(shape)

    def _record(self, update: Callable[[], None]) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        side = _side_stream()
        try:
            # When a recording fails, torch leaves its stream as the current one. The outer
            # block undoes that. The other threads of a Ray worker are none of its business.
            with (
                torch.cuda.stream(side),
                torch.cuda.graph(graph, self._pool, side, capture_error_mode="thread_local"),
            ):
                update()
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            # The same update has run unrecorded, so recording is at fault.
            raise RecordingFailed(str(error).partition("\n")[0]) from error
        return graph
