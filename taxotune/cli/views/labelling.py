"""An audit, for a terminal."""

from rich.console import Console

from taxotune.cli.views.figures import or_no_label, printable
from taxotune.datasets.formats.table import brief, counted
from taxotune.labelling.audit import Audit

_SHOWN = 5
_TEXT_WIDTH = 90


def show_audit(found: Audit, console: Console) -> None:
    def say(line: str, style: str | None = None) -> None:
        console.print(printable(line), style=style)

    for note in found.notes:
        say(note)
    suspects = found.suspects
    pairs = found.near_duplicates
    labels = found.overlapping_labels
    disputed = suspects[suspects["given"] != suspects["suggested"]]
    judges = ", ".join(f"{family} ({weight:.0%})" for family, weight in found.weights.items())
    say(f"Judged by {judges}, each row by models that did not train on it.")
    say(f"They would label {len(disputed):,} of {counted(len(suspects), 'row')} otherwise.", "bold")
    say("Many of those are the models' own errors, so read from the top until the labels hold.")
    for one in disputed.head(_SHOWN).itertuples():
        say(f"  row {one.row}: {brief(one.text, _TEXT_WIDTH)}")
        say(
            f"    {or_no_label(one.given)}  ->  {or_no_label(one.suggested)}  ({one.score:.3f})",
            "dim",
        )
    say(f"Pairs of near-duplicates with different labels: {len(pairs):,}", "bold")
    for one in pairs.head(_SHOWN).itertuples():
        say(f"  row {one.row}: {brief(one.text, _TEXT_WIDTH)}  [{or_no_label(one.given)}]")
        other = brief(one.other_text, _TEXT_WIDTH)
        say(f"    and {one.other_row}: {other}  [{or_no_label(one.other_given)}]")
    say(f"Pairs of labels that may be one: {len(labels):,}", "bold")
    for one in labels.head(_SHOWN).itertuples():
        say(f"  {one.label}  and  {one.other_label}  (overlap {one.overlap:.2f})")
