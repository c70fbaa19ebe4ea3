"""Answering requests that wait at the same time with one call of the model."""

import asyncio
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from taxotune.datasets.rows import Row


class QueueFull(Exception):
    pass


@dataclass(frozen=True)
class _Request:
    rows: list[Row]
    settings: Hashable
    answer: asyncio.Future[list[Any]]


class Batcher:
    """No request waits for company: a batch is whatever arrived while the last one ran."""

    def __init__(
        self, work: Callable[[list[Row], Any], list[Any]], *, most_waiting: int, most_rows: int
    ) -> None:
        """`work` answers each row, given settings. Only equal settings share a call."""
        self._work = work
        self._most_waiting = most_waiting
        self._most_rows = most_rows
        self._waiting: list[_Request] = []
        self._worker: asyncio.Task[None] | None = None

    async def answer(self, rows: list[Row], settings: Hashable) -> list[Any]:
        if len(self._waiting) >= self._most_waiting:
            raise QueueFull
        request = _Request(rows, settings, asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain())
        return await request.answer

    async def _drain(self) -> None:
        while self._waiting:
            await self._run(self._next_batch())

    def _next_batch(self) -> list[_Request]:
        oldest, *others = self._waiting
        batch = [oldest]
        rows = len(oldest.rows)
        self._waiting = []
        for request in others:
            if request.settings == oldest.settings and rows + len(request.rows) <= self._most_rows:
                batch.append(request)
                rows += len(request.rows)
            else:
                self._waiting.append(request)
        return batch

    async def _run(self, batch: list[_Request]) -> None:
        rows = [row for request in batch for row in request.rows]
        try:
            # On a thread, so that the server goes on taking requests and answering /health.
            records = await asyncio.to_thread(self._work, rows, batch[0].settings)
        except Exception as error:
            if len(batch) > 1:
                # One request's fault must not fail those that happened to share its batch.
                for request in batch:
                    await self._run([request])
            elif not batch[0].answer.cancelled():
                batch[0].answer.set_exception(error)
            return
        for request in batch:
            own = records[: len(request.rows)]
            records = records[len(request.rows) :]
            if not request.answer.cancelled():
                request.answer.set_result(own)
