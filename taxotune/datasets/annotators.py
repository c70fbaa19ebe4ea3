"""Several people's labels for one text: the majority vote, and how well they agree."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from taxotune.datasets.formats.table import Table, counted
from taxotune.datasets.label_cells import as_label_cell
from taxotune.datasets.options import DataOptions
from taxotune.datasets.taxonomy import LabelPath, caseless, with_ancestors

Answer = list[LabelPath]
_ANNOTATOR = re.compile(r"annotator|rater|coder|judge|reviewer|worker|labell?er", re.I)


class Agreement(NamedTuple):
    share: float
    """Of the pairs of answers to one text, those that are equal."""
    kappa: float
    """The same beyond chance, as Fleiss counts it: 0 is chance, and 1 is full agreement."""

    @classmethod
    def of(cls, texts: Iterable[Iterable[Hashable]]) -> "Agreement":
        equal = pairs = 0
        overall: Counter[Hashable] = Counter()
        for answers in map(Counter, texts):
            if (total := answers.total()) > 1:
                equal += sum(count * (count - 1) for count in answers.values())
                pairs += total * (total - 1)
                overall.update(answers)
        share = equal / max(pairs, 1)
        chance = sum(count**2 for count in overall.values()) / max(overall.total(), 1) ** 2
        return cls(share, (share - chance) / (1 - chance) if chance < 1 else 1.0)


def agreement(columns: Sequence[Sequence[str]]) -> Agreement:
    rows = zip(*columns, strict=True)
    return Agreement.of(filter(None, (cell.strip().casefold() for cell in row)) for row in rows)


def name_annotators(columns: Sequence[str]) -> bool:
    return bool(columns) and all(map(_ANNOTATOR.search, columns))


def put_votes(table: Table, column: str, votes: list[list[Answer]], options: DataOptions) -> int:
    """Add a column of what most said of each record, and return its position. Ties are left out."""
    spelt = {caseless(path): path for answers in votes for answer in answers for path in answer}
    sets = [[frozenset(spelt[caseless(path)] for path in one) for one in own] for own in votes]
    agreed = [_agreed(answers) if answers else None for answers in sets]
    disputed = [index for index, answers in enumerate(sets) if len(set(answers)) > 1]
    table.left_out |= {i: "annotators disagree" for i in disputed if agreed[i] is None}
    if disputed:
        found = Agreement.of(sets)
        settled = sum(agreed[index] is not None for index in disputed)
        table.notes.append(
            f"Annotators disagree on {counted(settled, 'row')} where the majority counts, and tie "
            f"on {len(disputed) - settled:,}. Two of them agree {found.share:.0%} of the time "
            f"(Fleiss' kappa {found.kappa:.2f})."
        )
    table.class_names.pop(column, None)
    cells = ["" if paths is None else as_label_cell(paths, options) for paths in agreed]
    return table.put_column(column, cells)


def _agreed(answers: list[frozenset[LabelPath]]) -> Answer | None:
    """The commonest answer or, in a tie, the labels that more than half gave, if any."""
    (best, votes), *others = Counter(answers).most_common(2)
    if not others or votes > others[0][1]:
        return sorted(best)
    counts = Counter(node for answer in answers for node in with_ancestors(answer))
    return sorted(node for node, count in counts.items() if count > len(answers) / 2) or None
