"""Scoring predictions that any system wrote to a file."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from taxotune.datasets.formats.detection import read_table
from taxotune.datasets.formats.files import FilePath, numbered_lines, read_text
from taxotune.datasets.formats.germeval import is_answer_file, read_answers
from taxotune.datasets.hierarchy import read_hierarchy
from taxotune.datasets.label_cells import from_label_cell
from taxotune.datasets.label_sets import deepest
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus
from taxotune.datasets.taxonomy import LabelMatrix, Taxonomy, with_ancestors
from taxotune.errors import InputError
from taxotune.metrics.scores import summarise

Books = dict[str, list[str]]
"""Label names by ISBN."""


def score_file(gold: FilePath, answers: FilePath, options: DataOptions) -> dict[str, Any]:
    if is_answer_file(answers):
        return score_answers(gold, answers, options)
    return score_predictions(gold, answers, options)


def score_answers(gold: FilePath, answers: FilePath, options: DataOptions) -> dict[str, Any]:
    """By the official scorer's rules: no ancestor is added, and unknown labels are dropped."""
    truth = _gold_books(gold, options)
    given = read_answers(answers)
    in_use = "\n".join({n for books in truth.values() for names in books.values() for n in names})
    tree = read_hierarchy(options.hierarchy, options, in_use).tree if options.hierarchy else None
    subtasks = [name for name in truth if name in given and truth[name]]
    if not subtasks:
        raise InputError(f"{gold} and {answers} have no subtask in common.")
    scores = {}
    for subtask in subtasks:
        books = truth[subtask]
        answered = given[subtask]
        if stranger := next((isbn for isbn in answered if isbn not in books), None):
            place = _place(answers, subtask, stranger)
            raise InputError(f"{place}: the ISBN {stranger} is not in {gold}. Remove the line.")
        taxonomy = _taxonomy_of(subtask, tree, [*books.values(), *answered.values()])
        columns = {node[-1].casefold(): column for column, node in enumerate(taxonomy.nodes)}
        for isbn, names in books.items():
            if lacking := [name for name in names if name.casefold() not in columns]:
                raise InputError(
                    f"{_place(gold, subtask, isbn)}: the hierarchy lacks the label {lacking[0]!r} "
                    f"for {subtask}. Correct the label, or the hierarchy."
                )
        unknown = {n for names in answered.values() for n in names if n.casefold() not in columns}
        notes = [f"Dropped labels that {subtask} lacks: {sorted(unknown)}."] if unknown else []
        if missing := len(books) - len(answered):
            notes.append(f"{missing:,} books have no answer, and count as empty predictions.")
        if tree is None and subtask != "subtask_a":
            notes.append("Without --hierarchy there are no levels, and consistency is unchecked.")
        predicted = _by_name([answered.get(isbn, []) for isbn in books], columns)
        gold_matrix = _by_name(list(books.values()), columns)
        scores[subtask] = summarise(gold_matrix, predicted, taxonomy) | {"notes": notes}
    return scores


def score_predictions(gold: FilePath, answers: FilePath, options: DataOptions) -> dict[str, Any]:
    """`answers` has a `labels` entry for each row of `gold`, in order, scored as it stands."""
    table = read_table(answers, DataOptions(text=("labels",)), labelled=False)
    if not table.has("labels"):
        raise InputError(f"{answers} has no column 'labels'. Give one for each row of {gold}.")
    cells = table.cells_of("labels")
    parsed = {cell: from_label_cell(cell, options) or [] for cell in cells}
    known = Taxonomy.from_paths(path for paths in parsed.values() for path in paths)
    corpus = read_corpus(gold, options, known=known)
    if len(cells) == len(corpus.rows) + sum(corpus.skipped.values()):
        # `predict` keeps the rows that scoring skips.
        cells = [cells[row.position - 1] for row in corpus.rows if row.position]
    if len(cells) != len(corpus.rows):
        raise InputError(
            f"{answers} has {len(cells):,} predictions, and {gold} has {len(corpus.rows):,} "
            "labelled rows. Rows are matched by their order, so the two must be as many."
        )
    label_sets = [parsed[cell] for cell in cells]
    if corpus.label_map:
        mapped = (map(corpus.label_map, deepest(paths)) for paths in label_sets)
        label_sets = [sorted(with_ancestors(paths)) for paths in mapped]
    gold_sets = [row.labels for row in corpus.rows]
    taxonomy = Taxonomy.from_paths(path for paths in gold_sets + label_sets for path in paths)
    predicted = np.zeros((len(cells), len(taxonomy)), dtype=bool)
    for row, paths in zip(predicted, label_sets, strict=True):
        row[[taxonomy.column(path) for path in paths]] = True
    return summarise(taxonomy.encode(gold_sets), predicted, taxonomy) | {
        "notes": corpus.notes,
        "skipped": corpus.skipped,
    }


def _gold_books(gold: FilePath, options: DataOptions) -> dict[str, Books]:
    if is_answer_file(gold):
        return read_answers(gold)
    rows = read_corpus(gold, replace(options, metadata=("isbn",))).rows
    paths = {row.metadata[0].strip(): with_ancestors(row.labels) for row in rows}
    return {
        "subtask_a": {isbn: [path[0] for path in own] for isbn, own in paths.items()},
        "subtask_b": {isbn: [path[-1] for path in own] for isbn, own in paths.items()},
    }


def _taxonomy_of(subtask: str, tree: Taxonomy | None, label_sets: list[list[str]]) -> Taxonomy:
    if tree is None:
        return Taxonomy.from_paths((name,) for names in label_sets for name in names)
    return Taxonomy(node for node in tree.nodes if len(node) == 1 or subtask != "subtask_a")


def _by_name(label_sets: Sequence[Sequence[str]], columns: dict[str, int]) -> LabelMatrix:
    matrix = np.zeros((len(label_sets), len(columns)), dtype=bool)
    for row, names in zip(matrix, label_sets, strict=True):
        row[[columns[name] for name in map(str.casefold, names) if name in columns]] = True
    return matrix


def _place(path: FilePath, subtask: str, isbn: str) -> str:
    lines = numbered_lines(read_text(path))
    # An ISBN is under each subtask, so the search starts at this one's heading.
    for _, line in lines:
        if line.strip().lower() == subtask:
            break
    return next((f"{path}, line {n}" for n, line in lines if isbn in line), str(path))
