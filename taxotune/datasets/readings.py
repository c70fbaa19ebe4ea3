"""The plausible readings of a table whose columns the options do not name, each as options."""

import os
import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from taxotune.datasets.annotators import agreement, name_annotators
from taxotune.datasets.column_guessing import (
    LABEL_WORDS,
    Sample,
    is_bookkeeping,
    label_columns,
    text_columns,
)
from taxotune.datasets.joined_labels import find_joined
from taxotune.datasets.label_cells import is_mark
from taxotune.datasets.spelling import count_words, match_key

Reading = dict[str, Any]
"""Fields of `DataOptions`."""

_FINAL_WORDS = re.compile("gold|final|consensus|majority|adjudicat|truth|agreed")
_FEW_CLASSES = 20
_SOME_AGREEMENT = 0.25


def header_is_data(columns: Sample) -> bool:
    """Whether some name looks like the cells under it, and no name is unlike them."""
    classes = label_columns(columns)
    fits = []
    for name, cells in columns.items():
        values = set(cells) - {""}
        if values and all(map(is_mark, values)):
            fits.append(is_mark(name))
        elif name in classes and len(values) <= _FEW_CLASSES:
            fits.append(name in values)
        elif values and all(map(str.isdigit, values)) and not name.isdigit():
            fits.append(False)
        elif name in values or count_words(name) > 5 or "://" in name:
            fits.append(True)
    return bool(fits) and all(fits)


def readings(columns: Sample, missing: dict[str, list[str]]) -> list[Reading]:
    """`columns` are those that no option names. `missing` has the names not found, by option."""
    free = dict(columns)
    found: Reading = {}
    for option, names in missing.items():
        among = label_columns(free) if option == "label" else list(free)
        near = {name: _near(name, among) for name in names}
        # One of label1 and label2 is not the column label.
        if all(near.values()) and option != "one_hot" and not _are_numbered(near, free):
            found[option] = tuple(near.values())
            free = {name: cells for name, cells in free.items() if name not in near.values()}
    unsolved = missing.keys() - found.keys()
    texts: list[Reading] = [{}]
    if "text" in unsolved:
        texts = [{"text": (name,)} for name in text_columns(free)]
        free = {name: cells for name, cells in free.items() if {"text": (name,)} not in texts}
    labels = list(_label_readings(free)) if unsolved & {"label", "levels", "one_hot"} else []
    pairs = [(text, label) for label in labels or [{}] for text in texts]
    return list(filter(None, (found | text | label for text, label in pairs)))


def _near(name: str, columns: list[str]) -> str | None:
    by_key = {match_key(column): column for column in columns}
    return next((by_key[key] for key in get_close_matches(match_key(name), by_key, 1, 0.8)), None)


def _stem(name: str) -> str:
    return name.rstrip("0123456789._ ")


def _are_numbered(near: dict[str, Any], columns: Sample) -> bool:
    stems = list(map(_stem, columns))
    return any(stems.count(_stem(name)) > 1 for name in near.values())


def _label_readings(columns: Sample) -> Iterator[Reading]:
    marks = [
        name
        for name, cells in columns.items()
        if any(cells) and all(map(is_mark, set(cells))) and not is_bookkeeping(name)
    ]
    marks = marks if len(marks) > 1 else []
    rest = [name for name in label_columns(columns) if name not in marks]
    # An object's fields say more than the object.
    rest = [
        name
        for name in rest
        if not any(other.startswith(f"{name}.") and not other[-1].isdigit() for other in rest)
    ]
    found = list(_of_marks(marks, columns))
    while rest:
        alike = [name for name in columns if name == rest[0] or _are_alike(rest[0], name, columns)]
        levels = _levels(rest, columns)
        twins = [name for name in rest if _depends(columns[name], columns[rest[0]], both=True)]
        if alike[1:]:
            found += _of_alike(alike, columns)
        elif levels[1:]:
            found.append({"levels": tuple(levels)})
        else:
            # Names are of more use than their numbers.
            best = min(twins or alike, key=lambda name: "".join(columns[name]).isdigit())
            found += _with_separators(best, columns)
        used = alike if alike[1:] else levels + twins
        rest = [name for name in rest if name not in used]
    yield from sorted(
        found, key=lambda one: not LABEL_WORDS.search(str(list(one.values())).lower())
    )


def _of_marks(marks: list[str], columns: Sample) -> Iterator[Reading]:
    if not marks:
        return
    final = [name for name in marks if _FINAL_WORDS.search(name.casefold())]
    voters = [name for name in marks if name not in final]
    # Labels that go together are hard to tell from annotators who agree.
    if (
        name_annotators(voters)
        or agreement([columns[name] for name in marks]).kappa > _SOME_AGREEMENT
    ):
        yield from ({"label": (name,)} for name in final)
        if voters[1:]:
            yield {"label": tuple(voters), "label_columns": "vote"}
    if not name_annotators(voters):
        named = [name for name in voters if LABEL_WORDS.search(name.casefold())]
        yield from ({"label": (name,)} for name in named if len(named) == 1)
        prefix = os.path.commonprefix(marks)  # noqa: RUF071
        is_glob = prefix and marks == [name for name in columns if name.startswith(prefix)]
        yield {"one_hot": f"{prefix}*"} if is_glob else {"label": tuple(marks)}


def _are_alike(first: str, other: str, columns: Sample) -> bool:
    """Whether they draw on the same labels, as slots for labels do, and annotators."""
    fewer, more = sorted((set(columns[name]) - {""} for name in (first, other)), key=len)
    are_names = _stem(first) == _stem(other) or not "".join(fewer).isdigit()
    agree = agreement([columns[first], columns[other]]).kappa > _SOME_AGREEMENT
    return (are_names or agree) and len(fewer & more) > len(fewer) / 2


def _of_alike(alike: list[str], columns: Sample) -> Iterator[Reading]:
    stems = list(map(_stem, alike))
    numbered = [name for name in alike if stems.count(_stem(name)) > 1]
    plain = [name for name in alike if not _FINAL_WORDS.search(name.casefold())]
    together = numbered or plain
    # Two that agree may as well be a label and a model's guess at it.
    is_doubtful = not numbered and len(plain) < 3 and agreement([columns[n] for n in alike]).share
    yield from ({"label": (name,)} for name in alike if name not in together or is_doubtful)
    if together[1:]:
        yield {"label": tuple(together)}


def _with_separators(name: str, columns: Sample) -> Iterator[Reading]:
    joined = find_joined(columns[name])
    yield {"label": (name,)} | ({"label_separator": joined.separator} if joined else {})
    if joined and not joined.is_sure:
        yield {"label": (name,), "label_separator": ""}


def _depends(below: Any, above: Any, *, both: bool = False) -> bool:
    """Whether nearly each name below has one name above it or, with `both`, exactly and alone."""
    pairs = {pair for pair in zip(above, below, strict=True) if pair[1]}
    sizes = [len({pair[side] for pair in pairs}) for side in (0, 1)]
    if both:
        return sizes == [len(pairs)] * 2 == [len(set(above) - {""})] * 2
    return sizes[0] < sizes[1] and len(pairs) <= 1.1 * sizes[1] and all(top for top, _ in pairs)


def _levels(ranked: list[str], columns: Sample) -> list[str]:
    levels = ranked[:1]
    for name in ranked[1:]:
        repeats = len(set(columns[name]) - {""}) <= sum(map(bool, columns[name])) / 2
        if repeats and _depends(columns[name], columns[levels[-1]]):
            levels.append(name)
    return levels
