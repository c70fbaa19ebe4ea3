"""Label Studio: JSON with a record for each task, and CSV or JSON-MIN with one for each answer."""

from collections import defaultdict
from typing import Any

from taxotune.datasets.column_guessing import label_columns
from taxotune.datasets.formats.table import Table
from taxotune.datasets.label_cells import from_label_cell, from_value
from taxotune.datasets.nested import first_value, objects_in, values_of
from taxotune.datasets.options import DataOptions
from taxotune.datasets.taxonomy import LabelPath
from taxotune.datasets.tools.questions import Answers, choose_text, open_fields, put_answers

_BOOKKEEPING = {"id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time"}
_BOOKKEEPING |= {"agreement", "history", "was_cancelled"}


def read_tasks(table: Table, options: DataOptions, labelled: bool) -> bool:
    # Versions before 1.0 say completions.
    answered = {"annotations", "completions"} & set(table.columns)
    is_tasks = answered or table.has("predictions") or set(table.columns) <= {"id", "data"}
    if not is_tasks or not isinstance(first_value(table, "data"), dict):
        return False
    open_fields(table, "data", options)
    if labelled:
        annotations = values_of(table, min(answered, default="annotations"))
        tasks = []
        for (number, _), listed in zip(table.records, annotations, strict=True):
            with table.at(number):
                tasks.append(_answers(objects_in(listed), options))
        put_answers(table, tasks, options)
    return True


def _answers(annotations: list[dict[str, Any]], options: DataOptions) -> Answers:
    kept = [one for one in annotations if not (one.get("was_cancelled") or one.get("skipped"))]
    answers: Answers = defaultdict(list)
    for annotation in [one for one in kept if one.get("ground_truth")] or kept:
        own: defaultdict[str, list[LabelPath]] = defaultdict(list)
        for result in objects_in(annotation.get("result")):
            value = result.get("value")
            # A choice with a start is about a span.
            if not isinstance(value, dict) or value.get("start") is not None:
                continue
            for kind in ("choices", "taxonomy", "rating"):
                if value.get(kind) is not None:
                    own[str(result.get("from_name", "label"))] += from_value(value[kind], options)
        for question, paths in own.items():
            answers[question].append(paths)
    return answers


def read_flat_tasks(table: Table, options: DataOptions, labelled: bool) -> bool:
    if not {"annotation_id", "annotator", "id"} <= set(table.columns):
        return False
    own = [name for name in table.columns if name not in _BOOKKEEPING]
    if not table.has("text"):
        choose_text(table, {name: table.cells_of(name) for name in own}, options)
    if not labelled or options.one_hot or options.levels:
        return True
    texts = options.text or table.text
    # Nothing in this form tells the questions from the data that was imported.
    likely = label_columns({name: table.cells_of(name) for name in own if name not in texts})
    if not table.has("label") and len(likely) == 1:
        table.label = likely[0]
    questions = options.labels or (table.label,)
    if all(map(table.has, questions)):
        _merge_annotations(table, texts[0], questions, options)
    return True


def _merge_annotations(
    table: Table, text: str, questions: tuple[str, ...], options: DataOptions
) -> None:
    """The first record of a task stands for all of them."""
    first_of: dict[tuple[str, str], int] = {}
    keys = zip(table.cells_of("id"), table.cells_of(text), strict=True)
    firsts = [first_of.setdefault(key, index) for index, key in enumerate(keys)]
    if len(first_of) == len(firsts):
        return
    tasks: list[Answers] = [defaultdict(list) for _ in firsts]
    for question in questions:
        cells = table.cells_of(question)
        for first, (number, _), cell in zip(firsts, table.records, cells, strict=True):
            with table.at(number):
                paths = from_label_cell(cell, options)
            tasks[first][question] += [] if paths is None else [paths]
    later = [index for index, first in enumerate(firsts) if index != first]
    table.left_out |= dict.fromkeys(later, "counted with the first annotation of its task")
    put_answers(table, tasks, options)
