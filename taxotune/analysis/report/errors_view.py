"""What the page holds of an error analysis: as much as keeps it quick to open."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from taxotune.analysis.by_level import level_table
from taxotune.analysis.error_analysis import NO_LABEL, ErrorAnalysis, Mistake
from taxotune.datasets.task import Task
from taxotune.inference.pages import COMPACT_JSON

_BYTES = 3_600_000
"""For all kinds of rows together. The rest of the page takes under a megabyte."""
_SHARE_FOR_CATEGORIES = 0.55
_SHARE_FOR_CONFUSIONS = 0.1
_LENGTH_OF_A_TEXT = (200, 1500)
_ABOUT = {
    "validation": "{:,} validation rows",
    "test": "{:,} test rows",
    "all": "all {:,} rows, as the audit's models labelled them",
    "given": "the {:,} rows given",
}


def errors_view(analyses: Mapping[str, ErrorAnalysis], task: Task) -> dict[str, dict[str, Any]]:
    """By kind of rows. errors.js reads it."""
    return {
        name: {"about": _ABOUT[name].format(len(one.rows))}
        | _packed(one, task, _BYTES // len(analyses))
        for name, one in analyses.items()
    }


def _packed(analysis: ErrorAnalysis, task: Task, room: int) -> dict[str, Any]:
    categories, used = _within(_categories(analysis, task), _SHARE_FOR_CATEGORIES * room)
    kept = {NO_LABEL, *(category[0] for category in categories)}
    pairs = ([*pair, n] for pair, n in analysis.confusions.most_common() if kept.issuperset(pair))
    confusions, more = _within(pairs, _SHARE_FOR_CONFUSIONS * room)
    left = room - used - more
    mistakes = analysis.mistakes
    longest = int(np.clip(left / max(1, len(mistakes)) / 2, *_LENGTH_OF_A_TEXT))
    shown = (
        _text(mistake, longest)
        for mistake in _in_turns(mistakes)
        if kept.issuperset(label for label, _ in mistake.given + mistake.predicted)
    )
    texts, _ = _within(shown, left)
    counts = {
        "categories": (len(categories), len(analysis.categories)),
        "confusions": (len(confusions), len(analysis.confusions)),
        "wrong texts": (len(texts), len(mistakes)),
    }
    parts = [f"{a:,} of the {b:,} {what}" for what, (a, b) in counts.items() if a < b]
    left_out = f"To open quickly, this page holds {', '.join(parts)}. " if parts else ""
    if any(len(mistake.row.text) > longest for mistake in mistakes):
        left_out += f"Texts are cut after {longest:,} characters. "
    levels = level_table({"": analysis.predictions}).drop(columns="family")
    depths = analysis.predictions.taxonomy.depths
    wrong = Counter(
        level for one in mistakes for level in {depths[max(pair)] for pair in one.confusions}
    )
    levels["wrong"] = levels["level"].map(wrong)
    return {
        "levels": levels.round(3).values.tolist(),
        "categories": categories,
        "confusions": confusions,
        "texts": sorted(texts, key=lambda text: -text[-1]),
        "wrong": len(mistakes),
        "left_out": left_out,
    }


def _categories(analysis: ErrorAnalysis, task: Task) -> Iterable[list[Any]]:
    """Those with the most texts first, which puts a parent before its children."""
    taxonomy = analysis.predictions.taxonomy
    table = analysis.categories.sort_index()
    wrong = Counter(
        label for one in analysis.mistakes for label in {x for pair in one.confusions for x in pair}
    )
    examples = dict(zip(task.taxonomy.nodes, task.counts, strict=False))
    figures = (
        table[["support", "precision", "recall", "f1", "low", "high"]].round(3).values.tolist()
    )
    in_play = table["support"].to_numpy() + analysis.predictions.predicted.sum(axis=0)
    for column in np.argsort(-in_play, kind="stable").tolist():
        node = taxonomy.nodes[column]
        row = [column, int(taxonomy.parents[column]), node[-1], int(examples.get(node, 0))]
        if in_play[column]:
            row += [wrong[column], *(int(x) if x % 1 == 0 else x for x in figures[column])]
        yield row


def _in_turns(mistakes: list[Mistake]) -> list[Mistake]:
    """Each confusion gets a text before any gets a second, so that a cut leaves some of each."""
    seen: Counter[tuple[int, int]] = Counter()
    turns = []
    for mistake in mistakes:
        turns.append(min(seen[pair] for pair in mistake.confusions))
        seen.update(mistake.confusions)
    return [mistakes[index] for index in np.argsort(turns, kind="stable")]


def _text(mistake: Mistake, longest: int) -> list[Any]:
    text = mistake.row.text
    given, predicted = (
        [[label, score and round(score, 3)] for label, score in labels]
        for labels in (mistake.given, mistake.predicted)
    )
    cut = text if len(text) <= longest else f"{text[:longest]}…"
    return [
        mistake.row.position,
        mistake.place,
        cut,
        given,
        predicted,
        round(mistake.confidence, 3),
    ]


def _within(items: Iterable[list[Any]], room: float) -> tuple[list[list[Any]], int]:
    """The first that fit in so many bytes of the page, and the bytes that they take."""
    kept = []
    used = 0
    for item in items:
        size = len(htmlsafe_json_dumps(item, **COMPACT_JSON).encode()) + 1
        if used + size > room:
            break
        kept.append(item)
        used += size
    return kept, used
