"""A table as CSV, and one of strings as Markdown or LaTeX."""

import re

import pandas as pd

from taxotune.storage.tables import csv_bytes

_IN_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "–": "--",
    "±": r"$\pm$",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def as_csv(table: pd.DataFrame) -> bytes:
    return csv_bytes(table.columns, table.astype(object).where(table.notna(), None).values)


def as_markdown(table: pd.DataFrame) -> str:
    lines = [list(table.columns), *table.values.tolist()]
    lines = [[re.sub(r"([|\\<*_`\[])", r"\\\1", cell) for cell in line] for line in lines]
    lines.insert(1, ["---"] * table.shape[1])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def as_latex(table: pd.DataFrame) -> str:
    def line(cells: list[str]) -> str:
        escaped = (
            re.sub(r"[\\~^–±<>|&%$#_{}]", lambda m: _IN_LATEX.get(m[0], f"\\{m[0]}"), c)
            for c in cells
        )
        return " & ".join(escaped) + r" \\"

    start = rf"\begin{{tabular}}{{l{'r' * (table.shape[1] - 1)}}}"
    body = map(line, table.values.tolist())
    return "\n".join([start, line(list(table.columns)), r"\hline", *body, r"\end{tabular}", ""])
