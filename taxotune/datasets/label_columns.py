"""What only a whole label column tells: that it holds vectors, class numbers or joined labels."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from functools import cache
from itertools import compress, islice

from taxotune.datasets.annotators import agreement, name_annotators, put_votes
from taxotune.datasets.column_guessing import spread
from taxotune.datasets.columns import Columns
from taxotune.datasets.formats.table import Table, as_text, brief
from taxotune.datasets.formulas import COLUMNS_OF_LABEL
from taxotune.datasets.joined_labels import find_joined
from taxotune.datasets.label_cells import (
    NESTED_START,
    as_label_cell,
    as_score,
    from_label_cell,
    is_mark,
)
from taxotune.datasets.limits import MAX_TAXONOMY_NODES, check_taxonomy_size
from taxotune.datasets.nested import parse_nested
from taxotune.datasets.options import DataOptions
from taxotune.errors import InputError, unknown_name

_EMPTY_LIST = re.compile(r"\[\s*\]")
# Two bare numbers, such as 1,0, may be one with a decimal comma.
_BARE_VECTOR = re.compile(r"\(?[01](\.0*)?([\s,;|]++[01](\.0*)?){2,}\)?")
_CELLS_TO_TELL_BY = 20
_UNLABELLED_CLASS = "-1"
_WORD = re.compile(r"\w+")
_WAYS = ("merge", "vote")
_LEAST_AGREEMENT = 0.2


def restate_labels(
    table: Table, columns: Columns, options: DataOptions, known: Collection[str]
) -> Columns:
    """Rewrite such cells as plain labels, with notes. `known` are the names that a model has."""
    if len(table.records) > MAX_TAXONOMY_NODES:
        _refuse_too_many(table, columns.label + columns.levels)
    votes = _are_votes(table, columns.label, options)
    if len(columns.label) > 1 and not votes and _are_marks(table, columns.label):
        table.notes.append("The label columns hold only 0 and 1, so each column is one label.")
        return columns._replace(label=[], one_hot=columns.label)
    for position in columns.label + columns.levels:
        names = table.class_names.get(table.columns[position])
        if names:
            numbers = [str(number) for number in range(len(names))]
            is_numbered = sum(n in known for n in numbers) > sum(name in known for name in names)
            names = numbers if is_numbered else names
        if not _name_vectors(table, position, names) and names:
            _name_classes(table, position, names, options)
    # Any other separator is the user's own word on the matter, and `label` writes the usual one.
    is_ours = COLUMNS_OF_LABEL.issubset(table.columns)
    if options.label_separator == DataOptions.label_separator and not is_ours:
        _split_joined(table, columns.label, set(map(str.casefold, known)))
    return columns._replace(label=[_voted(table, columns.label, options)]) if votes else columns


def _refuse_too_many(table: Table, positions: list[int]) -> None:
    """Early: however cells are split, there are no fewer labels than words that end a cell."""
    cells = {own[at].casefold() for _, own in table.records for at in positions}
    endings = {found[0] for cell in cells if (found := _WORD.match(cell[:-100:-1]))}
    check_taxonomy_size(len(endings), table.name)


def _are_votes(table: Table, positions: list[int], options: DataOptions) -> bool:
    """Annotators often give one label, and slots for several labels hardly ever repeat one."""
    choice = (options.label_columns or "").casefold()
    if choice not in ("", *_WAYS):
        raise unknown_name("--label-columns", choice, _WAYS)
    if choice or len(positions) < 2:
        return choice == "vote" and len(positions) > 1
    are_votes = name_annotators([table.columns[position] for position in positions])
    if not (are_votes or _are_marks(table, positions)):
        columns = [[cells[at] for _, cells in spread(table.records)] for at in positions]
        # Columns of lists fill up with empty ones.
        columns = [[_EMPTY_LIST.sub("", cell) for cell in column] for column in columns]
        are_votes = agreement(columns).share >= _LEAST_AGREEMENT
    if are_votes:
        table.notes.append(
            "Read each label column as an annotator's vote. If a text has all of their labels, "
            "pass --label-columns merge."
        )
    return are_votes


def _voted(table: Table, positions: list[int], options: DataOptions) -> int:
    read = cache(lambda cell: from_label_cell(cell, options))
    votes = []
    for index, (number, cells) in enumerate(table.records):
        with table.at(number):
            answers = [] if index in table.left_out else [read(cells[at]) for at in positions]
        votes.append([answer for answer in answers if answer is not None])
    name = f"the vote of {', '.join(table.columns[at] for at in positions)}"
    return put_votes(table, name, votes, options)


def _split_joined(table: Table, positions: list[int], known: set[str]) -> None:
    usual = DataOptions.label_separator
    cells = [own[position] for position in positions for _, own in table.records]
    joined = find_joined(cells, known)
    if joined is None:
        return
    flag = f"--label-separator '{joined.separator}'"
    if joined.is_sure:
        separator = joined.separator.replace("\\n", "\n")

        def split(cell: str) -> str:
            is_whole = NESTED_START.match(cell) or cell.casefold() in known
            return cell if is_whole else cell.replace(separator, usual)

        for position in positions:
            _rewrite(table, position, split)
        table.notes.append(
            f"Joined labels: {joined.finding} They are read as under {flag}; "
            "--label-separator '' keeps them whole."
        )
    # A file that has bars between its labels has chosen its separator.
    elif not any(usual in cell for cell in cells):
        raise InputError(
            f"{table.name}: {joined.finding} To split them, pass {flag}. If each is one label, "
            "pass --label-separator ''."
        )


def _distinct(table: Table, position: int) -> dict[str, int]:
    """The filled cells of a column, each with the number of the first record that has it."""
    found: dict[str, int] = {}
    for index, (number, cells) in enumerate(table.records):
        if index in table.left_out:
            continue
        if cell := cells[position].strip():
            found.setdefault(cell, number)
    return found


def _rewrite(table: Table, position: int, restated: Callable[[str], str]) -> None:
    new = {}
    for cell, number in _distinct(table, position).items():
        with table.at(number):
            new[cell] = restated(cell)
    for _, cells in table.records:
        cells[position] = new.get(cells[position].strip(), "")


def _are_marks(table: Table, positions: list[int]) -> bool:
    """A few other cells, such as totals, must not turn 0 and 1 into classes. They are refused."""
    records = (one for index, one in enumerate(table.records) if index not in table.left_out)
    cells = Counter(own[at].strip() for _, own in records for at in positions)
    del cells[""]
    return sum(count for cell, count in cells.items() if is_mark(cell)) > 0.9 * cells.total()


def _vector(cell: str) -> list[bool]:
    """Empty for a cell that is no vector."""
    items = re.findall(r"[\d.]+", cell) if _BARE_VECTOR.fullmatch(cell) else parse_nested(cell)
    scores = list(map(as_score, items)) if isinstance(items, list) else []
    return [] if None in scores else [bool(score and score >= 0.5) for score in scores]


def _name_vectors(table: Table, position: int, names: list[str] | None) -> bool:
    """Turn vectors of 0 and 1, or of probabilities, into the places that are set."""
    cells = {c: n for c, n in _distinct(table, position).items() if not _EMPTY_LIST.fullmatch(c)}
    if not any(map(_vector, islice(cells, _CELLS_TO_TELL_BY))):
        return False
    vectors = {cell: _vector(cell) for cell in cells}
    length = Counter(map(len, vectors.values())).most_common(1)[0][0]
    odd = next((cell for cell, vector in vectors.items() if len(vector) != length), None)
    # Lists such as [0], [1] and [0, 1] name the labels 0 and 1.
    if length < (3 if odd else 2):
        return False
    if odd:
        raise InputError(
            f"{table.place(cells[odd])}: {brief(odd)} is unlike the other rows, which are vectors "
            f"of {length} places. Write 0 or 1 in each place."
        )
    if names is None or len(names) != length:
        names = [str(place) for place in range(length)]
    table.notes.append(
        f"Read {table.columns[position]!r} as vectors with a place for each of {length} labels, "
        f"which are named {brief(names[0])} to {brief(names[-1])} in that order."
    )

    def named(cell: str) -> str:
        return as_text(list(compress(names, vectors.get(cell, ()))))

    _rewrite(table, position, named)
    return True


def _name_classes(table: Table, position: int, names: list[str], options: DataOptions) -> None:
    by_number = {str(number): name for number, name in enumerate(names)}

    def named(cell: str) -> str:
        listed = parse_nested(cell)
        given = list(map(as_text, listed)) if isinstance(listed, list) else [cell]
        numbers = [n.removesuffix(".0") for n in given if n.removesuffix(".0") != _UNLABELLED_CLASS]
        if given and not numbers:
            return ""
        if not all(number in by_number or number in names for number in numbers):
            raise InputError(
                f"{brief(cell)} is not among the {len(names)} classes that the file names, "
                "as in a ClassLabel. Correct the cell, or the list of classes."
            )
        return as_label_cell([(by_number.get(number, number),) for number in numbers], options)

    _rewrite(table, position, named)
