"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from taxotune.datasets.formats.table import Numeral, Table, as_text, counted
from taxotune.datasets.limits import check_table_size
from taxotune.datasets.spelling import match_key
from taxotune.errors import InputError

_VALUE_START = re.compile(r"[^\s\ufeff]")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("an object has the same key twice")
    return fields


DECODER = json.JSONDecoder(
    parse_int=Numeral, parse_float=Numeral, object_pairs_hook=_unique_keys, strict=False
)


def read_json(text: str, name: str, first_line: int = 1, columns: Sequence[str] = ()) -> Table:
    """`text` may be a later part of a file, whose earlier parts had `columns`."""
    try:
        return _read(text, Table(name, list(columns), [], {"format": "jsonl"}), first_line)
    except RecursionError:
        raise InputError(f"{name} nests lists or objects too deeply. Flatten it.") from None


def _read(text: str, table: Table, first_line: int) -> Table:
    values = list(_values(text, table, first_line))
    is_one_document = len(values) == 1 and first_line == 1
    listed = _listed_records(values[0][1]) if is_one_document else None
    if listed is not None:
        values = list(enumerate(listed, 1))
        table.read_as["format"] = "json"
        table.unit = "record"
    return fill_from_objects(table, values)


def fill_from_objects(table: Table, values: Sequence[tuple[int, Any]]) -> Table:
    """Add a record for each numbered object, and a column for each key."""
    positions = {key: position for position, key in enumerate(table.columns)}
    by_key = {match_key(key): key for key in reversed(table.columns)}
    halves = 0
    for number, record in values:
        if type(record) is str:
            record = {"text": record}
        # spaCy's examples are pairs: [text, {"cats": ...}].
        if isinstance(record, list | tuple) and list(map(type, record)) == [str, dict]:
            record = {"text": record[0], **record[1]}
        if not isinstance(record, Mapping):
            example = '{"text": "...", "label": "..."}'
            raise InputError(f"{table.place(number)}: write each record as an object, {example}.")
        for key in [key for key in record if key not in positions]:
            twin = by_key.setdefault(match_key(str(key)), key)
            if twin in record:
                positions[key] = len(table.columns)
                table.columns.append(str(key))
                check_table_size(len(values), len(table.columns), table.name)
            else:
                positions[key] = positions[twin]
        cells = [""] * len(table.columns)
        for key, value in record.items():
            cell = json.dumps(value) if isinstance(value, bool) else as_text(value)
            cells[positions[key]], replaced = _HALF_CHARACTER.subn("\ufffd", cell)
            halves += replaced
        table.records.append((number, cells))
    for _, cells in table.records:
        cells += [""] * (len(table.columns) - len(cells))
    if halves:
        table.notes.append(f"Replaced {counted(halves, 'unpaired surrogate')} with U+FFFD.")
    return table


def _values(text: str, table: Table, line: int) -> Iterator[tuple[int, Any]]:
    start = end = 0
    while found := _VALUE_START.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = DECODER.raw_decode(text, start)
        except ValueError as error:
            # In JSON Lines the decoder notices a cut-off record only on the line after it.
            is_one_document = end == 0 and not text.startswith('{"', start)
            if is_one_document:
                line = max(line, getattr(error, "lineno", 0))
            place = table.place(line)
            reason = getattr(error, "msg", error)
            raise InputError(f"{place}: not valid JSON ({reason}). Correct the record.") from None
        yield line, value


def _is_one_record(document: dict[str, Any]) -> bool:
    """A line of `predict`, a chat or a task of Label Studio looks like a whole table."""
    messages = document.get("messages")
    first = messages[0] if isinstance(messages, list) and messages else None
    is_chat = isinstance(first, dict) and first.keys() == {"role", "content"}
    is_task = isinstance(document.get("data"), dict) and "annotations" in document
    return is_chat or is_task or {"labels", "scores"} <= document.keys()


def _listed_records(document: Any) -> list[Any] | None:
    """The records of a list, of a list under one key, or of whole columns as pandas saves them."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    if _is_one_record(document):
        return None
    rasa = document.get("rasa_nlu_data")
    if isinstance(rasa, dict):
        return _listed_records(rasa.get("common_examples"))
    values = list(document.values())
    lists = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1 and "text" not in document:
        return lists[0]
    if not values or not all(isinstance(value, list | dict) for value in values):
        return None
    columns = [value if isinstance(value, dict) else dict(enumerate(value)) for value in values]
    if any(column.keys() != columns[0].keys() for column in columns):
        return None
    return [{k: c[row] for k, c in zip(document, columns, strict=True)} for row in columns[0]]
