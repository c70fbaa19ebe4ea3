"""A sweep's results as tables. Figures are on the validation rows unless a column says test."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from taxotune.analysis.confusions import label_ends
from taxotune.analysis.leaderboard import Leaderboard, RankedModel
from taxotune.datasets.matrices import cells, row_max
from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import Taxonomy, display
from taxotune.metrics.scores import Metric, label_counts, precision_recall_f1, summarise
from taxotune.storage.records import BASELINE

_MOST_ERRORS = 25
_RANKINGS = ("precision@1", "precision@5", "recall@5", "ndcg@5")
_FREQUENCY_BANDS = (1, 2, 5, 20, 100)
_LEVEL_FIGURES = ("micro_f1", "precision", "recall", "macro_f1", "weighted_f1", "accuracy")


def leaderboard_table(leaderboard: Leaderboard) -> pd.DataFrame:
    ranked, baseline = list(leaderboard.by_name.values()), leaderboard.by_name.get(BASELINE)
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
        seeds = one.finalize_records[0].seed_scores if len(one.finalize_records) == 1 else []
        seconds_per_text = sum(1 / final.texts_per_second for final in one.finalize_records)
        rows.append(
            row
            | {
                "seed_spread": np.ptp([one.score.value, *seeds]) if seeds else None,
                "trial_seconds": sum(trial.seconds for trial in one.trials),
                "megabytes": one.size / 1e6,
                "texts_per_second": 1 / seconds_per_text if seconds_per_text else None,
                "refitted": all(member.held_out_fold is None for member in one.manifest.members),
                "shipped": one is leaderboard.shipped,
            }
        )
    return pd.DataFrame(rows)


def categories(leaderboard: Leaderboard, task: Task) -> pd.DataFrame:
    """Precision, recall and F1 of every model, side by side."""
    nodes = task.taxonomy.nodes
    table: dict[str, Any] = {"category": list(map(display, nodes)), "level": task.taxonomy.depths}
    table["examples"] = task.counts[: len(nodes)]
    for name, one in leaderboard.by_name.items():
        counts = label_counts(one.validation.gold, one.validation.predicted)
        table["support"] = counts[2]
        for figure, values in zip(
            ("precision", "recall", "f1"), precision_recall_f1(*counts), strict=True
        ):
            table[f"{name} {figure}"] = np.where(counts[1] + counts[2] > 0, values, np.nan)
    return pd.DataFrame(table).iloc[task.taxonomy.depth_first].reset_index(drop=True)


def levels(leaderboard: Leaderboard) -> pd.DataFrame:
    rows = []
    for name, one in leaderboard.by_name.items():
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


def ranking(leaderboard: Leaderboard) -> pd.DataFrame:
    """The metrics of each model's likeliest path ends, with their intervals."""
    rows = []
    for name, one in leaderboard.by_name.items():
        for source, judged in {"validation": one.validation, "test": one.test}.items():
            if judged is not None:
                found = {metric: judged.estimate(Metric.parse(metric)) for metric in _RANKINGS}
                rows += [(name, source, m, e.value, *e.interval) for m, e in found.items()]
    return pd.DataFrame(rows, columns=["model", "rows", "metric", "score", "low", "high"])


def frequencies(one: RankedModel, task: Task) -> pd.DataFrame:
    """Results on path ends, by the number of texts that their model trained on."""
    judged, rows = one.validation, []
    gold, predicted = (judged.taxonomy.ends(labels) for labels in (judged.gold, judged.predicted))
    found = [cells(labels) for labels in (gold * predicted, predicted, gold)]
    bands = [np.digitize(task.count_at(*own), _FREQUENCY_BANDS) for own in found]
    # The last band has no upper end.
    for band, (least, most) in enumerate(pairwise([0, *_FREQUENCY_BANDS, 0])):
        counts = [np.sum(own == band) for own in bands]
        name = f"{least} to {most - 1}" if most and most > least + 1 else f"{least}"
        labels = len(np.unique(found[2][1][bands[2] == band]))
        if counts[1] or counts[2]:
            figures = map(float, precision_recall_f1(*counts))
            rows.append((name if most else f"{least} or more", labels, counts[2], *figures))
    columns = ["training_texts", "labels", "support", "precision", "recall", "f1"]
    return pd.DataFrame(rows, columns=columns)


def branches(leaderboard: Leaderboard, taxonomy: Taxonomy) -> pd.DataFrame:
    """Micro F1 over each top-level label and all below it."""
    tops, top_of = taxonomy.levels[0], taxonomy.lineage[:, 0]
    table: dict[str, Any] = {"branch": [display(taxonomy.nodes[top]) for top in tops]}
    table["labels"] = np.bincount(top_of)[tops]
    for name, one in leaderboard.by_name.items():
        counts = label_counts(one.validation.gold, one.validation.predicted)
        table["support"] = counts[2][tops]
        table[name] = precision_recall_f1(*(np.bincount(top_of, own)[tops] for own in counts))[2]
    return pd.DataFrame(table)


def confident_errors(one: RankedModel, texts: list[str], task: Task) -> pd.DataFrame:
    judged = one.validation
    probabilities = one.manifest.decoder.probabilities(one.validation_scores, task)
    # A parent is likelier than the label that is shown, so only the ends of paths count.
    wrong = judged.taxonomy.ends(judged.predicted) > judged.gold
    confidence = row_max(wrong * probabilities[:, : wrong.shape[1]])
    worst = np.argsort(-confidence)[:_MOST_ERRORS]
    worst = worst[wrong[worst].sum(axis=1) > 0]
    gold, predicted = (
        label_ends(m[worst], judged.taxonomy) for m in (judged.gold, judged.predicted)
    )
    rows = [
        (texts[row], " | ".join(gold[i]), " | ".join(predicted[i]), float(confidence[row]))
        for i, row in enumerate(worst)
    ]
    return pd.DataFrame(rows, columns=["text", "label", "predicted", "confidence"])
