"""spaCy: a text and its `cats`, a score for each label."""

from taxotune.datasets.formats.table import Table
from taxotune.datasets.nested import first_value, objects_in
from taxotune.datasets.options import DataOptions


def read_cats(table: Table, options: DataOptions, labelled: bool) -> bool:
    paragraphs = objects_in(first_value(table, "paragraphs"))
    # The training format of spaCy 2.
    if len(paragraphs) == 1 and {"raw", "cats"} <= paragraphs[0].keys():
        table.text = ("paragraphs.raw",)
        table.label = "paragraphs.cats"
        return True
    if table.has("label") or first_value(table, "cats") is None:
        return False
    table.label = "cats"
    return True
