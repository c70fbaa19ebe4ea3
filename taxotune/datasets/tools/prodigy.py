"""Prodigy: each task has an `answer`, which accepts, rejects or ignores what it shows."""

from taxotune.datasets.formats.table import Table, as_text, brief
from taxotune.datasets.options import DataOptions
from taxotune.datasets.spelling import match_key

_ANSWERS = {"accept", "reject", "ignore"}


def read_tasks(table: Table, options: DataOptions, labelled: bool) -> bool:
    if not (labelled and table.has("answer") and (table.has("label") or table.has("accept"))):
        return False
    answers = list(map(match_key, table.cells_of("answer")))
    if sum(answer in _ANSWERS for answer in answers) <= sum(map(bool, answers)) / 2:
        return False
    if table.has("accept") and (table.has("options") or not table.has("label")):
        table.label = "accept"
    judged = list(map(match_key, options.labels or [table.label]))
    # With other labels, such as the answer itself, a rejection says nothing against them.
    is_verdict = judged in (["label"], ["accept"]) and not (options.one_hot or options.levels)
    for index, answer in enumerate(answers):
        if answer == "ignore":
            table.left_out[index] = "ignored in Prodigy"
        elif answer == "reject" and is_verdict:
            table.left_out[index] = "rejected in Prodigy"
        elif answer and answer not in _ANSWERS:
            table.left_out.setdefault(index, "its answer is not accept, reject or ignore")
    if is_verdict and judged == ["label"] and table.has("label"):
        _keep_negatives(table, answers)
        _merge_accepted(table, answers)
    return True


def _keep_negatives(table: Table, answers: list[str]) -> None:
    labels = table.cells_of("label")
    position = table.position("label")
    asked = set(labels) - {""}
    if len(asked) != 1 or "reject" not in answers:
        return
    table.notes.append(
        f"Every task asks about {brief(asked.pop())}, so a rejected one is a text without it."
    )
    for index, answer in enumerate(answers):
        if answer == "reject" and labels[index]:
            del table.left_out[index]
            # Unlike an empty list, a score of 0 says that someone looked.
            table.records[index][1][position] = as_text([{"name": labels[index], "score": 0}])


def _merge_accepted(table: Table, answers: list[str]) -> None:
    """Each label is asked in a task of its own, so a text with two labels has two tasks."""
    position = table.position("label")
    first_of: dict[str, tuple[list[str], list[str]]] = {}
    for index, key in enumerate(table.cells_of("_input_hash")):
        cells = table.records[index][1]
        if key and answers[index] == "accept" and cells[position]:
            first, labels = first_of.setdefault(key, (cells, [cells[position]]))
            if cells[position] not in labels:
                labels.append(cells[position])
                first[position] = as_text(labels)
                table.left_out[index] = "its label was added to an earlier task with the same text"
