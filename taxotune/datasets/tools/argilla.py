"""Argilla: records nested as in its JSON, or flat as it writes them for Hugging Face."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import Any

from taxotune.datasets.formats.table import Table
from taxotune.datasets.label_cells import from_value
from taxotune.datasets.nested import first_value, objects_in, values_of
from taxotune.datasets.options import DataOptions
from taxotune.datasets.tools.questions import Answers, choose_text, open_fields, put_answers

_UNFINISHED = ("discarded", "draft")
Response = tuple[str, Any, Any]
"""The question, the value and the status."""


def read_records(table: Table, options: DataOptions, labelled: bool) -> bool:
    if table.has("annotation") and table.has("annotation_agent"):
        return _read_task_records(table, options)
    responses: Iterable[Iterable[Response]]
    is_nested = table.has("responses") or table.has("suggestions")
    if is_nested and isinstance(first_value(table, "fields"), dict):
        open_fields(table, "fields", options)
        responses = map(_nested_responses, values_of(table, "responses"))
    elif columns := _response_columns(table):
        if not table.has("text"):
            fields = [name for name in table.columns if "." not in name and "-" not in name]
            choose_text(table, {name: table.cells_of(name) for name in fields}, options)
        by_question = [_flat_responses(table, column) for column in columns]
        responses = map(chain.from_iterable, zip(*by_question, strict=True))
    else:
        return False
    if labelled:
        put_answers(table, [_answers(own, options) for own in responses], options)
    return True


def _read_task_records(table: Table, options: DataOptions) -> bool:
    """Argilla 1's text classification records have one annotation each."""
    table.label = "label" if table.has("label") else "annotation"
    if isinstance(first_value(table, "inputs"), dict):
        open_fields(table, "inputs", options)
    for index, status in enumerate(table.cells_of("status")):
        if status.casefold() in _UNFINISHED:
            table.left_out[index] = "discarded in Argilla"
    return True


def _response_columns(table: Table) -> list[str]:
    names = dict.fromkeys(table.columns)
    return [name for name in names if name.endswith(".responses") or f"{name}-suggestion" in names]


def _nested_responses(responses: Any) -> Iterator[Response]:
    # Argilla 2 lists the responses by question, and Argilla 1 by annotator.
    if isinstance(responses, dict):
        for question, listed in responses.items():
            for one in objects_in(listed):
                yield question, one.get("value"), one.get("status")
    for one in objects_in(responses):
        if not isinstance(one.get("values"), dict):
            continue
        for question, given in one["values"].items():
            if isinstance(given, dict):
                yield question, given.get("value"), one.get("status")


def _flat_responses(table: Table, column: str) -> Iterator[list[Response]]:
    question = column.removesuffix(".responses")
    pairs = zip(values_of(table, column), values_of(table, f"{column}.status"), strict=True)
    for cell, status_cell in pairs:
        lists = [cell, status_cell]
        if isinstance(cell, dict):
            lists = [cell.get("value"), cell.get("status")]
        elif column == question:
            lists = [[one.get(key) for one in objects_in(cell)] for key in ("value", "status")]
        values, statuses = (own if isinstance(own, list) else [] for own in lists)
        yield [(question, value, status) for value, status in zip_longest(values, statuses)]


def _answers(responses: Iterable[Response], options: DataOptions) -> Answers:
    answers: Answers = defaultdict(list)
    for question, value, status in responses:
        # Spans and rankings are objects.
        is_class = all(isinstance(v, str) for v in (value if isinstance(value, list) else [value]))
        if is_class and status not in _UNFINISHED:
            answers[question].append(from_value(value, options))
    return answers
