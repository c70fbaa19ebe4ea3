"""What requests and answers hold. These classes check the first, and document both in OpenAPI."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from taxotune.datasets.rows import Row
from taxotune.errors import InputError, unknown_name
from taxotune.inference.options import PREDICT_OPTIONS, Bounds, Declaration, PredictOptions
from taxotune.inference.records import Explanation, Prediction

MOST_BODY_BYTES = 2_000_000
MOST_TEXTS = 1000
# One explanation can take hundreds of predictions.
MOST_TEXTS_TO_EXPLAIN = 32
MOST_CHARACTERS_TO_EXPLAIN = 10_000
MOST_WAITING = 256


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    texts: list[str]
    metadata: list[dict[str, Any]] | None = Field(
        default=None, description="For each text, the columns that `GET /model` lists as metadata."
    )

    def rows(self, columns: tuple[str, ...]) -> list[Row]:
        metadata = [{}] * len(self.texts) if self.metadata is None else self.metadata
        if len(metadata) != len(self.texts):
            raise InputError(
                f"metadata has {len(metadata)} items for {len(self.texts)} texts. Give one each."
            )
        pairs = zip(self.texts, metadata, strict=True)
        return [Row(_whole(text), metadata=_cells(given, columns)) for text, given in pairs]


def _request_field(declared: Declaration) -> Any:
    bounds = declared.bounds or Bounds("any value")
    field = Field(
        default=declared.default,
        ge=bounds.at_least,
        gt=bounds.above,
        lt=bounds.below,
        description=declared.flag.help,
    )
    return declared.kind, field


PredictQuestion = create_model(
    "PredictQuestion",
    __base__=Question,
    **{name: _request_field(declared) for name, declared in PREDICT_OPTIONS.items()},
)


def predict_options(question: Question) -> PredictOptions:
    return PredictOptions(**question.model_dump(include=set(PREDICT_OPTIONS)))


class ExplainQuestion(Question):
    method: str | None = Field(default=None, description="One that `GET /model` lists.")
    percentile: float | None = Field(default=None, ge=0, le=100, description="How much to mark.")
    top_words: int | None = Field(default=None, ge=1, description="The same, for self-attention.")


class _Answer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Predictions(_Answer):
    predictions: list[Prediction]
    notes: list[str] | None = Field(default=None, description="Why no row can be accepted.")


class Explanations(_Answer):
    explanations: list[Explanation]


class Refusal(BaseModel):
    detail: str


def _cells(given: dict[str, Any], columns: tuple[str, ...]) -> tuple[str, ...]:
    if given and not columns:
        raise InputError("This model was trained without metadata. Leave metadata out.")
    by_name = dict.fromkeys(map(str.casefold, columns), "")
    for name, value in given.items():
        if name.casefold() not in by_name:
            raise unknown_name("metadata column", _whole(name), columns)
        if isinstance(value, list):
            parts = value
        elif value is None:
            parts = []
        else:
            parts = [value]
        by_name[name.casefold()] = _whole("|".join(map(str, parts)))
    return tuple(by_name.values())


def _whole(text: str) -> str:
    """JSON can hold half of a surrogate pair, as a cut-off emoji leaves; no tokenizer can."""
    return text.encode(errors="replace").decode()
