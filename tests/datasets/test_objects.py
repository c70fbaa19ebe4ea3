import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus, stream_inputs
from taxotune.errors import InputError

TEXTS = ["café", "two", "three"]
COLUMNS = {"text": TEXTS, "label": ["a", "b", "a"]}


class OnlyAStream:
    """All that Polars, DuckDB and others have in common."""

    def __arrow_c_stream__(self, requested_schema=None):
        return pa.table(COLUMNS).__arrow_c_stream__(requested_schema)


def texts_of(source, **options):
    return [r.text for piece in stream_inputs(source, DataOptions(**options)) for r in piece.rows]


@pytest.mark.parametrize(
    "source",
    [
        [text.encode() for text in TEXTS],
        np.array(TEXTS),
        np.array(TEXTS).reshape(-1, 1),
        [(text,) for text in TEXTS],
        pd.Series(TEXTS, index=[7, 8, 9]),
        pa.array(TEXTS),
        pa.chunked_array([TEXTS[:1], TEXTS[1:]]),
    ],
)
def test_a_column_of_any_kind_needs_no_name(source):
    assert texts_of(source, text=("body",)) == TEXTS


@pytest.mark.parametrize(
    "source",
    [
        COLUMNS,
        pd.DataFrame(COLUMNS).to_dict(),
        pa.table(COLUMNS),
        pa.record_batch(COLUMNS),
        pa.table(COLUMNS).to_pylist(),
        OnlyAStream(),
    ],
)
def test_a_table_of_any_kind(source):
    assert texts_of(source) == TEXTS
    assert [row.labels[0][0] for row in read_corpus(source, DataOptions()).rows] == ["a", "b", "a"]


def test_an_endless_iterator_is_read_bit_by_bit():
    for item in ("a", {"text": "a"}):
        assert next(stream_inputs(itertools.repeat(item), DataOptions())).rows[0].text == "a"


def test_missing_values_are_empty_and_numbers_are_spelt():
    assert texts_of([None, float("nan"), pd.NA, 404]) == ["", "", "", "404"]
    assert texts_of({"text": "one row", "id": 4}) == ["one row"]
    assert texts_of([]) == texts_of({"text": []}) == []


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (["a", ("b", "c")], r"Item 2 .* the tuple"),
        (["a", {"text": "b"}], r"Item 2 .* the dict"),
        (["a", b"\xff"], r"Item 2 .* not UTF-8"),
        ([{"body": "a"}], "no column 'text'"),
        ({"text": ["a"], "id": [1, 2]}, "differ in length"),
        ({"train": pa.table(COLUMNS)}, r"data\['train'\]"),
        (b"bytes", r'\["the text"\]'),
        ("some text", r"predict\(\['some text'\]\)"),
        ("~long \0" * 5000, r"predict\(\["),
        ("missing.csv", "Check the path.$"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_anything_else_is_named(source, message):
    with pytest.raises(InputError, match=message):
        texts_of(source)
