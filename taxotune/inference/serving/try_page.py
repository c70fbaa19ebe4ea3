"""The page on which a person tries a text."""

from typing import Any, NamedTuple

from taxotune.inference.pages import render
from taxotune.inference.predictor import Predictor
from taxotune.metrics.abstention import Abstention

_USUAL_PRECISION = 0.9
# A page that starts by refusing most texts looks broken.
_LEAST_COVERAGE = 0.5


class PrecisionChoice(NamedTuple):
    precision: float
    coverage: float
    is_default: bool


def precision_choices(abstention: Abstention | None) -> list[PrecisionChoice]:
    table = abstention.table() if abstention else []
    usable = (p for p, share, _ in table if p <= _USUAL_PRECISION and share >= _LEAST_COVERAGE)
    default = max(usable, default=None)
    return [PrecisionChoice(p, coverage, p == default) for p, coverage, _ in table]


def try_page(predictor: Predictor, about: dict[str, Any]) -> str:
    choices = precision_choices(predictor.manifest.abstention)
    return render("try.html", model=about, choices=choices)
