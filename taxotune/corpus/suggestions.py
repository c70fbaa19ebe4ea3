"""Guesses the flags that would read a table, for the message about a missing column."""

import os
import re
import shlex
from difflib import get_close_matches

from taxotune.corpus.formats.table import Table, position_names
from taxotune.corpus.spelling import match_key

_SAMPLE_ROWS = 2_000
_LABEL_WORDS = re.compile("label|class|categor|genre|topic|tag|sentiment|intent|target")


def suggest_flags(table: Table, missing: dict[str, list[str]], found: dict[str, list[int]]) -> str:
    """Both mappings go by option: the names that are missing, and the positions found."""
    rows = [cells for _, cells in table.records[:_SAMPLE_ROWS]]
    values = [[cells[i].strip() for cells in rows] for i in range(len(table.columns))]
    flags, names = [], table.columns
    # A header that comes again among its own column's values, or is a sentence, is a data row.
    is_data = any(
        name.strip() and (name.strip() in column or len(name.split()) > 5)
        for name, column in zip(names, values, strict=True)
    )
    if is_data and "text" in missing and table.read_as["format"] in ("csv", "excel"):
        names = position_names(len(names))
        flags += [] if names == table.columns else ["--no-header"]
    taken = set().union(*found.values())
    free = {name: values[i] for i, name in enumerate(names) if name.strip() and i not in taken}
    flags += [f"--text={names[i]}" for i in found["text"] if i >= 0 and "text" in missing]
    for flag, absent in missing.items():
        for name in absent:
            by_key = {match_key(column): column for column in free}
            near = [by_key[key] for key in get_close_matches(match_key(name), by_key, 1, 0.8)]
            if flag == "text" and free:
                near = near or [max(free, key=lambda column: _wordiness(free[column]))]
            if near and flag not in ("levels", "one_hot"):
                flags.append(f"--{flag}={near[0]}")
                del free[near[0]]
            elif flag in ("label", "levels", "one_hot"):
                flags += _label_flags(free)
                break
    return shlex.join(word for flag in flags for word in flag.split("=", 1))


def _wordiness(column: list[str]) -> int:
    return sum(len(value.split()) for value in set(column))


def _label_flags(columns: dict[str, list[str]]) -> list[str]:
    binary = [name for name, column in columns.items() if set(column) <= {"0", "1"}]
    prefix = os.path.commonprefix(binary)  # noqa: RUF071
    if len(binary) > 1 and (prefix or len(binary) == len(columns)):
        return [f"--one-hot={prefix}*"]
    sizes = {name: len(set(column) - {""}) for name, column in columns.items()}
    ranked = sorted(
        (name for name in columns if sizes[name]), key=lambda n: (sizes[n] < 2, sizes[n])
    )
    levels = ranked[:1]
    for name in ranked[1:]:
        pairs = {pair for pair in zip(columns[levels[-1]], columns[name], strict=True) if pair[1]}
        # A level below has nearly one parent for each name, and its names repeat.
        repeats = sizes[levels[-1]] < sizes[name] <= sum(map(bool, columns[name])) / 2
        if repeats and len(pairs) <= 1.2 * sizes[name]:
            levels.append(name)
    named = [name for name in ranked if _LABEL_WORDS.search(name.casefold())]
    if len(levels) > 1 and set(named) <= set(levels):
        return [f"--levels={','.join(levels)}"]
    return [f"--label={name}" for name in (named or ranked)[:1]]
