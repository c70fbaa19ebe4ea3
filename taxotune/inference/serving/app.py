"""The routes."""

import json
from functools import partial
from typing import Any, TypeVar

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from taxotune.datasets.rows import Row
from taxotune.errors import InputError
from taxotune.inference.abstaining import skip_reason
from taxotune.inference.attribution import checked_method
from taxotune.inference.description import described
from taxotune.inference.options import PredictOptions
from taxotune.inference.pages import render
from taxotune.inference.predict import amount_to_mark, explanations, predictions
from taxotune.inference.predictor import Predictor
from taxotune.inference.serving import messages
from taxotune.inference.serving.messages import ExplainQuestion, PredictQuestion, Question
from taxotune.inference.serving.micro_batches import Batcher, QueueFull

Q = TypeVar("Q", bound=Question)

# Larger batches gain no speed, and make their first request wait for the last.
_ROWS_IN_A_BATCH = 128
_LIMITS = {
    "body_bytes": messages.MOST_BODY_BYTES,
    "texts": messages.MOST_TEXTS,
    "texts_to_explain": messages.MOST_TEXTS_TO_EXPLAIN,
    "waiting_requests": messages.MOST_WAITING,
}
_REFUSALS = {
    400: "The body is not JSON.",
    413: "The body is too large, or has too many texts.",
    422: "A field is missing or wrong.",
    503: "Too many requests are waiting. Try again.",
}


def app_for(predictor: Predictor) -> FastAPI:
    # FastAPI's own pages of documentation load their scripts from the internet.
    app = FastAPI(title="taxotune", version="1", docs_url=None, redoc_url=None)
    about = described(predictor) | {"limits": _LIMITS}
    page = render("try.html", model=about)
    columns = predictor.manifest.options.metadata
    queue = partial(Batcher, most_waiting=messages.MOST_WAITING)
    predicting = queue(partial(predictions, predictor), most_rows=_ROWS_IN_A_BATCH)
    # Apart, so that a slow explanation holds up no prediction.
    explaining = queue(lambda rows, how: explanations(predictor, rows, *how), most_rows=1)

    @app.post("/predict", **_documented(PredictQuestion, messages.Predictions))
    async def predict(request: Request) -> Response:
        """Label each text."""
        asked = await _read(request, PredictQuestion, messages.MOST_TEXTS)
        options = messages.predict_options(asked)
        note = skip_reason(predictor, options.precision)
        records = await predicting.answer(asked.rows(columns), options)
        answer = {"predictions": records}
        if note:
            answer["notes"] = [note]
        return JSONResponse(answer)

    @app.post("/explain", **_documented(ExplainQuestion, messages.Explanations))
    async def explain(request: Request) -> Response:
        """Label each text, and mark the words behind its labels."""
        asked = await _read(request, ExplainQuestion, messages.MOST_TEXTS_TO_EXPLAIN)
        method = checked_method(predictor, asked.method)
        amount = amount_to_mark(predictor, asked.percentile, asked.top_words)
        records = await explaining.answer(asked.rows(columns), (method, amount))
        return JSONResponse({"explanations": records})

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the model is loaded, also while it is busy."""
        return {"status": "ok"}

    @app.get("/model")
    async def model() -> dict[str, Any]:
        """The model's families, labels and metadata columns, and this server's limits."""
        return about

    @app.get("/", include_in_schema=False)
    async def try_it() -> Response:
        return HTMLResponse(page)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return RedirectResponse("./#api")

    @app.exception_handler(InputError)
    async def refuse(_: Request, error: InputError) -> Response:
        return JSONResponse({"detail": str(error)}, 422)

    @app.exception_handler(QueueFull)
    async def defer(*_: Any) -> Response:
        return JSONResponse({"detail": _REFUSALS[503]}, 503, {"Retry-After": "1"})

    # The first text pays for what a model prepares once, and no client should.
    predictions(predictor, [Row("a", metadata=("",) * len(columns))], PredictOptions())
    return app


def _documented(question: type[Question], answer: type) -> dict[str, Any]:
    refusals = {
        status: {"model": messages.Refusal, "description": why} for status, why in _REFUSALS.items()
    }
    content = {"application/json": {"schema": question.model_json_schema()}}
    return {
        "responses": {200: {"model": answer}, **refusals},
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
    }


async def _read(request: Request, kind: type[Q], most_texts: int) -> Q:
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
    async for part in request.stream():
        body += part
        if len(body) > messages.MOST_BODY_BYTES:
            limit = f"{messages.MOST_BODY_BYTES:,} bytes"
            raise HTTPException(413, f"The body is over the limit of {limit}. Send it in parts.")
    return body
