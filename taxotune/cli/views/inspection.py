"""Prints what `inspect_source` found. Users' words go in as `Text`, never as markup."""

from collections import defaultdict
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from taxotune.datasets.taxonomy import LabelPath, display

_SHOWN_LABELS = 60
_SHOWN_SIBLINGS = 25
_SHOWN_CHARACTERS = 160


def show_inspection(found: dict[str, Any], console: Console) -> None:
    sections = {
        "Read as": _summary(found),
        "First rows": _sample(found["sample"]),
        "Labels, with their rows": _label_tree(found["labels"]),
        "Problems": _grid([("-", problem) for problem in found["problems"]] or [("", "None.")]),
    }
    for title, content in sections.items():
        console.print(Text(title, style="bold"), content, "")


def _summary(found: dict[str, Any]) -> Table:
    read_as = dict(found["read_as"])
    columns = read_as.pop("columns")
    rows = [(name, "tab" if value == "\t" else value) for name, value in read_as.items()]
    rows += [(role.replace("_", "-"), ", ".join(names)) for role, names in columns.items()]
    kind = "several labels a text" if found["multi_label"] else "one label a text"
    rows += [
        ("rows", f"{found['rows']:,} usable, {sum(found['skipped'].values()):,} skipped"),
        ("labels", f"{' > '.join(map(str, found['labels_per_level'])) or 0} ({kind})"),
        ("words", ", ".join(f"{name} {words:,}" for name, words in found["text_words"].items())),
    ]
    return _grid(rows)


def _sample(rows: list[dict[str, Any]]) -> Table:
    table = Table(box=None, padding=(0, 0, 0, 2), header_style="dim")
    table.add_column("text", overflow="fold")
    table.add_column("labels", overflow="fold")
    for row in rows:
        labels = " | ".join(display(path) for path in row["labels"])
        table.add_row(*(_plain(cell, _SHOWN_CHARACTERS) for cell in (row["text"], labels)))
    return table


def _label_tree(labels: list[dict[str, Any]]) -> Tree:
    """Every label of a small tree. Of a large one, the commonest, upper levels first."""
    children: defaultdict[LabelPath, list[tuple[int, LabelPath]]] = defaultdict(list)
    for label in sorted(labels, key=lambda label: -label["count"]):
        children[tuple(label["path"][:-1])].append((label["count"], tuple(label["path"])))
    root = Tree(Text(f"{len(labels):,} in all"))
    level: dict[LabelPath, Tree] = {(): root}
    room = _SHOWN_LABELS
    while level:
        below = {}
        if len(labels) > _SHOWN_LABELS:
            share = min(_SHOWN_SIBLINGS, room // len(level))
        else:
            share = len(labels)
        for parent, branch in level.items():
            for count, path in children[parent][:share]:
                below[path] = branch.add(_plain(path[-1]).append(f"  {count:,}", style="dim"))
            if hidden := len(children[parent][share:]):
                more = f"{hidden:,} more below"
                if branch is root:
                    more += "; --json lists all"
                if share:
                    branch.add(Text(more, style="dim"))
                elif isinstance(branch.label, Text):
                    branch.label.append(f" ({more})", style="dim")
        room -= len(below)
        level = below
    return root


def _grid(rows: list[tuple[str, str]]) -> Table:
    grid = Table(box=None, padding=(0, 0, 0, 2), show_header=False)
    grid.add_column(style="dim")
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*map(_plain, row))
    return grid


def _plain(text: str, width: int = 1_000) -> Text:
    """On one line, without the control codes that would steer the terminal."""
    text = text if len(text) <= width else text[: width - 1] + "…"
    return Text("".join(char if char.isprintable() else " " for char in text))
