"""The report's evidence for how many words are marked."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from taxotune.analysis.report import model_charts
from taxotune.analysis.report.sections import Section
from taxotune.inference.attribution import ATTENTION_IS_IDLE

_FIGURES = [
    "method", "share", "comprehensiveness", "random_comprehensiveness", "sufficiency",
    "random_sufficiency", "gain", "standard_error", "beats_random", "f1", "random_f1",
]  # fmt: skip
_CURVES = {"n": "curve", "cut": "cut_curve", "m": "m_curve"}


def words_view(study: dict[str, Any]) -> Iterator[Section]:
    """`study` is what `study_highlights` found."""
    by_people = study["criterion"] == "rationale_f1"
    best = "matched people's marks best" if by_people else "gained most over random words"
    note = warning = ""
    if study.get("method") == "occlusion":
        warning = ATTENTION_IS_IDLE
    elif not study["beats_random"]:
        warning = (
            "The marked words move the prediction no more than random ones. To see what does, "
            "explain with --method occlusion."
        )
    if study.get("cut") and study.get("method") != "occlusion":
        note = (
            f"The best bert-attention model marks the words with at least {study['cut']:.0%} of a "
            f"text's top weight, which are {study['share']:.0%} of all words. That cut {best}. "
        )
    note += (
        "The paper's rule, --percentile, marks the same share of every text. Its "
        f"n = {study['n']} {best}, on {study['curve'][0]['texts']} "
        f"{'held-out' if study['held_out'] else 'training'} texts. Self-attention marks the top "
        f"m = {study['m']}. Faithfulness is the predicted label's probability with only the marked "
        "words, less that without them. Each curve is smoothed before its best point is chosen."
    )
    charts = [
        model_charts.amount_curve(pd.DataFrame(study[key]), amount, study[amount], by_people=kind)
        for kind in ([True, False] if by_people else [False])
        for amount, key in _CURVES.items()
        if study.get(amount) and key in study
    ]
    yield Section("amount", "How many words are marked", note, charts=charts, warning=warning)
    note = (
        "Comprehensiveness is the probability lost without the marked words (higher is better); "
        "sufficiency is that lost with only them (lower is better). Each method's floor is as "
        f"many random words. On {study['methods'][0]['texts']} texts."
    )
    table = pd.DataFrame(study["methods"]).filter(_FIGURES)
    yield Section("methods", "The methods compared", note, table)
