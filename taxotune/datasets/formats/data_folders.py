"""A folder of data files of one format, read as one table."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from taxotune.datasets.formats.files import FilePath, numbered_lines, read_text
from taxotune.datasets.formats.json_records import fill_from_objects
from taxotune.datasets.formats.table import SPLIT, Table, first_few
from taxotune.datasets.limits import check_table_size, check_unpacked_size
from taxotune.datasets.nested import objects_in, values_of
from taxotune.datasets.options import DataOptions
from taxotune.errors import InputError, NoLabels

Read = Callable[[Path, DataOptions], Table]
_FORMATS = {".csv", ".tsv", ".key", ".json", ".jsonl", ".parquet", ".arrow", ".xlsx", ".yml"}
_PHRASES = re.compile(r"(.+)_usersays_[\w-]+\.json")


def _format(file: Path) -> str:
    name = re.sub(r"\.(gz|bz2|xz)$", "", file.name.lower())
    return Path(name).suffix.replace(".yaml", ".yml")


def are_data_files(files: list[Path]) -> bool:
    """Half of them are, or each one that is has a text of its name beside it."""
    count = sum(_format(file) in _FORMATS for file in files)
    stems = Counter(file.with_suffix("") for file in files)
    return count > 0 and (
        2 * count >= len(files)
        or all(stems[file.with_suffix("")] > 1 for file in files if _format(file) in _FORMATS)
    )


def read_data_files(folder: FilePath, files: list[Path], options: DataOptions, read: Read) -> Table:
    root = Path(os.path.expanduser(folder))
    check_unpacked_size(sum((root / file).stat().st_size for file in files), str(folder))
    table = Table(str(folder), [], [], {"format": "folder of files"})
    labels = {file.with_suffix(""): file for file in files if _format(file) in (".tsv", ".key")}
    texts = [file for file in files if file.suffix == ".txt"]
    if any(file.with_suffix("") in labels for file in texts):
        records = _texts_beside_labels(root, texts, labels, options)
    elif phrases := [file for file in files if _PHRASES.fullmatch(file.name)]:
        records = _phrases(root, phrases, options, read)
    else:
        records = _records(root, _of_one_format(table, files), table, options, read)
    numbered = []
    for number, (place, record) in enumerate(records, 1):
        check_table_size(number, len(record), table.name)
        table.places.append(place)
        numbered.append((number, record))
    return fill_from_objects(table, numbered)


def _of_one_format(table: Table, files: list[Path]) -> list[Path]:
    data = [file for file in files if _format(file) in _FORMATS]
    parts = {re.sub(r"-\d+-of-.*|\..*", "", file.parts[0]) for file in data}
    splits = sum(bool(SPLIT.fullmatch(part)) for part in parts) > 1
    if splits or len(set(map(_format, data))) > 1:
        holds = "splits, which must not be mixed" if splits else "several formats"
        example = Path(table.name, data[0])
        raise InputError(f"{table.name} holds data files of {holds}. Give one, such as {example}.")
    table.notes.append(f"Read the folder's {_format(data[0])} files as one table.")
    return data


def _records(
    root: Path, files: list[Path], whole: Table, options: DataOptions, read: Read
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with its file's name under `file`, which may be its class."""
    empty = []
    first = None
    for file in files:
        try:
            table = read(root / file, options)
        except NoLabels:
            empty.append(file.as_posix())
            continue
        first = first or table
        if table.read_as["format"] in ("csv", "excel") and _names(table) != _names(first):
            raise InputError(
                f"{table.name} has other columns than {first.name}. Give one file, or move away "
                "those that hold no rows of the data."
            )
        if len(set(table.columns)) < len(table.columns):
            raise InputError(f"{table.name} repeats a column's name. Give one file at a time.")
        whole.settled = table.settled
        whole.class_names |= table.class_names
        whole.notes += [f"{file.as_posix()}: {note}" for note in table.all_notes()]
        for number, cells in table.records:
            record = dict(zip(table.columns, cells, strict=True))
            yield f"{file.as_posix()}, {table.place_within(number)}", {"file": file.stem} | record
    if empty:
        whole.notes.append(f"Left out the files with no examples: {first_few(empty, 5)}.")


def _names(table: Table) -> set[str]:
    return {name.strip().casefold() for name in table.columns}


def _texts_beside_labels(
    root: Path, texts: list[Path], labels: dict[Path, Path], options: DataOptions
) -> Iterator[tuple[str, dict[str, Any]]]:
    """As Annif keeps full texts. A line of labels begins with a URI or a name."""
    for file in texts:
        beside = labels.get(file.with_suffix(""))
        lines = numbered_lines(read_text(root / beside, options.encoding)) if beside else ()
        names = [line.partition("\t")[0] for _, line in lines if line.strip()]
        text = read_text(root / file, options.encoding)
        yield file.as_posix(), {"text": text, "label": names or None}


def _phrases(
    root: Path, files: list[Path], options: DataOptions, read: Read
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Dialogflow has a file of phrases for each intent, and cuts a phrase at its entities."""
    for file in files:
        intent = _PHRASES.sub(r"\1", file.name)
        table = read(root / file, options)
        for number, parts in enumerate(values_of(table, "data"), 1):
            text = "".join(str(part.get("text", "")) for part in objects_in(parts))
            yield f"{file.as_posix()}, record {number}", {"text": text, "label": [intent]}
