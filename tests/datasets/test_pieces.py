import csv
import gzip
import io
import json
import tracemalloc

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from taxotune.datasets.formats import pieces
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_inputs, stream_inputs
from taxotune.errors import InputError

OPTIONS = DataOptions()
LEAD = [f"an ordinary text, number {n}" for n in range(60)]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "_BLOCK_BYTES", 1000)
    monkeypatch.setattr(pieces, "_ROWS_IN_A_PIECE", 31)


def table(texts, title="", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([["id", "Text"], *enumerate(texts)])
    return title + text.getvalue()


def one_line(text):
    return " ".join(text.splitlines())


WRITERS = {
    "a.csv": lambda texts: table(texts).encode(),
    "b.csv": lambda texts: table(texts, "My export\r\n\r\n", delimiter=";").encode("utf-16"),
    "c.csv.gz": lambda texts: gzip.compress(table(texts).encode("utf-8-sig") + b"\n\n"),
    "c.csv": lambda texts: table(texts).encode("utf-32"),
    "d.txt": lambda texts: "\n".join(map(one_line, texts)).encode() + b"\n\n",
    "e.txt": lambda texts: "".join(f"__label__a {one_line(t)}\r\n" for t in texts).encode(),
    "f.jsonl": lambda texts: "\n".join(
        json.dumps({"text": text} | {"late": n} if n > 50 else {"text": text})
        for n, text in enumerate(texts)
    ).encode(),
    "g.parquet": lambda texts: pd.DataFrame({"text": texts}).to_parquet(),
}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(texts=st.lists(st.text('ab ü文",;\n', max_size=6), max_size=70))
def test_the_pieces_hold_what_the_whole_file_does(tmp_path, name, texts):
    file = tmp_path / name
    file.write_bytes(WRITERS[name](LEAD + texts))
    whole = read_inputs(file, OPTIONS)
    parts = list(stream_inputs(file, OPTIONS))
    assert len(parts) > 1
    assert all(part.columns == whole.columns for part in parts)
    assert [cells for part in parts for cells in part.cells] == whole.cells
    assert [row for part in parts for row in part.rows] == whole.rows
    assert [note for part in parts for note in part.notes] == whole.notes


def test_a_warning_comes_once_and_counts_all_pieces(tmp_path):
    file = tmp_path / "a.csv"
    file.write_text("text,id,tag\n" + "a text with a tag,1,x\nnone,2\n" * 70)
    (note,) = [note for part in stream_inputs(file, OPTIONS) for note in part.notes]
    assert "too few cells in 70 rows, first in line 3" in note


def test_without_a_header_the_whole_file_decides_the_width(tmp_path):
    file = tmp_path / "a.csv"
    file.write_text("the text;a\n" * 40 + "the text;a;more\n" * 90)
    options = DataOptions(no_header=True, text=("1",))
    cells = [cells for part in stream_inputs(file, options) for cells in part.cells]
    assert cells == read_inputs(file, options).cells
    assert cells[0] == ["the text", "a", ""]


def test_an_accent_far_down_decides_the_encoding(tmp_path):
    file = tmp_path / "a.csv"
    file.write_bytes(table([*LEAD * 3, "Grüße – café"]).encode("cp1252"))
    parts = list(stream_inputs(file, OPTIONS))
    assert parts[-1].rows[-1].text == "Grüße – café"
    assert "cp1252" in parts[0].notes[0]


@pytest.mark.parametrize("indent", [None, 1])
def test_one_json_document_is_read_whole(tmp_path, indent):
    file = tmp_path / "a.json"
    file.write_text(json.dumps([{"text": t} for t in LEAD], indent=indent))
    (whole,) = stream_inputs(file, OPTIONS)
    assert [row.text for row in whole.rows] == LEAD


@pytest.mark.parametrize(
    ("name", "ending", "message"),
    [
        ("a.csv", b"1,2,3\n", "line 62: 3 cells"),
        ("a.csv", b'1,"open\n', "line 62: a cell opens"),
        ("a.csv", "1,ü\n".encode() * 400 + b"2,\xfc\n", "line 462: this is not utf-8"),
        ("f.jsonl", b'\n{"text": \n', "line 61: not valid JSON"),
        ("e.txt", b"__label__ a\n", "line 61: write the name"),
    ],
)
def test_a_fault_in_a_later_piece_names_its_line(tmp_path, name, ending, message):
    file = tmp_path / name
    file.write_bytes(WRITERS[name](LEAD) + ending)
    with pytest.raises(InputError, match=message):
        list(stream_inputs(file, OPTIONS))


def test_the_file_is_never_held_whole(tmp_path):
    file = tmp_path / "a.csv"
    file.write_bytes(WRITERS["a.csv"](["word " * 100] * 8000))
    next(stream_inputs(file, OPTIONS))
    tracemalloc.start()
    rows = sum(len(part.rows) for part in stream_inputs(file, OPTIONS))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == 8000
    assert peak < file.stat().st_size / 4
