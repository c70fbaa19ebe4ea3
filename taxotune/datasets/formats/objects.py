"""Sources in Python: tables of any library, a dict of columns, and lists of texts or dicts."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import chain, filterfalse, islice
from numbers import Number
from typing import Any, TypeGuard

from taxotune.datasets.formats.frames import arrow_table, class_names, read_frame
from taxotune.datasets.formats.json_records import fill_from_objects
from taxotune.datasets.formats.table import Table, as_text, brief
from taxotune.datasets.limits import MAX_TEXT_CHARACTERS
from taxotune.datasets.normalising import without_surrogates
from taxotune.datasets.options import DataOptions
from taxotune.errors import InputError

_ITEMS_IN_A_PIECE = 2000
_HALF_A_PAIR = re.compile("[\\ud800-\\udfff]")


def read_object(source: Any, options: DataOptions) -> Table:
    table = next(object_pieces(source, options, size=None))
    if schema := getattr(getattr(source, "features", None), "arrow_schema", None):
        table.class_names = class_names(schema)
    return table


def object_pieces(
    source: Any, options: DataOptions, size: int | None = _ITEMS_IN_A_PIECE
) -> Iterator[Table]:
    """At least one table. An iterator is taken `size` at a time."""
    if hasattr(source, "collect_schema") and hasattr(source, "collect"):
        source = source.collect()
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        yield read_frame(source, options)
        return
    table = _through_arrow(source)
    if table is not None:
        yield table
    elif isinstance(source, Mapping):
        table = Table("the dict", list(map(str, source)), [], {"format": "dicts"}, "item")
        yield fill_from_objects(table, list(enumerate(_dicts_of(source), 1)))
    elif isinstance(source, Iterable) and not isinstance(source, bytes | bytearray):
        yield from _item_pieces(source, size)
    else:
        raise InputError(
            f"Give a path, a table or a list of texts, not {_described(source)}. "
            'One text goes in a list too: ["the text"].'
        )


def _through_arrow(source: Any) -> Table | None:
    """`None` for anything but a table. A single column is read as a list of its items."""
    if all(hasattr(source, name) for name in ("with_format", "features", "__len__")):
        # A Hugging Face Dataset applies its selection and order of rows only when it is sliced.
        return arrow_table(source.with_format("arrow")[:], "the Dataset", "dataset")
    is_table = hasattr(source, "schema") or not isinstance(source, Iterable)
    if not (is_table and hasattr(source, "__arrow_c_stream__")):
        return None
    import pyarrow

    return arrow_table(pyarrow.table(source), "the table", "arrow")


def _dicts_of(columns: Mapping[Any, Any]) -> list[Any]:
    """The rows of a dict of columns. A dict that holds a text is itself one row."""
    if splits := [key for key, value in columns.items() if hasattr(value, "column_names")]:
        raise InputError(f"The data has the splits {splits}. Give one, as in data[{splits[0]!r}].")
    if not all(_is_collection(value) for value in columns.values()):
        return [columns]
    lists = {
        key: list(values.values() if isinstance(values, Mapping) else map(_plain, values))
        for key, values in columns.items()
    }
    lengths = {key: len(values) for key, values in lists.items()}
    if len(set(lengths.values())) > 1:
        raise InputError(f"The dict's columns differ in length: {lengths}. Make them as long.")
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def needs_no_reading(source: object) -> TypeGuard[list[str]]:
    """Whether it is a list of strings in which a table would find nothing to mend or refuse."""
    if not isinstance(source, list) or set(map(type, source)) != {str}:
        return False
    is_short = max(map(len, source)) <= MAX_TEXT_CHARACTERS
    return is_short and not any(map(_HALF_A_PAIR.search, filterfalse(str.isascii, source)))


def _item_pieces(source: Iterable[Any], size: int | None) -> Iterator[Table]:
    items = map(_plain, source)
    first = list(islice(items, 1))
    numbered = enumerate(chain(first, items), 1)
    if first and not _is_one_text(first[0]):
        # Any dict may bring a new key. A list is read whole, so that all of them become columns.
        yield from _dict_pieces(numbered, None if isinstance(source, Sized) else size)
        return
    while True:
        records = [(number, [_text(item, number)]) for number, item in islice(numbered, size)]
        yield Table("the list", ["text"], records, {"format": "texts"}, "item", settled={"text"})
        if size is None or len(records) < size:
            return


def _is_one_text(item: Any) -> bool:
    is_spacy_pair = isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[1], dict)
    return not (isinstance(item, Mapping) or is_spacy_pair)


def _dict_pieces(numbered: Iterator[tuple[int, Any]], size: int | None) -> Iterator[Table]:
    columns: list[str] = []
    while items := list(islice(numbered, size)):
        table = fill_from_objects(
            Table("the list", [*columns], [], {"format": "dicts"}, "item"), items
        )
        columns = columns or table.columns
        table.columns = columns
        table.records = [(number, cells[: len(columns)]) for number, cells in table.records]
        yield table


def _text(item: Any, number: int) -> str:
    if _is_collection(item) and not isinstance(item, Mapping) and len(item) == 1:
        (item,) = map(_plain, item)
    place = f"Item {number} of the texts (index {number - 1})"
    if isinstance(item, str):
        return without_surrogates(item)
    if isinstance(item, bytes | bytearray):
        try:
            return item.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{place} is bytes that are not UTF-8. Decode it first.") from None
    if item is None or isinstance(item, Number):
        return as_text(item)
    raise InputError(
        f"{place} is {_described(item)}. Give a string for each text, or a dict for each row."
    )


def _plain(item: Any) -> Any:
    """An Arrow scalar as its value, and the missing values of pandas as `None`."""
    pandas = sys.modules.get("pandas")
    if pandas and (item is pandas.NA or item is pandas.NaT):
        return None
    return item.as_py() if hasattr(item, "as_py") else item


def _is_collection(value: Any) -> bool:
    is_text = isinstance(value, str | bytes | bytearray)
    return isinstance(value, Sized) and getattr(value, "ndim", 1) > 0 and not is_text


def _described(value: Any) -> str:
    return f"the {type(value).__name__} {brief(str(value))}"
