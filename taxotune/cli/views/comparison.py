"""A comparison of two models, for a terminal."""

from typing import Any

from rich.console import Console
from rich.text import Text

from taxotune.cli.views.figures import first_few, or_no_label, printable
from taxotune.cli.views.progress import plain_table
from taxotune.datasets.formats.table import brief, counted
from taxotune.datasets.taxonomy import display
from taxotune.inference.records import path_ends

_SHOWN = 5
_TEXT_WIDTH = 90
_VERDICTS = {
    "better": "B is better.",
    "worse": "B is worse.",
    "tie": "That is within noise.",
}


def show_comparison(found: dict[str, Any], console: Console) -> None:
    table = plain_table("model", found["metric"], "texts a second", "MB")
    for side in "ab":
        speed = found["texts_per_second"][side]
        size = found["megabytes"][side]
        table.add_row(side.upper(), f"{found[side]:.4f}", f"{speed:,.0f}", f"{size:.1f}")
    console.print(table)
    lines = _differences("B less A", found)
    if found["shared_labels"]:
        lines += _differences("On the labels that both know", found["shared_labels"])
    verdict = _VERDICTS[found["verdict"]]
    if found["verdict"] == "tie" and found["interval"][0] > 0:
        verdict = "That may be no more than labels that were renamed or merged."
    console.print(*lines, verdict, sep="\n", style="bold")
    rose = [one for one in found["categories"] if one["difference"] > 0][:_SHOWN]
    fell = [one for one in found["categories"] if one["difference"] < 0][-_SHOWN:]
    table = plain_table("category", "F1 of A", "F1 of B", "change", "support")
    for one in rose + fell:
        figures = f"{one['a']:.3f}", f"{one['b']:.3f}", f"{one['difference']:+.3f}"
        table.add_row(Text(printable(display(one["label"]))), *figures, str(one["support"]))
    if rose or fell:
        console.print()
        console.print(table, soft_wrap=False)
    console.print()
    for kind, wrong_side in {"fixed": "a", "broken": "b"}.items():
        console.print(f"Rows {kind}: {len(found[kind]):,}", style="bold")
        changes = [one for one in found["changes"] if one["fixed"] == (kind == "fixed")]
        for one in changes[:_SHOWN]:
            console.print(printable(f"  row {one['row']}: {brief(one['text'], _TEXT_WIDTH)}"))
            gold = or_no_label(one["label"])
            wrong = or_no_label(one[wrong_side])
            labels = f"{gold}; {wrong_side.upper()} says {wrong}"
            console.print(printable(f"    labelled {labels}"), style="dim")
    for side, labels in found["labels_only_in"].items():
        if ends := path_ends(labels):
            listed = first_few(ends)
            console.print(printable(f"Labels that only {side.upper()} has ({len(ends)}): {listed}"))
    for note in found["notes"]:
        console.print(printable(note))


def _differences(title: str, found: dict[str, Any]) -> list[str]:
    def points(one: dict[str, Any]) -> str:
        low, high = (100 * end for end in one["interval"])
        return f"{100 * one['difference']:+.1f} points (95% interval {low:+.1f} to {high:+.1f}"

    lines = [f"{title}: {points(found)}, {counted(found['rows'], 'row')})."]
    if accepted := found["accepted"]:
        for side in "ab":
            accuracy = accepted["accepted_accuracy"][side]
            line = f"  {side.upper()} accepts {accepted['coverage'][side]:.1%} of those rows"
            if accuracy is not None:
                line += f", and is right on {accuracy:.1%} of them"
            if accepted["misses_precision"][side]:
                line += ", which misses the precision"
            lines.append(f"{line}.")
        lines.append(f"  Rows accepted and right: {points(accepted)}).")
    return lines
