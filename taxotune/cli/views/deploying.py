"""An exported or distilled model beside its original, for a terminal."""

from typing import Any

from rich.console import Console

from taxotune.cli.views.progress import plain_table
from taxotune.datasets.formats.table import rounded
from taxotune.inference.export.quantization import MOST_COST


def show_export(found: dict[str, Any], console: Console) -> None:
    check = found["check"] or {}
    metric = [check["metric"]] if "metric" in check else []
    table = plain_table("", *metric, "one text", "size")
    for name in ("original", "exported"):
        score = [f"{check[name]:.4f}"] if metric else []
        size = f"{found['bytes'][name] / 1e6:,.2f} MB"
        table.add_row(name, *score, _milliseconds(found["seconds"][name]), size)
    console.print(table)
    if check:
        line = f"They give the same labels to {check['agreement']:.1%} of {check['rows']:,} texts."
        if not metric:
            line += " No labels were found there to score them on."
        console.print(line)
    console.print(_reason(found, measured=bool(metric)))


def _reason(found: dict[str, Any], *, measured: bool) -> str:
    cost = found["int8_cost"]
    if cost is None and found["numbers"] == "int8":
        return "The sweep trained on an encoder in int8 already, and that stays as it is."
    if cost is None:
        return "Nothing was rounded to int8."
    points = f"{100 * cost:.2f} points" if cost > 0 else "nothing"
    costs = f"costs {points} on this file" if measured else f"should cost about {points}"
    advice = "" if measured else " To measure that, give --check a labelled file."
    if cost <= MOST_COST:
        return f"The encoder is in int8, which {costs}.{advice}"
    return f"The encoder stays in float32, since int8 {costs}.{advice}"


def show_distilled(found: dict[str, Any], console: Console) -> None:
    teacher = found["teacher"]
    student = found["student"]
    files = [name for name in ("validation", "test") if student[name] is not None]
    table = plain_table(found["metric"], *files, "a text", "texts a second")
    for name, one in [("teacher", teacher), ("student", student)]:
        scores = [f"{one[file]:.3f}" for file in files]
        duration = _milliseconds(one["seconds"])
        rate = f"{1 / one['seconds']:,.0f}"
        table.add_row(f"{name}: {' + '.join(one['families'])}", *scores, duration, rate)
    console.print(table)
    console.print(f"The student is {teacher['seconds'] / student['seconds']:,.1f} times as fast.")
    console.print(_schooling(found))
    if student["seconds"] > found["max_predict_time"]:
        console.print("It kept to --max-predict-time when it was chosen, but not when timed again.")


def _schooling(found: dict[str, Any]) -> str:
    learnt = found["learnt_from"]
    offered = found["unlabelled"]
    if learnt:
        return (
            f"It learnt from the teacher's answers to {learnt:,} of {offered:,} unlabelled texts. "
            "Its validation score comes from teachers that never saw the rows that it is scored on."
        )
    if not offered:
        return "The teacher had no texts to label. With --unlabelled FILE the student gains most."
    if found["students_scored"]:
        return "No student beat this model of the sweep, which is quick enough as it is."
    return "This is the sweep's best quick model: no student could be trained within the limits."


def _milliseconds(seconds: float) -> str:
    return f"{rounded(1000 * seconds)} ms" if seconds < 1 else f"{seconds:.1f} s"
