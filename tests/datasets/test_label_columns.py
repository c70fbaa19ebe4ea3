import json
import shlex

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taxotune.datasets.joined_labels import find_joined
from taxotune.datasets.reading import read_corpus, read_inputs
from taxotune.datasets.taxonomy import Taxonomy, display
from taxotune.errors import InputError
from taxotune.storage.keywords import options_with


def labels_of(source, known=None, **options):
    known = known and Taxonomy((name,) for name in known)
    rows = read_corpus(source, options_with(options), known=known).rows
    return ["|".join(map(display, row.labels)) for row in rows]


def column(*cells):
    return {"text": ["x"] * len(cells), "label": cells}


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.booleans(), min_size=3, max_size=3), min_size=1),
    st.sampled_from(["[{}, {}, {}]", "[{}. {}. {}.]", "{},{},{}", "{} {} {}", "({}, {}, {})"]),
)
def test_vectors_however_printed(vectors, form):
    cells = [form.format(*map(int, vector)) for vector in vectors]
    places = ["|".join(str(i) for i, on in enumerate(vector) if on) for vector in vectors]
    assert labels_of(column(*cells), keep_empty_lists=True) == places


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["[0]", "[0, 1]"], ["0", "0|1"]),
        (["[0, 1]", "[1, 0]"], ["1", "0"]),
        (["[0, 1]", "[1, 2]"], ["0|1", "1|2"]),
        (["1,0", "0,0"], ["1,0", "0,0"]),
        (["[ 3 14]", "[np.int64(2)]"], ["14|3", "2"]),
        (["1.0", "1.0", "1", "1.1", "1.10", "01"], ["1", "1", "1", "1.1", "1.10", "01"]),
        (['{"id": 1, "en": 0}', '[{"label": 0, "user": 1}]'], ["id", "0"]),
        (["1.0", "2.0"], ["1.0", "2.0"]),
        (["{'a': 0.9, 'b': 0.1}", '[{"id": 7, "name": "c"}]'], ["a", "c"]),
    ],
)
def test_cells(cells, labels):
    assert labels_of(column(*cells)) == labels


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["[0, 1, 0]", "[0, 1]"], "item 2: .* vectors of 3 places"),
        (["[null, 1, 0]", "[0, 1, 0]", "[1, 1, 0]"], "item 1: .* vectors of 3 places"),
        (["[(0, 4, 'a')]"], "marks a span"),
        ([[{"label": "a", "start_offset": 0, "end_offset": 4}]], "marks a span"),
    ],
)
def test_refused_cells(cells, message):
    with pytest.raises(InputError, match=message):
        labels_of(column(*cells))


def test_a_model_decides_between_1_and_1_0():
    assert labels_of(column("1.0", "2", "A"), known=["1", "2.0", "a"]) == ["1", "2.0", "A"]


@pytest.mark.parametrize("wrap", [lambda one: [one], lambda one: {"feature": one}])
def test_class_labels(wrap):
    names = {"_type": "ClassLabel", "names": ["a", "b"]}
    features = {"label": names, "tags": wrap(names)}
    table = pa.table(
        {"text": ["x", "y"], "label": [1, -1], "tags": [[0, 1], [1]]},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    assert labels_of(table) == labels_of(table, known=["a", "b"]) == ["b"]
    assert labels_of(table, known=["0", "1"]) == ["1"]
    assert labels_of(table, label="tags") == ["a|b", "b"]


def test_repeated_columns_of_marks_are_one_label_each():
    marks = {"text": ["x", "y"], "rude": [1, 0], "spam": [1, 1]}
    assert labels_of(marks, label=["rude", "spam"]) == ["rude|spam", "spam"]


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["3", "10", "3,10"], ","),
        (["a b; c", "a b", "c"], ";"),
        (["a\nb", "a", "b"], "\\n"),
        (["<http://x/1> <http://x/2>", "<http://x/3>"], " "),
        (["a,b", "b,c", "a,c", "a,b,c", "c,d"] * 5, ","),
        (["Science Fiction", "Science", "Fiction"], None),
        (["very good", "very bad", "good", "bad"], None),
        (["C#", "F#", "C", "C++"], None),
        (["Art, Craft", "Eat, Drink", "Home, Yard, Tools", "Cat, Dog", "Sun, Sea"] * 5, None),
        ([f"{a} {b}" for a in ("food", "price", "staff") for b in ("good", "bad")], None),
    ],
)
def test_joined_labels_are_told_from_names(cells, separator):
    joined = find_joined(cells)
    assert (joined and joined.separator) == separator
    if separator:
        assert "|" in "".join(labels_of(column(*cells), label_separator=separator))


TEXTS = [f"the text number {n}" for n in range(12)]
IDS = {"id": range(12), "user_id": [1, 2] * 6, "split": ["train", "test"] * 6, "serial": range(12)}


@pytest.mark.parametrize(
    ("columns", "hint"),
    [
        (IDS | {"body": TEXTS}, "--text body"),
        (IDS | {"text": TEXTS, "kind": list("abc") * 4}, "--label kind"),
        (
            {"text": TEXTS, "label_id": [0, 1] * 6, "label_text": ["a", "b"] * 6},
            "--label label_text",
        ),
        (
            {"id": range(12), "doc": [{"body": text, "kind": text[-1] < "4"} for text in TEXTS]},
            "--text doc.body --label doc.kind",
        ),
        (IDS | {"text": TEXTS, "rude": [0, 1] * 6, "ad": [1] * 12}, "--label rude --label ad"),
        ({"text": TEXTS, "tags": ["a", "b", "a;b"] * 4}, "--label tags --label-separator ';'"),
        (IDS, None),
    ],
)
def test_hints(columns, hint):
    with pytest.raises(InputError) as refusal:
        labels_of(columns)
    assert shlex.split(str(refusal.value).partition("Try: ")[2]) == shlex.split(hint or "")


def workbook(folder, sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


def test_sheets_are_classes_only_if_nothing_else_is(tmp_path):
    plain = {t: [["id", "text"], [n, f"about {t}"]] for n, t in enumerate("ab")}
    assert labels_of(workbook(tmp_path, {"Read me": [["Hello"]]} | plain)) == ["a", "b"]
    assert labels_of(workbook(tmp_path, plain | {"c": [["text"], ["no id"]]})) == ["a", "b", "c"]
    with pytest.raises(InputError, match="no column 'label'"):
        labels_of(workbook(tmp_path, {"train": plain["a"], "test": plain["b"]}))
    file = workbook(tmp_path, {t: [["text", "topic"], [f"about {t}", "x"]] for t in "ab"})
    with pytest.raises(InputError, match=r"pass --label sheet\. Choose .*\n  --label topic"):
        labels_of(file)
    assert labels_of(file, label="sheet") == ["a", "b"]
    assert labels_of(file, label="topic") == ["x"]


def test_folders(tmp_path):
    files = {"train/a/x/1": b"caf\xe9 au lait", "train/b/2.txt": b"two", "train/b/.DS_Store": b"."}
    for name, content in (files | {"train/README": b"Hi", "test/a/3.txt": b"three"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert labels_of(tmp_path / "train") == ["a > x", "b"]
    texts = [row.text for row in read_inputs(tmp_path / "train", options_with({})).rows]
    assert texts == ["Hi", "café au lait", "two"]
    with pytest.raises(InputError, match="holds the splits 'test', 'train'"):
        labels_of(tmp_path)
