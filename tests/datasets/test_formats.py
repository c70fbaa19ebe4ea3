"""Every ordinary re-saving of a clean table reads like the clean one."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from places import without_places

from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus
from taxotune.datasets.rows import Row
from taxotune.errors import InputError

WORDS = ["where", "café", "it's", '"no"', "a,b", "c;", "x|y", "5€", "two\nlines", "\t", "C:\\new\\"]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=5).map(lambda words: " ".join(["So", *words]))
TABLES = st.lists(st.tuples(TEXTS, st.sampled_from(["007", "1.10", "NA", "Größe"])), min_size=1)
TABLE = [("Where is my café?", "007"), ('He said "no",\ntwice', "1.10"), ("It's so; so", "NA")]
FRAME = pd.DataFrame(TABLE, columns=["text", "label"])


def expected(table):
    return [Row(text, ((label,),)) for text, label in table]


def as_csv(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


def zipped(data, names=("in/data.csv", "__MACOSX/._data.csv")):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return stream.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")

    def read(data, name="data.csv", **options):
        (folder / name).write_bytes(data)
        return without_places(read_corpus(folder / name, DataOptions(**options)).rows)

    return read


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    table=TABLES,
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([("'", csv.QUOTE_ALL), ('"', csv.QUOTE_ALL), ('"', csv.QUOTE_MINIMAL)]),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from([[], [["Export, May"], []], [["Made on", "Monday"], ["", ""]]]),
    header=st.sampled_from([["text", "label"], ["Text", "LABEL "]]),
    stray=st.sampled_from([[], [""]]),
    gap=st.sampled_from([[], [[]], [["", ""]]]),
    pack=st.sampled_from([bytes, gzip.compress, zipped]),
)
def test_csv_resavings(
    read, table, delimiter, quoting, ending, encoding, title, header, stray, gap, pack
):
    rows = [*title, header + stray, *gap, *([*row, *stray] for row in table), *gap]
    quote, mode = quoting
    text = as_csv(rows, delimiter=delimiter, quotechar=quote, quoting=mode, lineterminator=ending)
    assert read(pack(text.encode(encoding))) == expected(table)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    "text", ["é", "très bien à côté", "£5", "25°C", "it’s “ok”", "¿qué?", "Größe"]
)
@pytest.mark.parametrize("plain_rows", [0, 4_000])
def test_one_accent_is_enough_wherever_it_is(read, text, encoding, plain_rows):
    content = "text,label\n" + f"{'plain ' * 10},a\n" * plain_rows + f"{text},a\n"
    assert read(content.encode(encoding))[-1].text == text


def test_quotes_may_start_late(read):
    content = "text,label\n" + "plain words here,a\n" * 5_000 + '"x, y",b\n'
    assert read(content.encode())[-1] == Row("x, y", (("b",),))


def test_spaces_after_the_delimiter(read):
    assert read(b'label, text\na, "x, y"\nb, z\0\n') == expected([("x, y", "a"), ("z\0", "b")])


def test_flags_overrule_detection(read):
    data = "text:label\n~Где: заказ~:a\n".encode("cp1251")
    assert read(data, encoding="cp1251", delimiter=":", quote="~") == expected(
        [("Где: заказ", "a")]
    )
    assert read(b'text,label\n"x,a\n', quote="none") == expected([('"x', "a")])


def quick_bz2(data):
    return bz2.compress(data, 1)


@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, bz2.compress, quick_bz2, lzma.compress, zipped]
)
@pytest.mark.parametrize(
    "content",
    [
        FRAME.to_json(orient="records", lines=True),
        FRAME.to_json(orient="records", indent=2),
        FRAME.to_json(),
        json.dumps(FRAME.to_dict("list")),
        json.dumps({"version": 1, "data": FRAME.to_dict("records")}),
        FRAME.to_csv(),
    ],
)
def test_json_layouts_and_packing(read, content, pack):
    assert read(pack(content.encode()), "data") == expected(TABLE)


def test_parquet_and_frames(read):
    assert read(FRAME.to_parquet(), "data.parquet") == expected(TABLE)
    lists = pd.read_parquet(io.BytesIO(FRAME.assign(label=[[n] for _, n in TABLE]).to_parquet()))
    assert read(lists.to_parquet(), "data.parquet") == expected(TABLE)
    for frame in (FRAME, lists, FRAME.astype("category")):
        assert without_places(read_corpus(frame, DataOptions()).rows) == expected(TABLE)


def test_excel_finds_the_sheet_and_shows_numbers_as_excel_does(read):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in [["A title"], [], [None, "Text", "Label"], *([None, *row] for row in TABLE)]:
        sheet.append(row)
    sheet["C4"] = 7
    sheet["C5"] = 1.1
    sheet["C4"].number_format = "000"
    sheet["C5"].number_format = "0.00"
    other = book.create_sheet("Other")
    other.append(["text", "label"])
    other.append(["x", 3])
    stream = io.BytesIO()
    book.save(stream)
    data = stream.getvalue()
    assert read(data, "data.xlsx") == read(zipped(data, ["a.xlsx"]), "data.zip") == expected(TABLE)
    assert read(data, "data.xlsx", sheet="other") == expected([("x", "3")])
    with pytest.raises(InputError, match="Choose from: Sheet, Data, Other"):
        read(data, "data.xlsx", sheet="absent")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("d.gz", gzip.compress(b"text,label\n" * 9)[:-9], "cannot be unpacked"),
        ("d.zip", zipped(b"x")[:40], "cannot be unpacked"),
        ("d.zip", zipped(b"x", ["a.csv", "b.csv"]), r"holds 2 files \(a.csv, b.csv\)"),
        ("d.xlsx", zipped(b"x", ["[Content_Types].xml"]), "not a readable workbook"),
        ("d.parquet", FRAME.to_parquet()[:-20], "not readable as Parquet"),
        ("d.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(range(32)) * 9, "not a text file"),
    ],
    ids=range(6),
)
def test_damaged_files(read, name, data, message):
    with pytest.raises(InputError, match=message):
        read(data, name)
