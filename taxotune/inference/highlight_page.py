"""The page that `explain` writes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import LabelPath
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
        "highlights.html", records=shown, terms=top_terms(records), amount=amount, heads=heads
    )


def _head_view(found: Attribution) -> dict[str, Any]:
    """Luo et al.'s Figure 1, for the first copy of the text. Weights are whole percentages."""
    maps = found.attention_maps()
    count = min(_TOKENS_IN_THE_HEAD_VIEW, (len(maps.tokens) + 1) // 2)
    percentages = np.rint(100 * maps.maps[:, :, :count, :count]).astype(int)
    return {"tokens": maps.tokens[:count], "weights": percentages.tolist()}
