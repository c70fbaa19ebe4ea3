"""What requests and answers hold. These classes check the first, and document both in OpenAPI."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from taxotune.datasets.rows import Row
from taxotune.errors import InputError, unknown_name

MOST_BODY_BYTES = 2_000_000
MOST_TEXTS = 1000
# One explanation can take hundreds of predictions.
MOST_TEXTS_TO_EXPLAIN = 32
MOST_WAITING = 256

Path = Annotated[list[str], Field(description="A label, from the top of the taxonomy down.")]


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


class PredictQuestion(Question):
    top_k: int | None = Field(default=None, ge=1, description="Add the k likeliest labels.")
    precision: float | None = Field(
        default=None, gt=0, lt=1, description="Accept only rows that are right at this rate."
    )


class ExplainQuestion(Question):
    method: str | None = Field(default=None, description="One that `GET /model` lists.")
    percentile: float | None = Field(default=None, ge=0, le=100, description="How much to mark.")
    top_words: int | None = Field(default=None, ge=1, description="The same, for self-attention.")


class Ranked(BaseModel):
    label: Path
    score: float


class Labelled(BaseModel):
    labels: list[Path] = Field(description="The predicted labels, with their ancestors.")
    scores: list[float] = Field(description="The probability of each.")


class Prediction(Labelled):
    top: list[Ranked] | None = Field(default=None, description="With `top_k`, best first.")
    confidence: float | None = Field(default=None, description="With `precision`.")
    accepted: bool | None = Field(default=None, description="With `precision`.")
    sure_labels: list[Path] | None = Field(
        default=None, description="With `precision`, in a taxonomy: the levels that are accepted."
    )


class Word(BaseModel):
    start: int = Field(description="Counted in code points, as `end` is.")
    end: int
    weight: float
    selected: bool
    read: bool = Field(description="False past the model's length limit.")
    by: list[str]


class Explanation(Labelled):
    text: str
    method: str
    words: list[Word]
    terms: list[str]


class Predictions(BaseModel):
    predictions: list[Prediction]
    notes: list[str] | None = Field(default=None, description="Why no row can be accepted.")


class Explanations(BaseModel):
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
        parts = value if isinstance(value, list) else [] if value is None else [value]
        by_name[name.casefold()] = _whole("|".join(map(str, parts)))
    return tuple(by_name.values())


def _whole(text: str) -> str:
    """JSON can hold half of a surrogate pair, as a cut-off emoji leaves; no tokenizer can."""
    return text.encode(errors="replace").decode()
