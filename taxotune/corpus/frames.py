"""Typed columns: DataFrames and Parquet files."""

from typing import TYPE_CHECKING, Any

from taxotune.corpus.limits import check_table_size, check_unpacked_size
from taxotune.corpus.options import DataOptions
from taxotune.corpus.table import Record, Table, as_text, position_names
from taxotune.errors import InputError

if TYPE_CHECKING:
    import pandas


def read_frame(frame: "pandas.DataFrame", options: DataOptions) -> Table:
    if not hasattr(frame, "iloc"):
        raise InputError(f"Give a path or a pandas DataFrame, not a {type(frame).__name__}.")
    names = list(map(str, frame.columns))
    if options.no_header and list(frame.columns) == list(range(len(names))):
        names = position_names(len(names))
    values = frame.astype(object).where(frame.notna(), None)
    records = _records([column.tolist() for _, column in values.items()])
    return Table("the DataFrame", names, records, {"format": "dataframe"}, unit="row")


def read_parquet(data: bytes, name: str) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        check_table_size(file.metadata.num_rows, file.metadata.num_columns, name)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_unpacked_size(sum(group.total_byte_size for group in groups), name)
        # The stated size counts a value once however often a dictionary repeats it.
        size = 0
        for batch in file.iter_batches(batch_size=256, use_threads=False):
            size += batch.nbytes
            check_unpacked_size(size, name)
        content = file.read()
        columns = [column.to_pylist() for column in content.columns]
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{name} is not readable as Parquet ({error}). Save it again.") from None
    return Table(name, content.column_names, _records(columns), {"format": "parquet"}, unit="row")


def _records(columns: list[list[Any]]) -> list[Record]:
    rows = zip(*map(_cells, columns), strict=True)
    return [(number, list(cells)) for number, cells in enumerate(rows, 1)]


def _cells(values: list[Any]) -> list[str]:
    cells = list(map(as_text, values))
    # One missing value is enough for pandas to turn a column of integers into floats.
    pairs = zip(cells, values, strict=True)
    if all(isinstance(value, float) and cell.endswith(".0") for cell, value in pairs if cell):
        return [cell.removesuffix(".0") for cell in cells]
    return cells
