"""Each refusal runs in a process of its own, with little memory and time."""

import contextlib
import gzip
import os
import subprocess
import sys
import time
import zipfile

import openpyxl
import pandas as pd
import pytest

from taxotune.datasets import limits
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus
from taxotune.errors import InputError

READ_UNDER_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (600_000_000, 600_000_000))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from taxotune.datasets.reading import DataOptions, InputError, read_corpus
try:
    read_corpus(sys.argv[1], DataOptions(hierarchy=sys.argv[2] or None))
except InputError as error:
    print(error)
"""
MEGABYTE = b"a" * 1_000_000
HEADER = b"text,label\n"


def refusal(file, hierarchy=""):
    return subprocess.run(
        [sys.executable, "-c", READ_UNDER_CAP, file, hierarchy],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        check=True,
    ).stdout


pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS"),
]
CASES = {
    "line 2: the text has more characters": lambda: HEADER + MEGABYTE * 20 + b",a\n",
    "line 2: a label has more levels": lambda: HEADER + b"x," + b"a>" * 100_000 + b"a\n",
    "line 100002: there are more labels": lambda: (
        b"text,label\n" + b"".join(b"a,%d > b > c > d > e\n" % i for i in range(100_001))
    ),
    "it has more rows": lambda: HEADER + b"\n" * 6_000_000,
    "it has more cells": lambda: b"text,label" + b"," * 20_000 + b"\n" + b"x,a\n" * 20_000,
    "unpacked, it has more bytes": lambda: gzip.compress(MEGABYTE) * 20_000,
    "nests lists": lambda: HEADER + b"x," + b"[" * 400 + b"]" * 400 + b"\n",
    "too deeply": lambda: b'{"text": ' + b"[" * 100_000,
}


@pytest.mark.parametrize("message", CASES)
def test_past_a_limit(tmp_path, message):
    (tmp_path / "data.csv").write_bytes(CASES[message]())
    assert message in refusal(tmp_path / "data.csv")


def test_a_zip_is_measured_unpacked(tmp_path):
    archive = zipfile.ZipFile(tmp_path / "data.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("data.csv", "w") as member:
        member.writelines([MEGABYTE] * 1001)
    assert "more bytes than the limit of 1,000,000,000" in refusal(tmp_path / "data.zip")


def test_a_format_in_the_last_column_costs_nothing(tmp_path):
    book = openpyxl.Workbook()
    for row in range(1, 20_001):
        book.active.cell(row, 1, "text")
        book.active.cell(row, 2, "label" if row == 1 else "a")
        book.active.cell(row, 16_384).number_format = "0.00"
    book.save(tmp_path / "d.xlsx")
    assert refusal(tmp_path / "d.xlsx") == ""


def test_aliases_in_a_rasa_file(tmp_path):
    entry = "- &e {intent: a, examples: [&x hello" + ", *x" * 8000 + "]}\n"
    (tmp_path / "nlu.yml").write_text("nlu:\n" + entry + "- *e\n" * 6000)
    assert "line 2: an alias is not read" in refusal(tmp_path / "nlu.yml")


def test_a_deep_hierarchy(tmp_path):
    (tmp_path / "data.csv").write_bytes(HEADER + b"x,0\n")
    (tmp_path / "tree.txt").write_text("".join(f"{i + 1}\t{i}\n" for i in range(40_000)))
    assert "more levels" in refusal(tmp_path / "data.csv", tmp_path / "tree.txt")


def test_parquet_is_measured_with_its_repeats(tmp_path, monkeypatch):
    pd.DataFrame({"text": ["a" * 1_000] * 5_000, "label": "a"}).to_parquet(tmp_path / "d.parquet")
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1_000_000)
    with pytest.raises(InputError, match="more bytes"):
        read_corpus(tmp_path / "d.parquet", DataOptions())


def test_at_the_limits(tmp_path):
    label = b">".join([b"a"] * limits.MAX_TAXONOMY_DEPTH)
    (tmp_path / "data.csv").write_bytes(HEADER + MEGABYTE + b"," + label)
    [row] = read_corpus(tmp_path / "data.csv", DataOptions()).rows
    assert (len(row.text), len(row.labels[0])) == (1_000_000, 20)


@pytest.mark.parametrize(
    "cell", ["[" + " " * 300_000 + "x", "[" + "," * 300_000, "['" + "\\'" * 150_000], ids=range(3)
)
def test_a_long_label_cell_takes_linear_time(cell):
    start = time.process_time()
    with contextlib.suppress(InputError):
        read_corpus(pd.DataFrame({"text": ["x"], "label": [cell]}), DataOptions())
    assert time.process_time() - start < 2
