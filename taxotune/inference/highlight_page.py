"""The page that `explain` writes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import LabelPath, display
from taxotune.inference.attribution import Amount, Attribution, methods_of
from taxotune.inference.pages import render
from taxotune.inference.predictor import Predictor
from taxotune.inference.records import Explanation, top_terms, with_gold

_TOKENS_IN_THE_HEAD_VIEW = 48


def highlight_page(
    predictor: Predictor,
    rows: Sequence[Row],
    records: Sequence[Explanation],
    gold: Mapping[int | None, Sequence[LabelPath]],
    amount: Amount,
) -> str:
    """`gold` has the labels of the labelled rows, by their position."""
    shown = [
        with_gold(record, gold[row.position]) if row.position in gold else record
        for row, record in zip(rows, records, strict=True)
    ]
    first = next((row for row in rows if row.text.strip()), None)
    has_maps = first is not None and "self-attention" in methods_of(predictor)
    heads = _head_view(Attribution(predictor, first)) if first and has_maps else None
    return render(
        "highlights.html", shown=highlights(shown, amount, top_terms(records)), heads=heads
    )


class Highlights(NamedTuple):
    records: Sequence[Mapping[str, Any]]
    legend: dict[str, str]
    """What each style of a word means."""
    categories: list[list[str]]
    """For each record, those that it was given or predicted to have."""
    terms: dict[str, str]


def highlights(
    records: Sequence[Mapping[str, Any]],
    amount: Amount,
    terms: Mapping[str, Sequence[tuple[str, int]]],
) -> Highlights:
    rule = f"n = {amount.percentile:g}"
    if amount.cut is not None:
        rule = f"at least {amount.cut:.0%} of the top weight"
    legend = {
        "attention": f"attention layer, {rule}",
        "self-attention": f"self-attention, top {amount.top_words}",
        "both": "both",
        "occlusion": f"occlusion, {rule}",
    }
    methods = {record["method"] for record in records}
    if "combined" in methods:
        methods = {"attention", "self-attention", "both"}
    legend = {style: meaning for style, meaning in legend.items() if style in methods}
    if not all(word["read"] for record in records for word in record["words"]):
        legend["unread"] = "past the length limit, unread"
    paths = (record["labels"] + record.get("gold", []) for record in records)
    return Highlights(
        records,
        legend,
        categories=[sorted({display(tuple(path)) for path in own}) for own in paths],
        terms={name: ", ".join(f"{term} ({n})" for term, n in own) for name, own in terms.items()},
    )


def _head_view(found: Attribution) -> dict[str, Any]:
    """Luo et al.'s Figure 1, for the first copy of the text. Weights are whole percentages."""
    maps = found.attention_maps()
    count = min(_TOKENS_IN_THE_HEAD_VIEW, (len(maps.tokens) + 1) // 2)
    percentages = np.rint(100 * maps.maps[:, :, :count, :count]).astype(int)
    return {"tokens": maps.tokens[:count], "weights": percentages.tolist()}
