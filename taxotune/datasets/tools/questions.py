"""Tasks with fields that people read, and questions that several of them may have answered."""

import shlex
from collections import Counter
from collections.abc import Sequence

from taxotune.datasets.column_guessing import text_column
from taxotune.datasets.formats.table import Table, brief, counted
from taxotune.datasets.label_cells import as_label_cell
from taxotune.datasets.nested import find_field, first_value, values_of
from taxotune.datasets.options import DataOptions
from taxotune.datasets.spelling import match_key
from taxotune.datasets.taxonomy import LabelPath, with_ancestors
from taxotune.errors import InputError, NoLabels

Answers = dict[str, list[list[LabelPath]]]
"""For one task, by question, the labels that each annotator chose."""


def open_fields(table: Table, parent: str, options: DataOptions) -> None:
    """Let the fields under `parent` go by their own names, and find the text among them."""
    table.parents = (parent,)
    names = [str(name) for name, value in first_value(table, parent).items() if type(value) is str]
    if len(names) == 1:
        table.settled = table.settled | {"text"}
    if find_field(table, "text") < 0:
        tasks = [task for task in values_of(table, parent) if isinstance(task, dict)]
        choose_text(table, {n: [str(task.get(n) or "") for task in tasks] for n in names}, options)


def choose_text(table: Table, fields: dict[str, Sequence[str]], options: DataOptions) -> None:
    if chosen := text_column(fields):
        table.text = (chosen,)
        if len(fields) > 1 and not options.text:
            table.notes.append(f"Read {brief(chosen)} as the text; --text picks other fields.")


def put_answers(table: Table, tasks: list[Answers], options: DataOptions) -> None:
    """Add a label column for each question that the options name, or for the evident one."""
    questions = list(dict.fromkeys(question for task in tasks for question in task))
    asked = [*options.labels, *options.levels]
    chosen = [question for question in questions if match_key(question) in map(match_key, asked)]
    if not chosen:
        fields = asked if asked or questions else ["label"]
        if options.one_hot or any(find_field(table, name) >= 0 for name in fields):
            return
        table.label = _evident_question(table, questions, tasks, asked)
        table.settled = table.settled | {"label"}
        chosen = [table.label]
    for question in chosen:
        votes = [task.get(question, []) for task in tasks]
        agreed = [_agreed(answers) if answers else None for answers in votes]
        cells = ["" if paths is None else as_label_cell(paths, options) for paths in agreed]
        table.put_column(question, cells)
        table.class_names.pop(question, None)
        disputed = [i for i, answers in enumerate(votes) if len(set(map(frozenset, answers))) > 1]
        table.left_out |= {i: "annotators disagree" for i in disputed if agreed[i] is None}
        if settled := sum(agreed[index] is not None for index in disputed):
            table.notes.append(
                f"Annotators disagree on {counted(settled, 'row')}, where the majority counts."
            )


def _evident_question(
    table: Table, questions: list[str], tasks: list[Answers], asked: list[str]
) -> str:
    if not questions:
        raise NoLabels(
            f"{table.name} holds no labels that a person gave to a whole text; spans, predictions "
            "and suggestions are not read as such. Export annotated tasks, or name a field with "
            "--label."
        )
    if len(questions) == 1:
        if asked:
            table.notes.append(f"There is no {brief(asked[0])}, so read {brief(questions[0])}.")
        return questions[0]
    classes = [question for question in questions if _repeats(question, tasks)] or questions
    evident = ["label"] if "label" in questions else classes
    if len(evident) == 1 and not asked:
        table.notes.append(f"Read only the question {brief(evident[0])}; --label picks another.")
        return evident[0]
    raise InputError(
        f"{table.name} has the questions {', '.join(map(brief, questions))}. Choose one, or repeat "
        f"--label for more. Try: --label {shlex.quote(classes[0])}"
    )


def _repeats(question: str, tasks: list[Answers]) -> bool:
    """Classes come again and again, and comments do not."""
    paths = [path for task in tasks for answer in task.get(question, []) for path in answer]
    return len(set(paths)) < len(paths) * 0.8


def _agreed(answers: list[list[LabelPath]]) -> list[LabelPath] | None:
    """The commonest answer or, in a tie, the labels that more than half gave, if any."""
    (best, votes), *others = Counter(map(frozenset, answers)).most_common(2)
    if not others or votes > others[0][1]:
        return sorted(best)
    counts = Counter(node for answer in answers for node in with_ancestors(answer))
    return sorted(node for node, count in counts.items() if count > len(answers) / 2) or None
