"""Which labels are taken for which."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING

from taxotune.datasets.matrices import cells
from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import LabelMatrix, LabelPath, Taxonomy, display
from taxotune.metrics.predictions import Predictions

if TYPE_CHECKING:
    import pandas as pd

_MOST_CONFUSIONS = 20


def label_ends(labels: LabelMatrix, taxonomy: Taxonomy) -> list[list[str]]:
    """For each row, the deepest of its labels, named like "LOC > city"."""
    paths: list[list[LabelPath]] = [[] for _ in range(labels.shape[0])]
    for row, column in zip(*cells(taxonomy.ends(labels[:, : len(taxonomy)])), strict=True):
        paths[row].append(taxonomy.nodes[column])
    return [list(map(display, sorted(own))) for own in paths]


def written_labels(labels: LabelMatrix, taxonomy: Taxonomy) -> list[str]:
    """Each row's labels as one cell."""
    return ["|".join(ends) for ends in label_ends(labels, taxonomy)]


def confusions(predictions: Predictions, rows: Sequence[Row]) -> "pd.DataFrame":
    """Pairs of a missed label and a wrongly given one in the same text, each with two examples."""
    # taxotune-slim scores models, and has no pandas.
    import pandas as pd

    missed = label_ends(predictions.gold > predictions.predicted, predictions.taxonomy)
    instead = label_ends(predictions.predicted > predictions.gold, predictions.taxonomy)
    texts: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for row, own_missed, own_instead in zip(rows, missed, instead, strict=True):
        for first, second in product(own_missed, own_instead):
            texts[first, second].append(row.text)
    commonest = sorted(texts.items(), key=lambda pair: -len(pair[1]))[:_MOST_CONFUSIONS]
    table = []
    for (first, second), own in commonest:
        distinct = list(dict.fromkeys(own))
        another = distinct[1] if len(distinct) > 1 else ""
        table.append((first, second, len(own), distinct[0], another))
    columns = ["missed", "predicted_instead", "texts", "example", "another_example"]
    return pd.DataFrame(table, columns=columns)
