"""Notices labels that are several joined by a separator, from how their parts recur."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from taxotune.datasets.formats.table import brief
from taxotune.datasets.label_cells import NESTED_START
from taxotune.datasets.options import DataOptions

_SEPARATORS = ("\n", ";", ",", "；", "，", "、", "#", " ", "+", "/")


class Joined(NamedTuple):
    separator: str
    """As it is typed after --label-separator."""
    finding: str
    is_sure: bool
    """Whether no other reading is likely, so that the labels can be split without asking."""


def find_joined(cells: Iterable[str], known: Collection[str] = ()) -> Joined | None:
    """`cells` has each label cell as often as the file does. `known` is casefolded."""
    counts = Counter(filter(str.strip, cells))
    are_unique = len(counts) > counts.total() / 2
    labels = {
        label.strip().casefold(): label.strip()
        for cell in counts
        if not NESTED_START.match(cell)
        for label in cell.split(DataOptions.label_separator)
    }
    for separator in filter("".join(labels).__contains__, _SEPARATORS):
        parts = {
            key: [key] if key in known else list(filter(None, map(str.strip, key.split(separator))))
            for key in labels
        }
        joined = [own for own in parts.values() if len(own) > 1]
        alone = {own[0] for own in parts.values() if len(own) == 1}
        whole = alone.union(known)
        if _stand_alone(joined, whole, separator) or _mix(joined, alone, separator, are_unique):
            example = next(labels[key] for key, own in parts.items() if len(own) > 1)
            finding = (
                f"{len(joined):,} of {len(labels):,} labels look like several in one, such as "
                f"{brief(example)}. Split, they are {len(alone.union(*joined)):,} labels."
            )
            typed = separator.replace("\n", "\\n")
            return Joined(typed, finding, _are_surely_joined(joined, whole, separator))
    return None


def _are_surely_joined(joined: list[list[str]], whole: set[str], separator: str) -> bool:
    parts = {part for own in joined for part in own}
    if all("://" in part for part in parts) and separator != "/":
        return True
    may_be_decimals = separator == "," and all(
        len(own) == 2 and "".join(own).isdigit() for own in joined
    )
    # Names often hold a space, a plus or a slash.
    return parts <= whole and separator not in " +/" and not may_be_decimals


def _stand_alone(joined: list[list[str]], alone: set[str], separator: str) -> bool:
    """Whether most are made only of parts that are also labels, or of URIs."""
    proven = sum(all(part in alone or "://" in part for part in own) for own in joined)
    # "Science Fiction" beside "Science" and "Fiction" is one label.
    may_be_chance = separator == " " and proven == 1 and "://" not in joined[0][0]
    return proven >= max(len(joined) / 2, 1) and not may_be_chance


def _mix(joined: list[list[str]], alone: set[str], separator: str, are_unique: bool) -> bool:
    """Whether the parts mix freely, as tags do and the pieces of names and paths do not."""
    uses = Counter(part for own in joined for part in own)
    first = {own[0] for own in joined}
    later = {part for own in joined for part in own[1:]}
    are_roots = len(first) <= len(joined) / 2 and len(first & later) < len(first) / 4
    if are_roots or len(joined) < max(5, len(alone)):
        return False
    if separator in " +/":
        # The words of long names mix too, but seldom stand alone or make many more names.
        are_codes = all(any(char in "0123456789._:" for char in part) for part in uses)
        stand_alone = sum(uses[part] for part in alone) >= uses.total() / 4
        return are_codes or stand_alone or len(uses) <= len(joined) / 2
    if len(uses) <= uses.total() / 2:
        return True
    # Among thousands of tags few recur. Names such as "Lee, Ann" all have as many parts.
    are_short = sum(len(part.split()) for part in uses) <= 3 * len(uses)
    return are_unique and are_short and len(set(map(len, joined))) > 1
