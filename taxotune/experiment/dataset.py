"""Reading and checking the data of an experiment."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from taxotune.classifiers.families import Family
from taxotune.datasets.duplicates import repeats_any
from taxotune.datasets.extras import (
    Descriptions,
    read_descriptions,
    read_unlabelled,
    still_unlabelled,
)
from taxotune.datasets.groups import row_groups, shares_a_group
from taxotune.datasets.inspection import find_problems
from taxotune.datasets.label_map import LabelMap, read_label_map
from taxotune.datasets.label_sets import with_new_labels
from taxotune.datasets.provenance import split_on_people
from taxotune.datasets.reading import Source, read_corpus, read_like
from taxotune.datasets.rows import Row
from taxotune.datasets.splits import Split, given_split, set_aside, split_rows
from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import Taxonomy, display
from taxotune.datasets.vectors import check_vectors
from taxotune.errors import InputError
from taxotune.metrics.scores import Metric
from taxotune.storage.records import Dataset
from taxotune.storage.settings import VECTOR_FILES, SharedSettings

S = TypeVar("S", bound=SharedSettings)


def read_dataset(
    settings: SharedSettings,
    source: Source,
    validation: Source | None = None,
    test: Source | None = None,
    unlabelled: Source | None = None,
    descriptions: Source | None = None,
    *,
    earlier: Dataset | None = None,
    test_share: float | None = None,
) -> tuple[Dataset, list[str]]:
    """The dataset, and what the user should know about it.

    `earlier` lends its hierarchy, label map, unlabelled texts and descriptions, if none are given.
    """
    options = settings.options
    lent: dict[str, Any] = {}
    if earlier:
        lent = {"hierarchy": earlier.hierarchy, "label_map": earlier.label_map}
    corpus = read_corpus(source, options, **lent)
    name = str(source) if isinstance(source, str | PathLike) else "The data"
    if options.rationale and not any(row.rationale for row in corpus.rows):
        raise InputError(
            f"{name}: the column {options.rationale!r} marks no span. Fill it in, or leave out "
            "--rationale."
        )
    tested = None if test is None else read_like(test, replace(options, rationale=None), corpus)
    rows = corpus.rows
    test_rows = tested.rows if tested else []
    if test_share and tested:
        raise InputError("--test and test_share both choose the test rows. Give one.")
    if test_share:
        rows, test_rows = set_aside(rows, test_share, settings.seed)
    notes: list[str] = []
    if len({row.labels for row in rows}) < 2:
        only = ", ".join(map(display, rows[0].labels)) or "none"
        raise InputError(
            f"{name} has one class only ({only}). A classifier needs two: check --label."
        )
    on_people = validation is None and split_on_people(rows, settings.folds, settings.seed)
    if on_people:
        rows, split, note = on_people
        notes.append(note)
    elif validation is None:
        split = split_rows(rows, folds=settings.folds, seed=settings.seed)
    elif settings.folds:
        raise InputError("--validation and --folds both choose the validation rows. Give one.")
    else:
        held_out = read_like(validation, options, corpus)
        notes += [f"Validation file: {note}" for note in held_out.remarks()]
        split = given_split(rows, held_out.rows)
        rows = rows + [row._replace(in_validation_file=True) for row in held_out.rows]
        if repeats := len(held_out.rows) - len(split.held_out_rows(0)):
            what = "text or group" if options.group else "text"
            notes.append(
                f"{repeats:,} validation rows repeat a training {what}, so they only train."
            )
    if options.group:
        notes += _notes_on_groups(name, options.group, rows, test_rows, split)
    if not split.folds:
        raise InputError(
            f"{name} leaves no row to validate on: each label has just one text and its near-"
            "duplicates, or every validation text is also a training text. Check --label, or add "
            "rows."
        )
    seen = np.flatnonzero(repeats_any(test_rows, rows)).tolist()
    if test_rows and len(seen) == len(test_rows):
        raise InputError(
            "Every test row repeats a training or validation text, so there is no test score to "
            "give. Give --test texts that took no part."
        )
    notes = find_problems(corpus, tested, len(seen)) + notes
    labels = Taxonomy.from_paths(path for row in rows for path in row.labels)
    extra: list[Row] = []
    described = {path: text for path, text in corpus.descriptions.items() if path in labels}
    described |= _still_described(earlier, labels, corpus.label_map) if earlier else {}
    unlabelled = settings.unlabelled if unlabelled is None else unlabelled
    descriptions = settings.descriptions if descriptions is None else descriptions
    if unlabelled is not None:
        extra, remarks = read_unlabelled(unlabelled, options, rows + test_rows)
        notes += remarks
    elif earlier:
        extra, remarks = still_unlabelled(earlier.unlabelled, rows + test_rows)
        notes += remarks
    if descriptions is not None:
        trees = labels, corpus.hierarchy, corpus.label_map
        described, remarks = read_descriptions(descriptions, options, *trees)
        notes += remarks
    task = Task.of(rows, described, corpus.hierarchy)
    depth = len(task.taxonomy.levels)
    metric = Metric.parse(settings.metric)
    if metric.is_function and task.wide:
        raise InputError(
            f"--metric {settings.metric} needs a score for every text and label, and {name} has "
            "too many labels for that. Use an F1, or a metric that ranks."
        )
    if (metric.level or 0) > depth:
        raise InputError(
            f"--metric {settings.metric} names a level that {name} lacks: it has {depth}."
        )
    data = Dataset(
        rows=rows,
        task=task,
        split=split,
        options=options,
        hierarchy=corpus.hierarchy,
        label_map=corpus.label_map,
        test_rows=test_rows,
        seen_test_rows=frozenset(seen),
        unlabelled=extra,
        descriptions=described,
    )
    return data, notes + data.provenance_notes


def _notes_on_groups(
    name: str, column: str, rows: list[Row], test_rows: list[Row], split: Split
) -> list[str]:
    if not any(row.group for row in rows):
        raise InputError(
            f"{name}: the column {column!r} is empty. Fill it in, or leave out --group."
        )
    sizes = np.bincount(row_groups(rows))
    if not split.folds:
        raise InputError(
            f"--group {column} leaves no row to validate on: no label occurs in two groups, or "
            "training has every validation row's group. Groups that share a text count as one."
        )
    notes = [
        f"Groups by {column!r}: {len(sizes):,}, of which the largest has {sizes.max():,} rows."
    ]
    if shared := shares_a_group(test_rows, rows).sum():
        notes.append(
            f"{shared:,} test rows are of a group that is in training, which flatters them."
        )
    return notes


def relabelled(data: Dataset, source: Source) -> Dataset:
    """A sweep's rows and folds, under the label map in `source`."""
    known = data.task.taxonomy.extended(data.hierarchy.nodes if data.hierarchy else ())
    label_map = read_label_map(source, data.options).within(known).after(data.label_map)
    rows = with_new_labels(data.rows, label_map)
    if len({row.labels for row in rows}) < 2:
        raise InputError(f"--label-map {source} leaves one class only. A classifier needs two.")
    labels = Taxonomy.from_paths(path for row in rows for path in row.labels)
    described = _still_described(data, labels, label_map)
    hierarchy = data.hierarchy and label_map.applied_to(data.hierarchy)
    return replace(
        data,
        rows=rows,
        task=Task.of(rows, described, hierarchy),
        hierarchy=hierarchy,
        label_map=label_map,
        descriptions=described,
    )


def _still_described(earlier: Dataset, labels: Taxonomy, label_map: LabelMap) -> Descriptions:
    """A label that had rows and now has none was dropped, and its description goes with it."""
    task = earlier.task
    described = Descriptions()
    for path, text in earlier.descriptions.items():
        new = label_map(path)
        if new in labels or not task.counts[task.tree.column(path)]:
            described[new] = f"{described.get(new, '')} {text}".lstrip()
    return described


def check_rationales_are_read(settings: SharedSettings, families: Iterable[Family]) -> None:
    if settings.rationale and not any(family.has_attention for family in families):
        raise InputError(
            "Only bert-attention learns from --rationale, and it is not among the families here. "
            "Add it, or leave out --rationale."
        )


def with_checked_vectors(settings: S) -> S:
    """Their paths become absolute, since workers have another working directory."""
    if settings.metadata_vectors and not settings.metadata:
        raise InputError("--metadata-vectors needs a --metadata column that holds its names.")
    given = {name: path for name in VECTOR_FILES if (path := getattr(settings, name))}
    for path in given.values():
        check_vectors(path)
    absolute: dict[str, Any] = {
        name: str(Path(path).expanduser().absolute()) for name, path in given.items()
    }
    return replace(settings, **absolute)
