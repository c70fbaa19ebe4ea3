"""Reading a request within the limits, and noticing that its client has left."""

import asyncio
import json
from collections.abc import Coroutine
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from taxotune.datasets.rows import Row
from taxotune.inference.serving import messages
from taxotune.inference.serving.messages import Question
from taxotune.inference.steps import characters_in

Q = TypeVar("Q", bound=Question)
T = TypeVar("T")

# Closing a connection with a body unread resets it, and the client would not see why.
_MOST_BYTES_DISCARDED = 1_000_000_000


async def read_question(request: Request, kind: type[Q], most_texts: int) -> Q:
    """FastAPI would hold a body of any size, and quote all of a wrong one back."""
    example = 'Send an object like {"texts": ["my card is lost"]}.'
    try:
        given = json.loads(await _body(request))
    except (ValueError, RecursionError, ClientDisconnect) as error:
        raise HTTPException(400, f"The body is not JSON ({error}). {example}") from None
    if not isinstance(given, dict):
        raise HTTPException(422, f"The body is no JSON object. {example}")
    texts = given.get("texts")
    if isinstance(texts, list) and len(texts) > most_texts:
        raise HTTPException(
            413, f"{len(texts):,} texts are over the limit of {most_texts:,}. Send them in parts."
        )
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{part}]" if i else str(part) for i, part in enumerate(first["loc"]))
        fields = ", ".join(kind.model_fields)
        raise HTTPException(422, f"{place}: {first['msg']}. {example} Fields: {fields}.") from None


async def _body(request: Request) -> bytearray:
    body = bytearray()
    size = 0
    async for part in request.stream():
        size += len(part)
        if size <= messages.MOST_BODY_BYTES:
            body += part
        elif size > _MOST_BYTES_DISCARDED:
            break
    if size > messages.MOST_BODY_BYTES:
        limit = f"{messages.MOST_BODY_BYTES:,} bytes"
        raise HTTPException(413, f"The body is over the limit of {limit}. Send it in parts.")
    return body


def within_length(rows: list[Row], most: int, remedy: str) -> list[Row]:
    for index, row in enumerate(rows):
        if (length := characters_in([row])) > most:
            raise HTTPException(
                413,
                f"texts[{index}] has {length:,} characters, over the limit of {most:,}. {remedy}",
            )
    return rows


async def while_wanted(request: Request, work: Coroutine[Any, Any, T]) -> T:
    """`work` is cancelled when the client hangs up, or when the server can wait no longer."""
    answer = asyncio.ensure_future(work)
    # Once the body is read, the only message left is that the client has gone.
    hang_up = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([answer, hang_up], return_when=asyncio.FIRST_COMPLETED)
    except asyncio.CancelledError:
        raise HTTPException(503, "The server is stopping. Try again.") from None
    finally:
        hang_up.cancel()
        is_dropped = answer.cancel()
    if is_dropped:
        raise HTTPException(400, "The client has left.")
    return answer.result()
