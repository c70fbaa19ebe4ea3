"""A sweep's results as tables. Figures are on the validation rows unless a column says test."""

from collections import Counter
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from taxotune.analysis.contenders import Contender, Contenders
from taxotune.corpus.task import Task
from taxotune.corpus.taxonomy import LabelMatrix, Taxonomy, display
from taxotune.models.records import path_ends
from taxotune.scoring.metrics import averages, label_counts, precision_recall_f1, summarise
from taxotune.store.records import BASELINE

_MOST_CONFUSIONS = 20
_MOST_ERRORS = 25
_LEVEL_FIGURES = ("micro_f1", "precision", "recall", "macro_f1", "weighted_f1", "accuracy")


def leaderboard(contenders: Contenders) -> pd.DataFrame:
    ranked, baseline = list(contenders.by_name.values()), contenders.by_name.get(BASELINE)
    rows = []
    for one in ranked:
        tied = one.score.ties_with(ranked[0].score)
        row: dict[str, Any] = {"model": one.name, "score": one.score.value}
        row["low"], row["high"] = np.clip(one.score.interval, 0, 1)
        row["gain"] = one.score.value - baseline.score.value if baseline else None
        row["against_leader"] = "leader" if one is ranked[0] else "tie" if tied else "behind"
        if one.test_score:
            row["test_score"] = one.test_score.value
            row["test_low"], row["test_high"] = np.clip(one.test_score.interval, 0, 1)
        seeds = one.finals[0].seed_scores if len(one.finals) == 1 else []
        seconds_per_text = sum(1 / final.texts_per_second for final in one.finals)
        rows.append(
            row
            | {
                "seed_spread": np.ptp([one.score.value, *seeds]) if seeds else None,
                "trial_seconds": sum(trial.seconds for trial in one.trials),
                "megabytes": one.size / 1e6,
                "texts_per_second": 1 / seconds_per_text if seconds_per_text else None,
                "refitted": all(member.held_out_fold is None for member in one.manifest.members),
                "shipped": one is contenders.shipped,
            }
        )
    return pd.DataFrame(rows)


def categories(contenders: Contenders, task: Task) -> pd.DataFrame:
    """Precision, recall and F1 of every model, side by side."""
    nodes = task.taxonomy.nodes
    table: dict[str, Any] = {"category": list(map(display, nodes)), "level": task.taxonomy.depths}
    table["examples"] = task.counts[: len(nodes)]
    for name, one in contenders.by_name.items():
        counts = label_counts(one.validation.gold, one.validation.predicted)
        table["support"] = counts[2]
        for figure, values in zip(
            ("precision", "recall", "f1"), precision_recall_f1(*counts), strict=True
        ):
            table[f"{name} {figure}"] = np.where(counts[1] + counts[2] > 0, values, np.nan)
    return pd.DataFrame(table).iloc[task.taxonomy.depth_first].reset_index(drop=True)


def levels(contenders: Contenders) -> pd.DataFrame:
    rows = []
    for name, one in contenders.by_name.items():
        for source, judged in {"validation": one.validation, "test": one.test}.items():
            if judged is not None:
                summary = summarise(judged.gold, judged.predicted, judged.taxonomy)
                parts = [("all", summary), *enumerate(summary["levels"], start=1)]
                rows += [
                    {"model": name, "rows": source, "level": str(level)}
                    | {figure: figures[figure] for figure in _LEVEL_FIGURES}
                    for level, figures in parts[: 1 if len(parts) == 2 else None]
                ]
    return pd.DataFrame(rows)


def branches(contenders: Contenders, taxonomy: Taxonomy) -> pd.DataFrame:
    """Micro F1 over each top-level label and all below it."""
    rows = []
    for top in taxonomy.levels[0]:
        columns = taxonomy.lineage[:, 0] == top
        row: dict[str, Any] = {"branch": display(taxonomy.nodes[top]), "labels": columns.sum()}
        for name, one in contenders.by_name.items():
            gold, predicted = one.validation.gold, one.validation.predicted
            row["support"] = gold[:, top].sum()
            row[name] = float(
                averages("micro", *label_counts(gold[:, columns], predicted[:, columns]))[2]
            )
        rows.append(row)
    return pd.DataFrame(rows)


def confusions(one: Contender) -> pd.DataFrame:
    """Pairs of a missed label and a wrongly given one, in the same text."""
    judged, pairs = one.validation, Counter[tuple[str, str]]()
    for gold, predicted in zip(judged.gold, judged.predicted, strict=True):
        missed = _ends(gold & ~predicted, judged.taxonomy)
        pairs.update(product(missed, _ends(predicted & ~gold, judged.taxonomy)))
    rows = [(*pair, count) for pair, count in pairs.most_common(_MOST_CONFUSIONS)]
    return pd.DataFrame(rows, columns=["missed", "predicted_instead", "texts"])


def confident_errors(one: Contender, texts: list[str], task: Task) -> pd.DataFrame:
    judged = one.validation
    probabilities = one.manifest.decoder.probabilities(one.validation_scores, task)
    wrong = judged.predicted & ~judged.gold
    confidence = np.where(wrong, probabilities[:, : wrong.shape[1]], 0).max(axis=1)
    worst = [row for row in np.argsort(-confidence)[:_MOST_ERRORS] if wrong[row].any()]
    rows = [
        (
            texts[row],
            *(
                " | ".join(_ends(labels[row], judged.taxonomy))
                for labels in (judged.gold, judged.predicted)
            ),
            float(confidence[row]),
        )
        for row in worst
    ]
    return pd.DataFrame(rows, columns=["text", "label", "predicted", "confidence"])


def _ends(labels: LabelMatrix, taxonomy: Taxonomy) -> list[str]:
    return path_ends([taxonomy.nodes[column] for column in np.flatnonzero(labels)])
