"""Queueing requests by their length, and answering those that wait together with one call."""

import asyncio
import threading
from bisect import bisect
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from taxotune.datasets.rows import Row
from taxotune.inference.steps import Checkpoint, characters_in

Work = Callable[[list[Row], Any, Checkpoint], list[Any]]
"""Answers each row, given settings. Only equal settings share a call."""

# A request waits only for others of its own class of length, in characters.
_LENGTH_CLASSES = (500, 4000, 32_000, 256_000)


class QueueFull(Exception):
    pass


class _Unwanted(Exception):
    """Every client of a batch has left."""


@dataclass(frozen=True)
class _Request:
    rows: list[Row]
    settings: Hashable
    answer: asyncio.Future[list[Any]]


class Batcher:
    """No request waits for company: a batch is whatever arrived while the last one ran."""

    def __init__(self, work: Work, *, most_waiting: int, most_rows: int) -> None:
        self._most_waiting = most_waiting
        self._queues = [_Queue(work, most_rows) for _ in range(len(_LENGTH_CLASSES) + 1)]

    async def answer(self, rows: list[Row], settings: Hashable) -> list[Any]:
        """Cancelling this drops the work, unless another request shares it."""
        queue = self._queues[bisect(_LENGTH_CLASSES, characters_in(rows))]
        if sum(len(one.waiting) for one in self._queues) >= self._most_waiting:
            raise QueueFull
        request = _Request(rows, settings, asyncio.get_running_loop().create_future())
        queue.add(request)
        try:
            return await request.answer
        finally:
            queue.waiting = [other for other in queue.waiting if other is not request]


class _Queue:
    def __init__(self, work: Work, most_rows: int) -> None:
        self._work = work
        self._most_rows = most_rows
        self._worker: asyncio.Task[None] | None = None
        self.waiting: list[_Request] = []

    def add(self, request: _Request) -> None:
        self.waiting.append(request)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        while self.waiting:
            await self._run(self._next_batch())

    def _next_batch(self) -> list[_Request]:
        oldest, *others = self.waiting
        batch = [oldest]
        rows = len(oldest.rows)
        self.waiting = []
        for request in others:
            if request.settings == oldest.settings and rows + len(request.rows) <= self._most_rows:
                batch.append(request)
                rows += len(request.rows)
            else:
                self.waiting.append(request)
        return batch

    async def _run(self, batch: list[_Request]) -> None:
        def checkpoint() -> None:
            if all(request.answer.cancelled() for request in batch):
                raise _Unwanted

        rows = [row for request in batch for row in request.rows]
        try:
            records = await _on_a_thread(lambda: self._work(rows, batch[0].settings, checkpoint))
        except Exception as error:
            wanted = [request for request in batch if not request.answer.cancelled()]
            for request in wanted:
                if len(batch) > 1:
                    # One request's fault must not fail those that happened to share its batch.
                    await self._run([request])
                else:
                    request.answer.set_exception(error)
            return
        for request in batch:
            own = records[: len(request.rows)]
            records = records[len(request.rows) :]
            if not request.answer.cancelled():
                request.answer.set_result(own)


async def _on_a_thread(work: Callable[[], list[Any]]) -> list[Any]:
    """Unlike `asyncio.to_thread`, it does not keep a stopping server waiting for the work."""
    done: Future[list[Any]] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(work())
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(done)
