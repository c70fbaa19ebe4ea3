"""Tells which tool, if any, wrote a table."""

from taxotune.datasets.formats.table import Table
from taxotune.datasets.options import DataOptions
from taxotune.datasets.tools import argilla, chat, label_studio, prodigy, spacy_cats

_TOOLS = {
    "Label Studio": label_studio.read_tasks,
    "Label Studio, flat": label_studio.read_flat_tasks,
    "Argilla": argilla.read_records,
    "chat": chat.read_chats,
    "Prodigy": prodigy.read_tasks,
    "spaCy": spacy_cats.read_cats,
}


def unwrap_export(table: Table, options: DataOptions, *, labelled: bool) -> None:
    """Each tool's reader leaves a table that is not its own as it is, and returns false."""
    for tool, read in _TOOLS.items():
        if read(table, options, labelled):
            table.read_as = table.read_as | {"layout": tool}
            return
