"""The routes."""

from functools import partial
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from taxotune.datasets.limits import MAX_TEXT_CHARACTERS
from taxotune.datasets.rows import Row
from taxotune.errors import InputError
from taxotune.inference.abstaining import skip_reason
from taxotune.inference.attribution import Amount, checked_method
from taxotune.inference.description import described
from taxotune.inference.options import PredictOptions
from taxotune.inference.predict import amount_to_mark, explanations, predictions
from taxotune.inference.predictor import Predictor
from taxotune.inference.serving import messages
from taxotune.inference.serving.messages import ExplainQuestion, PredictQuestion, Question
from taxotune.inference.serving.micro_batches import Batcher, QueueFull
from taxotune.inference.serving.requests import (
    read_question,
    while_wanted,
    within_length,
)
from taxotune.inference.serving.try_page import try_page
from taxotune.inference.steps import Checkpoint, in_steps

# Larger batches gain no speed, and make their first request wait for the last.
_ROWS_IN_A_BATCH = 128
_LIMITS = {
    "body_bytes": messages.MOST_BODY_BYTES,
    "texts": messages.MOST_TEXTS,
    "texts_to_explain": messages.MOST_TEXTS_TO_EXPLAIN,
    "characters_to_explain": messages.MOST_CHARACTERS_TO_EXPLAIN,
    "waiting_requests": messages.MOST_WAITING,
}
_ENDS_OF_A_LONG_MESSAGE = 300
_REFUSALS = {
    400: "The body is not JSON.",
    413: "The body is too large, or has too many texts, or one that is too long.",
    422: "A field is missing or wrong.",
    503: "Too many requests are waiting. Try again.",
}


def app_for(predictor: Predictor) -> FastAPI:
    # FastAPI's own pages of documentation load their scripts from the internet.
    app = FastAPI(title="taxotune", version="1", docs_url=None, redoc_url=None)
    about = described(predictor) | {"limits": _LIMITS}
    page = try_page(predictor, about)
    columns = predictor.manifest.options.metadata

    def predicted(rows: list[Row], asked: PredictOptions, checkpoint: Checkpoint) -> list[Any]:
        steps = in_steps(rows, checkpoint)
        return [record for step in steps for record in predictions(predictor, step, asked)]

    def explained(rows: list[Row], how: tuple[str, Amount], checkpoint: Checkpoint) -> list[Any]:
        return explanations(predictor, rows, *how, checkpoint)

    queue = partial(Batcher, most_waiting=messages.MOST_WAITING)
    predicting = queue(predicted, most_rows=_ROWS_IN_A_BATCH)
    # Apart, so that a slow explanation holds up no prediction.
    explaining = queue(explained, most_rows=1)

    @app.post("/predict", **_documented(PredictQuestion, messages.Predictions))
    async def predict(request: Request) -> Response:
        """Label each text."""
        asked = await read_question(request, PredictQuestion, messages.MOST_TEXTS)
        options = messages.predict_options(asked)
        note = skip_reason(predictor, options.precision)
        rows = within_length(asked.rows(columns), MAX_TEXT_CHARACTERS, "Shorten or split it.")
        records = await while_wanted(request, predicting.answer(rows, options))
        answer = {"predictions": records}
        if note:
            answer["notes"] = [note]
        return JSONResponse(answer)

    @app.post("/explain", **_documented(ExplainQuestion, messages.Explanations))
    async def explain(request: Request) -> Response:
        """Label each text, and mark the words behind its labels."""
        asked = await read_question(request, ExplainQuestion, messages.MOST_TEXTS_TO_EXPLAIN)
        method = checked_method(predictor, asked.method)
        amount = amount_to_mark(predictor, asked.percentile, asked.top_words)
        remedy = "Send a part of it, or run `taxotune explain`, which takes longer ones."
        rows = within_length(asked.rows(columns), messages.MOST_CHARACTERS_TO_EXPLAIN, remedy)
        records = await while_wanted(request, explaining.answer(rows, (method, amount)))
        return JSONResponse({"explanations": records})

    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the model is loaded, also while it is busy."""
        return {"status": "ok"}

    @app.get("/model")
    async def model() -> dict[str, Any]:
        """The model's families, labels and metadata columns, and this server's limits."""
        return about

    @app.head("/", include_in_schema=False)
    @app.get("/", include_in_schema=False)
    async def try_it() -> Response:
        return HTMLResponse(page)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return RedirectResponse("./#api")

    @app.exception_handler(InputError)
    async def refuse(_: Request, error: InputError) -> Response:
        return _refusal(422, str(error))

    @app.exception_handler(HTTPException)
    async def refuse_as_read(_: Request, error: HTTPException) -> Response:
        return _refusal(error.status_code, error.detail)

    @app.exception_handler(QueueFull)
    async def defer(*_: Any) -> Response:
        return _refusal(503, _REFUSALS[503])

    # The first text pays for what a model prepares once, and no client should.
    predictions(predictor, [Row("a", metadata=("",) * len(columns))], PredictOptions())
    return app


def _refusal(status: int, detail: str) -> Response:
    """A message may quote what the client sent, which may be of any length."""
    kept = _ENDS_OF_A_LONG_MESSAGE
    if len(detail) > 2 * kept:
        detail = f"{detail[:kept]}…{detail[-kept:]}"
    return JSONResponse({"detail": detail}, status, {"Retry-After": "1"} if status == 503 else None)


def _documented(question: type[Question], answer: type) -> dict[str, Any]:
    refusals = {
        status: {"model": messages.Refusal, "description": why} for status, why in _REFUSALS.items()
    }
    content = {"application/json": {"schema": question.model_json_schema()}}
    return {
        "responses": {200: {"model": answer}, **refusals},
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
    }
