"""Scores, the percentile study and highlights, for a terminal."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from rich.console import Console
from rich.text import Text

from taxotune.cli.views.progress import plain_table
from taxotune.inference.attribution import ATTENTION_IS_IDLE
from taxotune.inference.records import path_ends
from taxotune.metrics.ranking import RANKING_NAMES
from taxotune.metrics.words import terms

_FIGURES = ("micro_f1", "precision", "recall", "macro_f1", "weighted_f1", "accuracy")
_CATEGORIES_SHOWN = 25
_NAMES_SHOWN = 5
_TEXTS_SHOWN = 4
_CHARACTERS_SHOWN = 300


def printable(text: str) -> str:
    """Control characters in users' text would act on the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def first_few(names: list[str]) -> str:
    listed = ", ".join(names[:_NAMES_SHOWN])
    return f"{listed}, ..." if len(names) > _NAMES_SHOWN else listed


def or_no_label(labels: str) -> str:
    return labels or "no label"


def show_scores(found: dict[str, Any], console: Console) -> None:
    if "levels" not in found:
        for subtask, scores in found.items():
            console.print(f"{subtask}: micro F1 {scores['micro_f1']:.6f}", style="bold")
            _show_figures(scores, console)
            console.print()
        return
    _show_figures(found, console)
    table = plain_table("category", "precision", "recall", "f1", "support")
    commonest = sorted(found["categories"], key=lambda one: -one["support"])[:_CATEGORIES_SHOWN]
    for one in sorted(commonest, key=lambda one: one["label"]):
        figures = (f"{one[name]:.3f}" for name in ("precision", "recall", "f1"))
        table.add_row(Text(printable(" > ".join(one["label"]))), *figures, str(one["support"]))
    console.print()
    console.print(table, soft_wrap=False)
    if more := len(found["categories"]) - len(commonest):
        console.print(f"--json lists {more} rarer categories too.")


def _show_figures(found: dict[str, Any], console: Console) -> None:
    table = plain_table(f"{found['rows']:,} rows", *_FIGURES)
    levels = [(f"level {n}", level) for n, level in enumerate(found["levels"], start=1)]
    has_levels = len(levels) > 1
    scopes = [("all", found)]
    if has_levels:
        scopes += levels
    for name, figures in scopes:
        table.add_row(name, *(f"{figures[figure]:.4f}" for figure in _FIGURES))
    console.print(table)
    if has_levels:
        console.print(
            f"{found['consistency']:.1%} of the predictions are consistent with the tree."
        )
    if "ndcg_at" in found:
        for name in RANKING_NAMES:
            console.print(", ".join(f"{name}@{k} {x:.4f}" for k, x in found[f"{name}_at"].items()))
    if "calibration_error" in found:
        console.print(f"Calibration error: {found['calibration_error']:.3f}.")
    if found.get("coverage"):
        console.print(
            f"Accepted {found['coverage']:.1%} of the rows, "
            f"and {found['accepted_accuracy']:.1%} of those are right."
        )
    elif "coverage" in found:
        console.print("Accepted no row.")
    lines = [f"Skipped {n:,} rows: {why}." for why, n in found.get("skipped", {}).items()]
    if unseen := path_ends(found.get("unseen_labels", [])):
        listed = first_few(unseen)
        lines.append(f"Labels never seen in training count as missed ({len(unseen)}): {listed}")
    for line in lines + found["notes"]:
        console.print(printable(line))


def show_percentile(found: dict[str, Any], console: Console) -> None:
    by_people = ["precision", "recall", "f1", "random_f1"] if "f1" in found["curve"][0] else []
    on_curves = ["share", "faithfulness", "random_faithfulness", "gain", "standard_error"]
    by_method = [
        "comprehensiveness",
        "random_comprehensiveness",
        "sufficiency",
        "random_sufficiency",
    ]
    for key, points, columns in [
        ("cut", found.get("cut_curve"), on_curves + by_people),
        ("n", found["curve"], on_curves + by_people),
        ("m", found["m_curve"], on_curves + by_people),
        ("method", found["methods"], [*by_method, "gain", *by_people[2:]]),
    ]:
        if not points:
            continue
        titles = (
            "random" if name.startswith("random") else name.replace("standard_", "")
            for name in columns
        )
        table = plain_table(key, *titles)
        for point in points:
            chosen = " <" if found.get(key) == point[key] else ""
            table.add_row(f"{point[key]}{chosen}", *(f"{point[name]:.3f}" for name in columns))
        console.print(table)
        console.print(
            f"On {points[0]['texts']} {'held-out' if found['held_out'] else 'training'} texts.\n"
        )
    for point in found["methods"]:
        if not point["beats_random"]:
            console.print(f"{point['method']} is no better than random words here.")
    console.print(f"n = {found['n']} and m = {found['m']}, by {found['criterion']}.", style="bold")
    if found.get("method") == "occlusion":
        console.print(ATTENTION_IS_IDLE)
    elif found.get("cut"):
        console.print(
            f"explain marks the words with at least {found['cut']:.0%} of a text's top weight. "
            f"For the paper's rule, give it --percentile {found['n']}."
        )


def show_highlights(
    records: Sequence[Mapping[str, Any]], console: Console, by: str | None = None
) -> None:
    for record in records[:_TEXTS_SHOWN]:
        words = record["words"]
        text = printable(record["text"])
        position = 0
        marks = np.array([by in word["by"] if by else word["selected"] for word in words])
        line = Text("  ")
        for start, end in terms(text, [(word["start"], word["end"]) for word in words], marks):
            line.append(text[position:start]).append(f"[{text[start:end]}]", style="bold green")
            position = end
        line.append(text[position:]).truncate(_CHARACTERS_SHOWN, overflow="ellipsis")
        labels = " | ".join(path_ends(record["labels"]))
        if not record.get("right", True):
            gold = " | ".join(path_ends(record["gold"])) or "with nothing"
            labels += f" (wrong: labelled {gold})"
        console.print(line.append(f"\n    {printable(labels)}", style="dim"))
