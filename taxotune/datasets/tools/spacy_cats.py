"""spaCy: a text and its `cats`, a score for each label."""

from taxotune.datasets.formats.table import Table
from taxotune.datasets.nested import first_value
from taxotune.datasets.options import DataOptions


def read_cats(table: Table, options: DataOptions, labelled: bool) -> bool:
    is_paragraph = table.has("raw") and table.has("cats") and not table.has("text")
    if is_paragraph:
        table.text = ("raw",)
    elif table.has("label") or first_value(table, "cats") is None:
        return False
    table.label = "cats"
    return True
