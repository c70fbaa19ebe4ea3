"""Notices labels that are several joined by a separator, from how their parts recur."""

from collections import Counter
from collections.abc import Iterable

from taxotune.corpus.formats.table import brief
from taxotune.corpus.label_cells import NESTED_START
from taxotune.corpus.options import DataOptions

_SEPARATORS = ("\n", ";", ",", "；", "，", "、", "#", " ", "+", "/")


def joined_labels_note(cells: Iterable[str]) -> str | None:
    labels = {
        label.strip().casefold(): label.strip()
        for cell in cells
        if not NESTED_START.match(cell)
        for label in cell.split(DataOptions.label_separator)
    }
    for separator in _SEPARATORS:
        parts = {key: list(filter(None, map(str.strip, key.split(separator)))) for key in labels}
        joined = [own for own in parts.values() if len(own) > 1]
        alone = {own[0] for own in parts.values() if len(own) == 1}
        if joined and (_stand_alone(joined, alone, separator) or _mix(joined, alone, separator)):
            example = next(labels[key] for key, own in parts.items() if len(own) > 1)
            typed = separator.replace("\n", "\\n")
            return (
                f"Joined labels: {len(joined):,} of {len(labels):,} labels look like several in "
                f"one, such as {brief(example)}, yet each counts as one class. To split them "
                f"into {len(alone.union(*joined)):,} labels, pass --label-separator '{typed}'."
            )
    return None


def _stand_alone(joined: list[list[str]], alone: set[str], separator: str) -> bool:
    """Whether most are made only of parts that are also labels, or of URIs."""
    proven = sum(all(part in alone or "://" in part for part in own) for own in joined)
    # "Science Fiction" beside "Science" and "Fiction" is one label.
    return proven >= max(len(joined) / 2, 2 if separator == " " else 1)


def _mix(joined: list[list[str]], alone: set[str], separator: str) -> bool:
    """Whether the parts mix freely, as tags do and the pieces of names and paths do not."""
    uses = Counter(part for own in joined for part in own) + Counter(alone)
    first, later = {own[0] for own in joined}, {part for own in joined for part in own[1:]}
    if len(joined) < max(5, len(alone)) or len(first & later) < len(first) / 4:
        return False
    if separator == " ":
        # The words of long names mix too, but hardly ever into twice as many names as words.
        are_codes = all(any(char in "0123456789._:" for char in part) for part in uses)
        return are_codes or len(uses) <= (len(joined) + len(alone)) / 2
    return sum(count for count in uses.values() if count > 1) >= uses.total() / 3
