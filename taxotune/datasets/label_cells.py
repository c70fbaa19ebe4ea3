"""What the label cells of one row say. `None` stands for cells that are empty."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from taxotune.datasets.formats.table import Numeral, as_text, brief
from taxotune.datasets.nested import parse_nested
from taxotune.datasets.options import DataOptions
from taxotune.datasets.rows import Span
from taxotune.datasets.spelling import tidy
from taxotune.datasets.taxonomy import LabelPath
from taxotune.errors import InputError

NESTED_START = re.compile(
    r"""\[\s*+(\]$|[\[{"']|np\.|(-?[0-9.]++\s*+)++\]$|[^\],]*+,.*\]$)|[({]\s*["']|\{\}$""",
    re.DOTALL,
)
_YES = re.compile(r"\+?1([.,]0*)?(e\+?0+)?|true|yes|y|x|wahr")
_NO = re.compile(r"[+-]?0([.,]0*)?(e\+?0+)?|false|no|n|falsch|")
_LIST_KEYS = ("choices", "taxonomy")
# The URI comes first: Annif may give a subject's name in some rows only.
_NAME_KEYS: tuple[str, ...] = (
    "uri",
    "label",
    "labels",
    "name",
    "term",
    "category",
    "tag",
    "intent",
    "topic",
)
_NAME_KEYS += ("class", "sentiment", "text", "value", "id")
_NUMBERED_KEYS = {"label", "id", "user", "value", "score", "confidence"}
_SPAN_KEYS = (("start", "end"), ("start_offset", "end_offset"), ("begin", "end"))


def from_label_cell(cell: str, options: DataOptions) -> list[LabelPath] | None:
    cell = cell.strip()
    if not NESTED_START.match(cell):
        separator = options.label_separator.replace("\\n", "\n")
        names = cell.split(separator) if separator else [cell]
        return [split_path(name, options) for name in names if name.strip()] or None
    value = parse_nested(cell)
    if value is None:
        raise InputError(f'{brief(cell)} is not a valid list. Write it like ["a", "b"].')
    return None if value == {} else from_value(value, options)


def from_value(value: Any, options: DataOptions) -> list[LabelPath]:
    """The labels in a name, an object, or a list of names, paths and objects."""
    paths = []
    for item in value if isinstance(value, list) else [value]:
        if _is_span(item):
            raise InputError(
                f"{brief(as_text(item))} marks a span within the text, but a label is for a whole "
                "text. Name a column with such labels by --label, or export them."
            )
        if isinstance(item, dict):
            paths += from_value(_labels_in_object(item), options)
        elif not isinstance(item, list):
            paths += [split_path(as_text(item), options)] if as_text(item).strip() else []
        elif all(isinstance(name, str) and name.strip() for name in item):
            paths += [tuple(map(tidy, item))] if item else []
        else:
            raise _no_label(item)
    return paths


def _is_span(item: Any) -> bool:
    if isinstance(item, dict):
        return any(all(isinstance(item.get(key), Numeral) for key in keys) for keys in _SPAN_KEYS)
    kinds = [isinstance(part, Numeral) for part in item[:3]] if isinstance(item, list) else []
    return kinds == [True, True, False]


def _labels_in_object(item: dict[str, Any]) -> Any:
    for key in _LIST_KEYS:
        if isinstance(item.get(key), list):
            return item[key]
    scores = {key: as_score(value) for key, value in item.items() if value is not None}
    name = next((key for key in _NAME_KEYS if key in scores), None)
    # {"id": 1, "score": 1} is a label by its number, but {"id": 1, "en": 0} are scores.
    if None not in scores.values() and item.keys() - _NUMBERED_KEYS:
        return [key for key, score in scores.items() if score and score >= 0.5]
    # Beside another word, `text` may as well repeat the text.
    is_doubtful = name == "text" and sum(type(item[key]) is str for key in item.keys() - {"id"}) > 1
    if is_doubtful or (name is None and len(item) != 1):
        raise _no_label(item)
    name = name or next(iter(item))
    # spaCy's older files list every label, each with a value of 0 or 1.
    weights = [scores.get(key) for key in ("value", "score") if key != name]
    return [] if any(weight is not None and weight < 0.5 for weight in weights) else item[name]


def as_score(value: Any) -> float | None:
    """A number from 0 to 1, or true or false; `None` for anything else."""
    text = as_text(value).lower()
    try:
        score = float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return None
    return score if 0 <= score <= 1 else None


def _no_label(item: Any) -> InputError:
    return InputError(
        f"{brief(as_text(item))} is no label. List names or paths of names, or pick a field of "
        "each object with --label COLUMN.FIELD."
    )


def as_label_cell(paths: Iterable[LabelPath], options: DataOptions) -> str:
    """The cell that reads as these labels: a bare name where that does."""
    listed = [path[0] if len(path) == 1 else path for path in paths]
    if len(listed) == 1 and isinstance(listed[0], str):
        name = listed[0]
        is_split = options.label_separator and options.label_separator in name
        if options.levels or not (is_split or NESTED_START.match(name)):
            return name
    return as_text(listed)


def from_level_cells(cells: Sequence[str], columns: Sequence[str]) -> list[LabelPath] | None:
    names = list(map(tidy, cells))
    while names and not names[-1]:
        names.pop()
    if "" in names:
        empty = columns[names.index("")]
        filled = columns[len(names) - 1]
        raise InputError(f"{empty!r} is empty but {filled!r} is not. Fill in every level above it.")
    return [tuple(names)] if names else None


def is_yes(cell: str) -> bool:
    return _YES.fullmatch(cell.strip().lower()) is not None


def is_mark(cell: str) -> bool:
    return any(pattern.fullmatch(cell.strip().lower()) for pattern in (_YES, _NO))


def from_one_hot_cells(
    cells: Sequence[str], columns: Sequence[str], options: DataOptions
) -> list[LabelPath] | None:
    paths = []
    for cell, column in zip(cells, columns, strict=True):
        mark = cell.strip().lower()
        if _YES.fullmatch(mark):
            paths.append(split_path(column, options))
        elif not _NO.fullmatch(mark):
            raise InputError(f"{column!r} holds {brief(cell)}. Write 0 or 1, or narrow --one-hot.")
    return paths if "".join(cells).strip() else None


def split_path(label: str, options: DataOptions) -> LabelPath:
    names = tuple(map(tidy, label.split(options.path_separator))) if options.path_separator else ()
    # With nothing on one side, as in ">50K" or "<unk>", the separator is part of the name.
    return names if names and all(names) else (tidy(label),)


def parse_rationale(cell: str, text: str) -> tuple[Span, ...] | None:
    if not cell.strip():
        return None
    try:
        spans = tuple((int(start), int(end)) for start, end in map(_pair, parse_nested(cell)))
    except (ValueError, TypeError):
        raise InputError(
            f"the rationale {brief(cell)} is not a list of spans. Write it like [[0, 4], [9, 15]]."
        ) from None
    for start, end in spans:
        if not 0 <= start <= end <= len(text):
            raise InputError(
                f"the rationale span [{start}, {end}] does not fit a text of {len(text)} "
                "characters. Count characters from 0, with the end left out."
            )
    return spans


def _pair(item: Any) -> list[Any]:
    return item if isinstance(item, list) else []
