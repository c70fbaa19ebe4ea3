"""An exported or distilled model beside its original, for a terminal."""

from typing import Any

from rich.console import Console

from taxotune.cli.views.progress import plain_table


def show_export(found: dict[str, Any], console: Console) -> None:
    check = found["check"] or {}
    metric = [check["metric"]] if "metric" in check else []
    table = plain_table("", *metric, "one text", "size")
    for name in ("original", "exported"):
        score = [f"{check[name]:.4f}"] if metric else []
        size = f"{found['bytes'][name] / 1e6:,.1f} MB"
        table.add_row(name, *score, _milliseconds(found["seconds"][name]), size)
    console.print(table)
    if check:
        console.print(
            f"They give the same labels to {check['agreement']:.1%} of {check['rows']:,} texts."
            + " No labels were found there to score them on." * (not metric)
        )
    console.print(_reason(found, measured=bool(metric)))


def _reason(found: dict[str, Any], *, measured: bool) -> str:
    if (cost := found["int8_cost"]) is None:
        return "Nothing was rounded to int8."
    points = f"{100 * cost:.2f} points" if cost > 0 else "nothing"
    costs = f"costs {points} on this file" if measured else f"should cost about {points}"
    advice = "" if measured else " To measure that, give --check a labelled file."
    if found["numbers"] == "int8":
        return f"The encoder is in int8, which {costs}.{advice}"
    return f"The encoder stays in float32, since int8 {costs}.{advice}"


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 1 else f"{seconds:.1f} s"
