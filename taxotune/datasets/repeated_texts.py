"""A text on several rows with other labels: a row for each of its labels, or a disagreement?"""

from collections import defaultdict

from taxotune.datasets.formats.table import Table, counted
from taxotune.datasets.options import DataOptions
from taxotune.datasets.rows import Row
from taxotune.errors import InputError, unknown_name

SKIPPED = "its label was added to an earlier row with the same text"
_CHOICES = ("merge", "separate")
# Fewer are the slips that any labelled file has.
_FEWEST_TEXTS = 5
_LEAST_SHARE = 0.05
_MOST_EXCEPTIONS = 0.1


def with_texts_merged(
    rows: list[Row], table: Table, options: DataOptions, *, multi_label: bool
) -> list[Row]:
    """`rows` as they are, or with one row for each text. `multi_label` is what training showed."""
    choice = (options.repeated_texts or "").casefold()
    if choice and choice not in _CHOICES:
        raise unknown_name("--repeated-texts", choice, _CHOICES)
    if choice == "separate" or len({row.text for row in rows}) == len(rows):
        return rows
    places: defaultdict[tuple, list[int]] = defaultdict(list)
    for place, row in enumerate(rows):
        places[row.text, row.metadata].append(place)
    if not (choice or _has_a_row_for_each_label(rows, list(places.values()), table, multi_label)):
        return rows
    return [_merged([rows[place] for place in own]) for own in places.values()]


def _has_a_row_for_each_label(
    rows: list[Row], places: list[list[int]], table: Table, multi_label: bool
) -> bool:
    repeated = [own for own in places if len(own) > 1]
    answers = [len({rows[place].labels for place in own}) for own in repeated]
    differing = sum(count > 1 for count in answers)
    are_many = differing >= max(_FEWEST_TEXTS, _LEAST_SHARE * len(places))
    one_a_row = all(len(row.labels) == 1 for row in rows)
    if not (differing and one_a_row and (are_many or multi_label)):
        return False
    # Annotators also agree, which repeats a label. A table of texts and labels never does.
    exceptions = sum(
        count < len(own) or own[-1] - own[0] >= len(own)
        for own, count in zip(repeated, answers, strict=True)
    )
    if exceptions <= _MOST_EXCEPTIONS * differing:
        table.notes.append(
            f"Found a row for each label of {counted(differing, 'text')}, and put each text's "
            "labels together; --repeated-texts separate keeps the rows apart."
        )
        return True
    if not are_many:
        return False
    first = next(own for own, count in zip(repeated, answers, strict=True) if count > 1)
    raise InputError(
        f"{table.name} gives {counted(differing, 'text')} other labels on other rows, first in "
        f"{rows[first[0]].place} and {rows[first[1]].place}. If a text has all of its labels, pass "
        "--repeated-texts merge. If the rows disagree, pass --repeated-texts separate."
    )


def _merged(rows: list[Row]) -> Row:
    labels = tuple(path for row in rows for path in row.labels)
    spans = tuple(sorted({span for row in rows for span in row.rationale or ()}))
    return rows[0]._replace(labels=labels, rationale=spans or rows[0].rationale)
