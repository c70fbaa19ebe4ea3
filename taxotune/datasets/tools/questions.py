"""Tasks with fields that people read, and questions that several of them may have answered."""

import shlex
from collections.abc import Collection

from taxotune.datasets.annotators import put_votes
from taxotune.datasets.column_guessing import Sample, spread, text_columns
from taxotune.datasets.formats.table import Table, as_text, brief, counted
from taxotune.datasets.nested import find_field, values_of
from taxotune.datasets.options import DataOptions
from taxotune.datasets.spelling import match_key
from taxotune.datasets.taxonomy import LabelPath
from taxotune.errors import InputError, NoLabels

Answers = dict[str, list[list[LabelPath]]]
"""For one task, by question, the labels that each annotator chose."""
NOTHING_CHOSEN = ""
"""In place of a question, for a submitted answer that is empty, and so answers them all."""


def open_fields(
    table: Table, parent: str, options: DataOptions, shown: Collection[str] = ()
) -> None:
    """Let the fields under `parent` go by their own names, and find the text among them.

    `shown` are the names of what the annotators saw, which are often those of the fields.
    """
    table.parents = (parent,)
    tasks = [task for task in values_of(table, parent) if isinstance(task, dict)]
    names = dict.fromkeys(name for task in spread(tasks) for name in task)
    names = {name: None for name in names if name in shown} or names
    if len(names) == 1:
        table.settled = table.settled | {"text"}
    if names.keys() & set(shown) or find_field(table, "text") < 0:
        choose_text(
            table, {str(n): [as_text(task.get(n)) for task in tasks] for n in names}, options
        )


def choose_text(table: Table, fields: Sample, options: DataOptions) -> None:
    """A field that some tasks lack was not what people labelled. Of two others, none is chosen."""
    candidates = text_columns(fields)
    filled = {name: sum(map(bool, fields[name])) for name in candidates}
    likely = [name for name in candidates if filled[name] == max(filled.values())]
    if len(likely) == 1:
        table.text = (likely[0],)
        if len(fields) > 1 and not options.text:
            table.notes.append(f"Read {brief(likely[0])} as the text; --text picks other fields.")


def put_answers(table: Table, tasks: list[Answers], options: DataOptions) -> None:
    """Add a label column for each question that the options name, or for the evident one."""
    questions = list(dict.fromkeys(question for task in tasks for question in task))
    questions = [question for question in questions if question != NOTHING_CHOSEN]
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
        votes = [task.get(question, []) + task.get(NOTHING_CHOSEN, []) for task in tasks]
        put_votes(table, question, votes, options)
    if blank := sum(NOTHING_CHOSEN in task for task in tasks):
        table.notes.append(
            f"In {counted(blank, 'task')} an annotator chose nothing, which means that no label "
            "applies; --skip-empty-lists leaves out the texts with no label."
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
    # A comment is optional, and a class is not.
    answered = {question: sum(bool(task.get(question)) for task in tasks) for question in classes}
    classes = [one for one in classes if answered[one] >= 0.75 * max(answered.values())]
    evident = ["label"] if "label" in questions else classes
    if len(evident) == 1 and not asked:
        table.notes.append(f"Read only the question {brief(evident[0])}; --label picks another.")
        return evident[0]
    raise InputError(
        f"{table.name} has the questions {', '.join(map(brief, questions))}. Choose one, as in "
        f"{' or '.join(f'--label {shlex.quote(one)}' for one in classes)}, or repeat --label."
    )


def _repeats(question: str, tasks: list[Answers]) -> bool:
    """Classes come again and again, and comments do not."""
    paths = [path for task in tasks for answer in task.get(question, []) for path in answer]
    return len(set(paths)) < len(paths) * 0.8
