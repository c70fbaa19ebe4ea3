"""Choosing how many words to mark, by measuring what the marked words do to the prediction."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from taxotune.datasets.rows import Row
from taxotune.errors import InputError
from taxotune.inference.attribution import Amount, Attribution, checked_method, methods_of
from taxotune.inference.model import Model
from taxotune.inference.predictor import Predictor
from taxotune.inference.reader import TextSource
from taxotune.inference.records import explanation_record, top_terms, with_gold
from taxotune.metrics.words import Marks, agreement
from taxotune.storage.folder import Folder, Location
from taxotune.storage.model_folder import UNMEASURED_HIGHLIGHTS
from taxotune.storage.records import Dataset

if TYPE_CHECKING:
    import pandas as pd

CUTS = (0.9, 0.7, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05)
PERCENTILES = (2, 5, 10, 15, 20, 25, 30, 40, 50, 70)
TOP_WORDS = (1, 2, 3, 5, 8, 12, 20, 40)
_FIGURES = ("share", "comprehensiveness", "sufficiency", "precision", "recall", "f1")
_MOST_TEXTS = 1000
_FEWEST_TEXTS = 3
_EXAMPLES = 40
# A rule that marks more of the words than this has chosen nothing.
_MOST_MARKED = 0.9
# Shares of the time, counted from the start.
_END_OF_N = 0.55
_END_OF_M = 0.75

Point = dict[str, Any]


@dataclass(frozen=True)
class PercentileChoice:
    n: float
    criterion: str
    """"rationale_f1" where people marked words in the texts, and else "faithfulness"."""
    beats_random: bool
    """Whether the words marked at n move the prediction more than as many random ones."""
    curve: "pd.DataFrame"
    """A row for each n of the grid."""


def attention_percentile(
    model: "Model | Location",
    texts: TextSource,
    grid: Iterable[float] = PERCENTILES,
    *,
    seconds: float = 60,
    **options: Any,
) -> PercentileChoice:
    """Choose n, the percentage of a text's words that attention marks, on texts that took no part.

    As many of the texts as `seconds` allow are used, up to 1,000. The keywords are data options;
    with `rationale=COLUMN`, n is chosen by agreement with people's marks.
    """
    import pandas as pd

    model = model if isinstance(model, Model) else Model(Predictor.load(Folder.at(model)))
    checked_method(model.predictor, "attention")
    percentiles = sorted(set(grid))
    if not percentiles or not 0 <= percentiles[0] <= percentiles[-1] <= 100:
        raise InputError(f"grid is {percentiles}, but must hold numbers from 0 to 100.")
    with_marks = bool(options.get("rationale"))
    if with_marks:
        rows = [row for row in model.reader.corpus(texts, options).rows if row.rationale]
    else:
        rows = [row for row in model.reader.rows(texts, options) if row.text.strip()]
    if not rows:
        raise InputError(f"There is no text {'with marks ' if with_marks else ''}to choose n on.")
    shuffled = [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]
    amounts = [("attention", Amount(percentile=n)) for n in percentiles]
    points = _Sample(model.predictor, shuffled).measure(amounts, time.monotonic() + seconds)
    criterion = "rationale_f1" if with_marks else "faithfulness"
    best = choose(points, criterion)
    curve = pd.DataFrame([{"n": n, **one} for n, one in zip(percentiles, points, strict=True)])
    return PercentileChoice(percentiles[best], criterion, beats_random(points[best]), curve)


def study_highlights(predictor: Predictor, rows: Sequence[Row], seconds: float) -> dict[str, Any]:
    """Measure the cut, n, m and every method on as many of `rows` as `seconds` allow."""
    started = time.monotonic()
    methods = methods_of(predictor)
    shuffled = [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]
    with_marks = any(row.rationale for row in rows)
    criterion = "rationale_f1" if with_marks else "faithfulness"
    texts = _Sample(predictor, [row for row in shuffled if row.rationale or not with_marks])

    amounts = [Amount(cut=cut) for cut in CUTS] + [Amount(percentile=n) for n in PERCENTILES]
    points = texts.measure([("attention", one) for one in amounts], started + _END_OF_N * seconds)
    cut_curve = points[: len(CUTS)]
    curve = points[len(CUTS) :]
    by_count = [("self-attention", Amount(top_words=m)) for m in TOP_WORDS]
    m_curve = texts.measure(by_count, started + _END_OF_M * seconds)
    at_cut = choose(cut_curve, criterion)
    at_n = choose(curve, criterion)
    n = PERCENTILES[at_n]
    m = TOP_WORDS[choose(m_curve, criterion)]
    by_cut = _is_worth_using(cut_curve[at_cut])
    rule = cut_curve[at_cut] if by_cut else curve[at_n]
    amount = Amount(n, m, CUTS[at_cut] if by_cut else None)
    method = "attention"
    if not _is_worth_using(rule):
        method = "occlusion"
        amount = replace(amount, **UNMEASURED_HIGHLIGHTS)
    compared = texts.measure([(one, amount) for one in methods], started + seconds)

    # Only texts whose weights are at hand, since the time is up.
    attends = method == "attention"
    seen = texts.seen if attends else texts.seen[: compared[0]["texts"]]
    explained = [explanation_record(found, method, amount) for found in seen]
    examples = [
        with_gold(
            explanation_record(found, "combined" if attends else method, amount), found.row.labels
        )
        for found in seen[: min(_EXAMPLES, m_curve[0]["texts"])]
    ]
    return {
        "method": method,
        "cut": amount.cut,
        "n": n,
        "m": m,
        "criterion": criterion,
        "beats_random": beats_random(rule),
        "share": rule["share"],
        "cut_curve": [{"cut": cut, **point} for cut, point in zip(CUTS, cut_curve, strict=True)],
        "curve": [{"n": n, **point} for n, point in zip(PERCENTILES, curve, strict=True)],
        "m_curve": [{"m": m, **point} for m, point in zip(TOP_WORDS, m_curve, strict=True)],
        "methods": [
            {"method": one, **point, "beats_random": beats_random(point)}
            for one, point in zip(methods, compared, strict=True)
        ],
        "examples": examples,
        "top_terms": top_terms(explained),
    }


def choose(curve: Sequence[Point], criterion: str) -> int:
    """The best point that leaves words unmarked: by people's marks, or else by its gain."""
    if criterion == "rationale_f1":
        values = np.array([point["f1"] for point in curve])
    else:
        # The true curve is smooth, so its neighbours halve the noise of a point.
        gains = np.pad([point["gain"] for point in curve], 1, mode="edge")
        values = np.convolve(gains, [0.25, 0.5, 0.25], "valid")
    return int(np.argmax(np.where(list(map(_selects, curve)), values, -np.inf)))


