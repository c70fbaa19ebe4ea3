"""A text a line, after any `__label__` words as fastText writes them."""

import re

from taxotune.datasets.formats.files import numbered_lines
from taxotune.datasets.formats.table import Table, as_text
from taxotune.errors import InputError

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S*)")
_LABEL_AND_SPACE = re.compile(FASTTEXT_LABEL.pattern + r"\s*")


def read_plain_lines(text: str, name: str, first_line: int = 1) -> Table:
    records = [(number, [line]) for number, line in numbered_lines(text.rstrip("\r\n"), first_line)]
    notes = ["Found no header, so each line is one text."] if first_line == 1 else []
    return Table(name, ["text"], records, {"format": "lines"}, notes=notes, settled={"text"})


def read_fasttext(text: str, name: str, first_line: int = 1) -> Table:
    table = Table(name, ["text", "label"], [], {"format": "fasttext"}, settled={"text", "label"})
    for number, line in numbered_lines(text.rstrip("\r\n"), first_line):
        labels = FASTTEXT_LABEL.findall(line)
        if "" in labels:
            raise InputError(f"{table.place(number)}: write the name straight after __label__.")
        words = _LABEL_AND_SPACE.sub("", line)
        if labels and FASTTEXT_LABEL.match(line.rsplit(maxsplit=1)[-1]):
            words = words.rstrip()
        table.records.append((number, [words, as_text(labels) if labels else ""]))
    return table
