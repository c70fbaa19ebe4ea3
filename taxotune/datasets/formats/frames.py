"""Typed columns: DataFrames, Arrow tables and Parquet files."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from taxotune.datasets.formats.table import NumberedCells, Table, as_text, position_names
from taxotune.datasets.limits import check_table_size, check_unpacked_size
from taxotune.datasets.normalising import without_surrogates
from taxotune.datasets.options import DataOptions
from taxotune.errors import InputError

if TYPE_CHECKING:
    import pandas


def read_frame(frame: "pandas.DataFrame", options: DataOptions) -> Table:
    names = list(map(str, frame.columns))
    if options.no_header and list(frame.columns) == list(range(len(names))):
        names = position_names(len(names))
    values = frame.astype(object).where(frame.notna(), None)
    records = _records([column.tolist() for _, column in values.items()])
    return Table("the DataFrame", names, records, {"format": "dataframe"}, unit="row")


def read_parquet(data: bytes, name: str) -> Table:
    with _parquet_file(io.BytesIO(data), name) as file:
        check_table_size(file.metadata.num_rows, file.metadata.num_columns, name)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_unpacked_size(sum(group.total_byte_size for group in groups), name)
        # The stated size counts a value once however often a dictionary repeats it.
        size = 0
        for batch in file.iter_batches(batch_size=256, use_threads=False):
            size += batch.nbytes
            check_unpacked_size(size, name)
        return arrow_table(file.read(), name, "parquet")


def parquet_pieces(stream: Any, name: str, rows: int) -> Iterator[Table]:
    with _parquet_file(stream, name) as file:
        first_row = 1
        for batch in file.iter_batches(rows, use_threads=False):
            yield arrow_table(batch, name, "parquet", first_row)
            first_row += len(batch)


@contextmanager
def _parquet_file(stream: Any, name: str) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        yield pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{name} is not readable as Parquet ({error}). Save it again.") from None


def arrow_table(content: Any, name: str, kind: str, first_row: int = 1) -> Table:
    records = _records([column.to_pylist() for column in content.columns], first_row)
    table = Table(name, content.column_names, records, {"format": kind}, unit="row")
    table.class_names = class_names(content.schema)
    return table


def class_names(schema: Any) -> dict[str, list[str]]:
    """Hugging Face stores a ClassLabel as a number, and the names in the schema."""
    found = {}
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        for column, feature in features.items():
            # A list of classes is written [class] or {"feature": class}, depending on the version.
            inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(inner, dict) and inner.get("_type") == "ClassLabel":
                found[column] = list(map(str, inner["names"]))
    return found


def _records(columns: list[list[Any]], first_row: int = 1) -> list[NumberedCells]:
    rows = zip(*map(_cells, columns), strict=True)
    return [(number, list(cells)) for number, cells in enumerate(rows, first_row)]


def _cells(values: list[Any]) -> list[str]:
    cells = [without_surrogates(as_text(value)) for value in values]
    # One missing value is enough for pandas to turn a column of integers into floats.
    pairs = zip(cells, values, strict=True)
    if all(isinstance(value, float) and cell.endswith(".0") for cell, value in pairs if cell):
        return [cell.removesuffix(".0") for cell in cells]
    return cells