def beats_random(point: Point) -> bool:
    return _selects(point) and point["gain"] > 2 * point["standard_error"]


def _selects(point: Point) -> bool:
    return point["share"] <= _MOST_MARKED


def _is_worth_using(point: Point) -> bool:
    """Words may be those that people would mark, though the model could do without them."""
    if "f1_gain" in point and _selects(point) and point["f1_gain"] > 2 * point["f1_standard_error"]:
        return True
    return beats_random(point)


class _Sample:
    def __init__(self, predictor: Predictor, rows: Sequence[Row]) -> None:
        self.predictor = predictor
        self.rows = rows[:_MOST_TEXTS]
        self.seen: list[Attribution] = []

    def measure(self, settings: Sequence[tuple[str, Amount]], until: float) -> list[Point]:
        measured = []
        for index, row in enumerate(self.rows):
            if index >= _FEWEST_TEXTS and time.monotonic() > until:
                break
            if index == len(self.seen):
                self.seen.append(Attribution(self.predictor, row))
            found = self.seen[index]
            marks = [found.by(method).select(amount) for method, amount in settings]
            measured.append(_measure_text(found, marks, np.random.default_rng(index)))
        return [_summary(figures) for figures in np.stack(measured, axis=1)]


def _measure_text(found: Attribution, choices: list[Marks], random: np.random.Generator) -> NDArray:
    """Choices x (the marked words, as many random ones) x `_FIGURES`."""
    order = np.argsort(np.argsort(random.random(len(found.words)) + ~found.read))
    sets = [marks for chosen in choices for marks in (chosen, order < chosen.sum())]
    confidence = found.confidence_with([*sets, *(~marks for marks in sets)])
    only, without = found.confidence - confidence.reshape(2, -1)
    share = [marks.sum() / max(1, found.read.sum()) for marks in sets]
    people = found.row.rationale
    agreed = [
        agreement(found.row.text, found.spans(marks), people) if people else [np.nan] * 3
        for marks in sets
    ]
    return np.column_stack([share, without, only, agreed]).reshape(len(choices), 2, -1)


def _summary(figures: NDArray) -> Point:
    """From texts x (marked, random) x `_FIGURES`."""
    faithfulness = figures[:, :, 1] - figures[:, :, 2]
    gains = faithfulness[:, 0] - faithfulness[:, 1]
    f1_gains = figures[:, 0, -1] - figures[:, 1, -1]
    marked, control = figures.mean(axis=0).tolist()
    point = {
        "texts": len(figures),
        "gain": float(gains.mean()),
        "standard_error": _standard_error(gains),
        "f1_gain": float(f1_gains.mean()),
        "f1_standard_error": _standard_error(f1_gains),
        "faithfulness": float(faithfulness[:, 0].mean()),
        "random_faithfulness": float(faithfulness[:, 1].mean()),
        **dict(zip(_FIGURES, marked, strict=True)),
        **{f"random_{name}": value for name, value in zip(_FIGURES[1:], control[1:], strict=True)},
    }
    return {name: value for name, value in point.items() if not np.isnan(value)}


def _standard_error(values: NDArray) -> float:
    return float(values.std() / np.sqrt(max(1, len(values) - 1)))


def measure_model(
    predictor: Predictor, data: Dataset, seconds: float
) -> tuple[Predictor, dict[str, Any]]:
    """The model with its measured cut, n and m, and the study of its held-out rows behind them."""
    member = predictor.manifest.members[0]
    fold = data.split.folds - 1 if member.held_out_fold is None else member.held_out_fold
    found = study_highlights(
        predictor, [data.rows[r] for r in data.split.held_out_rows(fold)], seconds
    )
    amount = Amount(found["n"], found["m"], found["cut"])
    fallback = {} if found["method"] == "attention" else {"method": found["method"]}
    member = replace(member, highlights=asdict(amount) | fallback)
    manifest = replace(predictor.manifest, members=[member])
    return replace(predictor, manifest=manifest), found | {
        "held_out": member.held_out_fold is not None
    }
