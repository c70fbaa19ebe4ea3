"""How a file is read, and what in it would spoil a result."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from taxotune.datasets.duplicates import duplicate_groups, repeats_any, template_rows
from taxotune.datasets.formats.detection import Source
from taxotune.datasets.formats.files import rereadable
from taxotune.datasets.formats.table import brief, counted, first_few
from taxotune.datasets.hints import UnnamedLabels
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import Corpus, read_corpus, read_inputs, read_like
from taxotune.datasets.spelling import count_words, match_key, twin_key
from taxotune.datasets.taxonomy import LabelPath, caseless, with_ancestors
from taxotune.errors import InputError, NoLabels

RARE_BELOW = 5
_SAMPLE_ROWS = 5
_PATH_SEPARATORS = ("--", "::", "/", "→", "»")


def inspect_source(
    source: Source, options: DataOptions, test: Source | None = None
) -> dict[str, Any]:
    corpus = _corpus_or_texts(source, options)
    counts = _label_counts(corpus)
    tested = None if test is None else read_like(test, replace(options, rationale=None), corpus)
    seen = repeats_any(tested.rows, corpus.rows) if tested else np.zeros(0, dtype=bool)
    groups = duplicate_groups(corpus.rows)
    per_level = Counter(map(len, counts))
    words = [count_words(row.text) for row in corpus.rows]
    quantiles = np.percentile(words, [0, 50, 95, 100], method="nearest").tolist()
    return {
        "rows": len(corpus.rows),
        "skipped": corpus.skipped,
        "labels_per_level": [per_level[depth] for depth in sorted(per_level)],
        "multi_label": any(len(row.labels) > 1 for row in corpus.rows),
        "read_as": corpus.read_as,
        "sample": [
            {"text": row.text, "labels": list(map(list, row.labels))}
            for row in corpus.rows[:_SAMPLE_ROWS]
        ],
        "labels": [{"path": list(path), "count": counts[path]} for path in sorted(counts)],
        "text_words": dict(zip(("min", "median", "p95", "max"), quantiles, strict=True)),
        "near_duplicates": len(groups) - int(groups.max()) - 1,
        "problems": find_problems(corpus, tested, int(seen.sum())),
    }


def _corpus_or_texts(source: Source, options: DataOptions) -> Corpus:
    source = rereadable(source)
    try:
        return read_corpus(source, options)
    except InputError as error:
        if isinstance(error, UnnamedLabels) or options.labels or options.levels or options.one_hot:
            raise
        try:
            inputs = read_inputs(source, options)
        except InputError:
            raise error from None
        rows = [row for row in inputs.rows if row.text.strip()]
        # A labelling tool's export is meant to have labels, and the error says why it has none.
        is_bare = isinstance(error, NoLabels) or inputs.read_as["format"] in ("lines", "folders")
        if not (rows and is_bare) or "layout" in inputs.read_as:
            raise
    skipped = {"no text": len(inputs.rows) - len(rows)} if len(rows) < len(inputs.rows) else {}
    note = "There are no labels. `taxotune predict` and `taxotune label` take such texts."
    return Corpus(rows, skipped, [note, *inputs.notes], read_as=inputs.read_as)


def find_problems(corpus: Corpus, test: Corpus | None = None, seen: int = 0) -> list[str]:
    """`seen` counts the test rows that repeat a training text."""
    problems = corpus.remarks()
    label_sets: defaultdict[str, set[tuple[LabelPath, ...]]] = defaultdict(set)
    for row in corpus.rows:
        label_sets[match_key(row.text)].add(row.labels)
    if repeats := len(corpus.rows) - len(label_sets):
        problems.append(f"Duplicates: {counted(repeats, 'row')} with the text of an earlier row.")
    sizes = np.bincount(duplicate_groups(corpus.rows))
    if len(label_sets) > len(sizes):
        problems.append(
            f"Near-duplicates: {counted(len(label_sets) - len(sizes), 'row')} with the text of an "
            f"earlier row but for a number, a prefix or a typo. The largest group has "
            f"{sizes.max():,} rows, and each group stays in one fold."
        )
    if templated := template_rows(corpus.rows):
        problems.append(
            f"Templates: {counted(templated, 'row')} repeat a few texts with only a number or a "
            "tag changed. They are too many to group, so a score holds only for more of the same."
        )
    if conflicts := [text for text, sets in label_sets.items() if len(sets) > 1]:
        problems.append(
            f"Conflicting labels: {counted(len(conflicts), 'text')} labelled in more than one "
            f"way ({_examples(conflicts)}). If they have all those labels, pass "
            "--repeated-texts merge."
        )
    counts = _label_counts(corpus)
    if counts and len({row.labels for row in corpus.rows}) == 1:
        problems.append("Every row has the same labels, so there is nothing to learn.")
    for separator in _PATH_SEPARATORS:
        joined = [path[0] for path in counts if separator in path[0] and "://" not in path[0]]
        if len(joined) > max(1, 0.8 * len(counts)):
            problems.append(
                f"The labels look like paths, such as {brief(joined[0])}, and are read as flat. "
                f"For a hierarchy, pass --path-separator={separator}"
            )
    if twins := _twins(counts):
        pairs = [
            f"{brief(path[-1], 40)} ({counts[path]:,}) and {brief(twin[-1], 40)} ({counts[twin]:,})"
            for path, twin in twins.items()
        ]
        problems.append(
            f"Near twins: {counted(len(twins), 'label')} spelt almost like a commoner one, yet "
            f"counted apart: {first_few(pairs, 5, '; ')}. If they mean "
            "the same, correct them in the file."
        )
    rare = sorted((n, path) for path, n in counts.items() if n < RARE_BELOW and path not in twins)
    if rare:
        problems.append(
            f"Rare labels: {len(rare):,} of {len(counts):,} with fewer than {RARE_BELOW} rows "
            f"({_examples(path[-1] for _, path in rare)})."
        )
    if test is None:
        return problems
    problems += [f"Test file: {problem}" for problem in test.remarks()]
    if seen:
        problems.append(
            f"Overlap: {seen:,} of {counted(len(test.rows), 'test row')} with a text that is "
            "also in training, or nearly so. The test score leaves them out."
        )
    known = set(map(caseless, counts))
    if unseen := sorted(path for path in _label_counts(test) if caseless(path) not in known):
        problems.append(
            f"Unseen in training, so always missed: {counted(len(unseen), 'test label')} "
            f"({_examples(path[-1] for path in unseen)})."
        )
    return problems


def _twins(counts: Counter[LabelPath]) -> dict[LabelPath, LabelPath]:
    """Each label that has a commoner sibling of nearly its name, and that sibling."""
    commonest: dict[LabelPath, LabelPath] = {}
    twins = {}
    for path in sorted(counts, key=lambda path: (-counts[path], path)):
        twin = commonest.setdefault((*path[:-1], twin_key(path[-1]) or path[-1]), path)
        if twin != path:
            twins[path] = twin
    return twins


def _label_counts(corpus: Corpus) -> Counter[LabelPath]:
    """The rows at or below each node."""
    counts: Counter[LabelPath] = Counter()
    for paths, rows in Counter(row.labels for row in corpus.rows).items():
        counts.update(dict.fromkeys(with_ancestors(paths), rows))
    return counts


def _examples(names: Iterable[str]) -> str:
    return first_few([brief(name, 40) for name in names], 3)
