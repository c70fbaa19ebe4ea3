"""Label Studio: JSON with a record for each task, and CSV or JSON-MIN with one for each answer."""

import re
import shlex
from collections import defaultdict
from itertools import compress
from typing import Any

from taxotune.datasets.column_guessing import label_columns, spread
from taxotune.datasets.formats.table import Table, brief
from taxotune.datasets.label_cells import from_label_cell, from_value, is_yes
from taxotune.datasets.nested import find_field, first_value, objects_in, values_of
from taxotune.datasets.options import DataOptions
from taxotune.datasets.taxonomy import LabelPath
from taxotune.datasets.tools.questions import (
    NOTHING_CHOSEN,
    Answers,
    choose_text,
    open_fields,
    put_answers,
)
from taxotune.errors import InputError

_BOOKKEEPING = {"id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time"}
_BOOKKEEPING |= {"agreement", "history", "was_cancelled"}
_ADDRESS = re.compile(r"(/data/|/tasks/|(s3|gs|azure-blob)://).*|\S+/\S+\.(txt|md)(\?\S*)?")


def read_tasks(table: Table, options: DataOptions, labelled: bool) -> bool:
    # Versions before 1.0 say completions.
    answered = {"annotations", "completions"} & set(table.columns)
    is_tasks = answered or table.has("predictions") or set(table.columns) <= {"id", "data"}
    if not is_tasks or not isinstance(first_value(table, "data"), dict):
        return False
    annotations = list(map(objects_in, values_of(table, min(answered, default="annotations"))))
    results = (r for own in annotations for one in own for r in objects_in(one.get("result")))
    open_fields(table, "data", options, {str(result.get("to_name")) for result in results})
    _refuse_addresses(table, options)
    if labelled:
        tasks = []
        for index, ((number, _), own) in enumerate(zip(table.records, annotations, strict=True)):
            standing = [one for one in own if not _is_rejected(one)]
            if own and not standing:
                table.left_out[index] = "rejected by a reviewer"
            with table.at(number):
                tasks.append(_answers(standing, options))
        put_answers(table, tasks, options)
    return True


def _refuse_addresses(table: Table, options: DataOptions) -> None:
    """With valueType="url" a task holds the address of its text. Web addresses can be texts."""
    position = -1 if options.text else find_field(table, table.text[0])
    if position < 0 and not options.text:
        position = next((find_field(table, name) for name in first_value(table, "data") or ()), -1)
    cells = [cells[position] for _, cells in spread(table.records)] if position >= 0 else []
    if cells and all(map(_ADDRESS.fullmatch, cells)):
        raise InputError(
            f"{table.name} holds the addresses of its texts, such as {brief(cells[0])}, and not "
            "the texts. Put each file's content in its task, or export a project with inline text."
        )


def _is_rejected(annotation: dict[str, Any]) -> bool:
    """An annotator may mend a rejected annotation, so the last action counts where there is one."""
    if action := annotation.get("last_action"):
        return action == "rejected"
    reviews = sorted(
        objects_in(annotation.get("reviews")), key=lambda one: str(one.get("created_at"))
    )
    return bool(reviews) and reviews[-1].get("accepted") is False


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
        if annotation.get("result") == []:
            own[NOTHING_CHOSEN] = []
        for question, paths in own.items():
            answers[question].append(paths)
    return answers


def read_flat_tasks(table: Table, options: DataOptions, labelled: bool) -> bool:
    if not {"annotation_id", "annotator", "id"} <= set(table.columns):
        return False
    own = [name for name in table.columns if name not in _BOOKKEEPING]
    if not table.has("text"):
        choose_text(table, {name: table.cells_of(name) for name in own}, options)
    _refuse_addresses(table, options)
    if not labelled or options.one_hot or options.levels:
        return True
    texts = options.text or table.text
    if not options.labels:
        _choose_question(table, [name for name in own if name not in texts])
    questions = options.labels or (table.label,)
    if all(map(table.has, questions)):
        _merge_annotations(table, texts[0], questions, options)
    return True


def _choose_question(table: Table, names: list[str]) -> None:
    """This form does not mark which columns were imported, but such a one may show it."""
    is_open = [not cell for cell in table.cells_of("annotation_id")]
    # Unless the columns are sorted, the imported ones stand before the task's id.
    before = [] if table.columns == sorted(table.columns) else table.columns[: table.position("id")]
    columns = {
        name: table.cells_of(name)
        for name in names
        if not (name in before or name.startswith("_data_"))
        if not any(compress(table.cells_of(name), is_open))
    }
    likely = label_columns(columns)
    if len(likely) == 1 and "label" not in columns:
        table.label = likely[0]
    elif table.has("label") and (others := [name for name in likely if name != "label"]):
        flags = " or ".join(f"--label {shlex.quote(name)}" for name in [*others, "label"])
        raise InputError(
            f"{table.name} does not say which column holds the annotators' answers, and which was "
            f"imported. Choose {flags}, or give the JSON export."
        )


def _merge_annotations(
    table: Table, text: str, questions: tuple[str, ...], options: DataOptions
) -> None:
    """The first record of a task stands for all of them."""
    first_of: dict[tuple[str, str], int] = {}
    keys = zip(table.cells_of("id"), table.cells_of(text), strict=True)
    firsts = [first_of.setdefault(key, index) for index, key in enumerate(keys)]
    tasks: list[Answers] = [defaultdict(list) for _ in firsts]
    for question in questions:
        cells = table.cells_of(question)
        for first, (number, _), cell in zip(firsts, table.records, cells, strict=True):
            with table.at(number):
                paths = from_label_cell(cell, options)
            tasks[first][question] += [] if paths is None else [paths]
    # A submitted annotation with no answer has chosen nothing.
    states = map(table.cells_of, ["annotation_id", "was_cancelled", *questions])
    for first, annotation, cancelled, *cells in zip(firsts, *states, strict=True):
        if annotation and not any(cells) and not is_yes(cancelled):
            tasks[first][NOTHING_CHOSEN].append([])
    later = [index for index, first in enumerate(firsts) if index != first]
    table.left_out |= dict.fromkeys(later, "counted with the first annotation of its task")
    put_answers(table, tasks, options)
