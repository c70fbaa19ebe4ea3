"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, TypeGuard

from taxotune.datasets.formats.table import (
    Numeral,
    Table,
    as_text,
    brief,
    counted,
    first_few,
    names_splits,
    too_deep,
)
from taxotune.datasets.limits import check_table_size
from taxotune.datasets.spelling import label_key, match_key
from taxotune.errors import InputError

_VALUE_START = re.compile(r"[^\s\ufeff]")
_LIST_OF_CLASSES = re.compile("intents|labels|classes|categories")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("an object has the same key twice")
    return fields


DECODER = json.JSONDecoder(
    parse_int=Numeral, parse_float=Numeral, object_pairs_hook=_unique_keys, strict=False
)


def read_json(
    text: str,
    name: str,
    first_line: int = 1,
    columns: Sequence[str] = (),
    wanted: Sequence[str] = (),
) -> Table:
    """`text` may be a later part of a file, whose earlier parts had `columns`.

    `wanted` are the names in the options, which may begin with that of a list of records.
    """
    table = Table(name, list(columns), [], {"format": "jsonl"})
    try:
        values = _values(text, table, first_line)
        first = list(islice(values, 2))
        documents = [value for _, value in first]
        listed = None
        if len(first) == 1 and first_line == 1:
            listed = _listed_records(documents[0], table, wanted)
        elif first and all(map(_is_list_of_records, documents)):
            # Lists that were joined end to end.
            lists = chain(documents, (value for _, value in values))
            listed = [one for own in lists for one in (own if isinstance(own, list) else [own])]
        if listed is None:
            return fill_from_objects(table, chain(first, values))
        table.read_as["format"] = "json"
        table.unit = "record"
        return fill_from_objects(table, enumerate(listed, 1))
    except RecursionError:
        raise too_deep(name) from None


def _records(values: Iterable[tuple[int, Any]], table: Table) -> Iterator[tuple[int, Mapping]]:
    for number, record in values:
        if type(record) is str:
            record = {"text": record}
        # spaCy's examples are pairs: [text, {"cats": ...}].
        if isinstance(record, list | tuple) and list(map(type, record)) == [str, dict]:
            record = {"text": record[0], **record[1]}
        if not isinstance(record, Mapping):
            example = '{"text": "...", "label": "..."}'
            raise InputError(f"{table.place(number)}: write each record as an object, {example}.")
        # Its training format has a paragraph for each text.
        paragraphs = record.get("paragraphs")
        if _is_list_of_records(paragraphs) and "raw" in paragraphs[0]:
            yield from _records(((number, one) for one in paragraphs), table)
        else:
            yield number, record


def fill_from_objects(table: Table, values: Iterable[tuple[int, Any]]) -> Table:
    """Add a record for each numbered object, and a column for each key."""
    positions = {key: position for position, key in enumerate(table.columns)}
    by_key = {match_key(key): key for key in reversed(table.columns)}
    halves = 0
    for number, record in _records(values, table):
        for key in [key for key in record if key not in positions]:
            twin = by_key.setdefault(match_key(str(key)), key)
            if twin in record:
                positions[key] = len(table.columns)
                table.columns.append(str(key))
            else:
                positions[key] = positions[twin]
        check_table_size(len(table.records) + 1, len(table.columns), table.name)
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


def _is_list_of_records(value: Any) -> TypeGuard[list[Any]]:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _listed_records(document: Any, table: Table, wanted: Sequence[str]) -> list[Any] | None:
    """The records of a list, of a list under a key, or of whole columns as pandas saves them."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    if _is_one_record(document):
        return None
    if isinstance(rasa := document.get("rasa_nlu_data"), dict):
        return _listed_records(rasa.get("common_examples"), table, wanted)
    lists = {key: value for key, value in document.items() if _is_list_of_records(value)}
    values = list(document.values())
    if len(lists) != 1 and values and all(isinstance(value, list | dict) for value in values):
        columns = [value if isinstance(value, dict) else dict(enumerate(value)) for value in values]
        if all(own.keys() == columns[0].keys() for own in columns) and not names_splits(document):
            return [{k: c[i] for k, c in zip(document, columns, strict=True)} for i in columns[0]]
    if not lists or "text" in document:
        return None
    return _chosen_list(lists, table, wanted)


def _chosen_list(lists: dict[str, list[Any]], table: Table, wanted: Sequence[str]) -> list[Any]:
    """The one that the options name, or else the training split, or else the longest."""
    named = {match_key(name.partition(".")[0]) for name in wanted}
    key = max(lists, key=lambda k: (match_key(k) in named, k.lower() == "train", len(lists[k])))
    table.read_as["list"] = key
    if others := [brief(other) for other in lists if other != key]:
        table.notes.append(
            f"Read the list {brief(key)}, and not {first_few(others, 5)}; --text LIST.FIELD picks "
            "another."
        )
    for name, own in lists.items():
        objects = (one for one in own if isinstance(one, dict))
        classes = {label_key(as_text(one.get("id"))): one.get("name") for one in objects}
        names = [classes.get(str(number)) for number in range(len(own))]
        if name != key and _LIST_OF_CLASSES.fullmatch(name) and all(names):
            table.class_names["label"] = list(map(str, names))
    return lists[key]
