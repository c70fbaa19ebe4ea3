import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from places import without_places

from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus, read_inputs
from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import Taxonomy
from taxotune.errors import InputError


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return save


def labels_of(source, **options):
    return [row.labels for row in read_corpus(source, DataOptions(**options)).rows]


def one_cell(cell):
    return pd.DataFrame({"text": ["x"], "label": [cell]})


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        (" 007 ", [("007",)]),
        ("NA", [("NA",)]),
        ("None", [("None",)]),
        ("cafe\u0301", [("café",)]),
        ("b | a|b|", [("a",), ("b",)]),
        ("a > b|a|c>b", [("a", "b"), ("c", "b")]),
        (">50K", [(">50K",)]),
        ("<unk>", [("<unk>",)]),
        ("[deleted]", [("[deleted]",)]),
        ("[]", []),
        ('["a|b", "c > d"]', [("a|b",), ("c", "d")]),
        ("[1.10, 2]", [("1.10",), ("2",)]),
        ("['é', \"it's\", 1.10]", [("1.10",), ("it's",), ("é",)]),
        ("['a' 'b']", [("a",), ("b",)]),
        ("('a',)", [("a",)]),
        ('[["a"], ["a", "b"]]', [("a", "b")]),
        (["a", "b > c"], [("a",), ("b", "c")]),
    ],
)
def test_label_cells(cell, labels):
    assert labels_of(one_cell(cell), keep_empty_lists=True) == [tuple(labels)]


@pytest.mark.parametrize("cell", ["['a', 'b'", "[a, b]", '[[["a"]]]', '["a", {}]', "[" * 9999])
def test_a_broken_list_names_its_row(cell):
    with pytest.raises(InputError, match="row 1: "):
        labels_of(one_cell(cell))


def test_separators_can_be_changed_or_turned_off():
    assert labels_of(one_cell("a/b;c"), label_separator=";", path_separator="/") == [
        (("a", "b"), ("c",))
    ]
    assert labels_of(one_cell("a>b|c"), label_separator="", path_separator="") == [(("a>b|c",),)]


def test_json_values_stay_as_typed(save):
    lines = "".join(f'{{"text": "x", "label": {v}}}\n' for v in ("1.10", "1e3", "true", "null"))
    assert labels_of(save(lines, "d.jsonl")) == [(("1.10",),), (("1e3",),), (("true",),)]


def test_integers_survive_a_missing_value_in_a_frame():
    frame = pd.DataFrame({"text": ["x", "y", None], "label": [1, None, 2]})
    corpus = read_corpus(frame, DataOptions())
    assert without_places(corpus.rows) == [Row("x", (("1",),))]
    assert corpus.skipped == {"no label": 1, "no text": 1}


def test_spellings_merge_to_the_commonest_at_each_level(save):
    corpus = read_corpus(
        save("text,label\nw,TECH > x\nx,tech > Y\ny,tech\nz,TECH|tech\nv,tech\n"), DataOptions()
    )
    assert [row.labels for row in corpus.rows[:4]] == [
        (("tech", "x"),),
        (("tech", "Y"),),
        (("tech",),),
        (("tech",),),
    ]
    assert "'TECH' as 'tech'" in corpus.notes[0]


def test_levels_may_stop_early_but_not_skip(save):
    file = save("text,a,b\nw,A,x\nx,B,x\ny,B,\nz,,\n")
    assert labels_of(file, levels=("a", "B")) == [(("A", "x"),), (("B", "x"),), (("B",),)]
    with pytest.raises(InputError, match="line 2: 'a' is empty but 'b' is not"):
        labels_of(save("text,a,b\nw,,x\n"), levels=("a", "b"))


def test_one_hot(save):
    file = save("text,is_a,IS_b\nw,1,0.0\nx,TRUE,1.0\ny,0,0\nz,,\n")
    assert labels_of(file, one_hot="is_*") == [(("is_a",),), (("IS_b",), ("is_a",)), ()]
    assert labels_of(file, one_hot="*") == labels_of(file, one_hot="is_*")
    with pytest.raises(InputError, match=r"line 2: 'a' holds '0\.5'"):
        labels_of(save("text,a\nw,0.5\n"), one_hot="a")


def test_texts_metadata_and_rationales(save):
    file = save('a,b,label,who,why\n x ,y,L,Ann,"[[1, 2], [4, 5]]"\nz,,L,,\nz,,L,,[]\n')
    options = DataOptions(text=("a", "b"), metadata=("WHO",), rationale="why")
    assert without_places(read_corpus(file, options).rows) == [
        Row(" x \ny", (("L",),), ("Ann",), ((1, 2), (4, 5))),
        Row("z\n", (("L",),), ("",), None),
        Row("z\n", (("L",),), ("",), ()),
    ]


@pytest.mark.parametrize("spans", ["[[0, 9]]", "[[1, 0]]", "[[0]]", "good", "[[0.5, 1]]", '["01"]'])
def test_bad_rationales(spans):
    with pytest.raises(InputError, match="row 1: the rationale"):
        labels_of(one_cell("a").assign(why=spans), rationale="why")


def test_a_hierarchy_completes_names_and_refuses_others(save):
    tree = save("Top\tMid\nMid\tLeaf\n", "tree.txt")
    file = save("text,label\nx,leaf|Top\ny,Top > Mid\n")
    corpus = read_corpus(file, DataOptions(hierarchy=str(tree)))
    assert [row.labels for row in corpus.rows] == [(("Top", "Mid", "Leaf"),), (("Top", "Mid"),)]
    assert read_corpus(file, DataOptions(), hierarchy=corpus.hierarchy).rows == corpus.rows
    with pytest.raises(InputError, match="line 3: the hierarchy lacks the label 'Top > Leaf'"):
        labels_of(save("text,label\nx,Top\ny,Top > Leaf\n"), hierarchy=str(tree))


def test_what_is_left_out_is_reported(save):
    file = save("Report\n\ntext,label,\nx,a,\n ,a,\ny,,\ntext,label,\nv,w,b\nz\n")
    corpus = read_corpus(file, DataOptions())
    assert corpus.skipped == {"no text": 1, "no label": 2, "repeated header": 1}
    title, stray, short = corpus.notes
    assert "'Report'" in title and "line 9" in short and "line 8" in stray


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("text,label\n", "no row with both"),
        ('text,label\n"two\nlines",a\n"open,b\nz,c\n', 'line 4: a cell opens with "'),
        ("text,label\nx,a\ny, z,b\n", "line 3: 3 cells for 2 columns"),
        ("text,TEXT,Label,LABEL\nx,y,a,b\n", "2 columns 'label'"),
        ("text,labels\nx,a\n", "Its columns: 'text', 'labels'. .* Try: --label labels$"),
        ("id,My Text,kind\n1,a b,x\n2,c d,y\n3,e f,x\n", "Try: --text 'My Text' --label kind$"),
        ("x;a b\ny;c d\nx;e f\n", "Try: --no-header --text 2 --label 1$"),
        ("text,is_a,is_b\nx,0,1\ny,1,0\n", r"Try: --one-hot 'is_\*'$"),
        ("text,up,low\n" + "t,A,x\nt,A,y\nt,B,z\n" * 2, "Try: --levels up,low$"),
        ("review\ngood, really\nbad\nfine\n", "Its columns: 'review'. .* Try: --text review$"),
        ('{"text": "x", "label": "a"}\n{"text": "y"\n{"text": "z"}\n', "line 2: not valid JSON"),
        ('{"text": "x", "label": "a", "label": "b"}', "same key twice"),
        ('{"text": "x", "label": "a"}\n[1]\n', "line 2: write each record as an object"),
    ],
)
def test_bad_files_name_the_place_and_the_fix(save, content, message):
    with pytest.raises(InputError, match=r"data\.csv.*" + message):
        labels_of(save(content))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "klingon"}, "Unknown --encoding"),
        ({"delimiter": "ab"}, "--delimiter takes one character"),
        ({"label": "label", "one_hot": "*"}, "only one of"),
        ({"hierarchy": "no-such-file"}, "Cannot read no-such-file"),
    ],
)
def test_bad_options(save, options, message):
    with pytest.raises(InputError, match=message):
        labels_of(save("text,label\ncafé,a\n"), **options)


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("d.csv", "id,text,x\n1,a,\n,,\n\n3,b,\n", ["a", "", "b"]),
        ("d.csv", 'Text\na, b\n\nc; d, e\n"f, ""g"""\n\n', ["a, b", "", "c; d, e", 'f, "g"']),
        ("d.csv", "My export\ntext\na, b\nc, d\n", ["a, b", "c, d"]),
        ("d.csv", "text\n", []),
        (
            "d.tsv",
            'id\ttext\n1\t"Hi" he said\n2\t"5 inch\n3\tok\n',
            ['"Hi" he said', '"5 inch', "ok"],
        ),
        ("d.txt", 'a, b\r\n\r\n"c\x0cd\r\ntext\r\n', ["a, b", "", '"c\x0cd', "text"]),
        ("d.txt", "id\ttext\n1\ta\n", ["a"]),
        ("d.valid", "no label\n__label__a one\ntwo __label__b\n", ["no label", "one", "two"]),
        ("d.jsonl", '{"text": ""}\n{}\n{"TEXT": "a\\ud83d"}\n', ["", "", "a\ufffd"]),
        ("d.json", '["a", "b"]', ["a", "b"]),
    ],
)
def test_inputs_keep_every_row(save, name, content, texts):
    inputs = read_inputs(save(content, name), DataOptions())
    assert without_places(inputs.rows) == [Row(text) for text in texts]
    assert [len(cells) for cells in inputs.cells] == [len(inputs.columns)] * len(texts)


def test_inputs_keep_the_users_table(save):
    file = save('{"id": 1.50, "text": "a", "tags": [1, "x"]}\n{"text": "b", "z": null}', "d.jsonl")
    inputs = read_inputs(file, DataOptions(label="absent", rationale="absent"))
    assert inputs.columns == ["id", "text", "tags", "z"]
    assert inputs.cells == [["1.50", "a", '[1, "x"]', ""], ["", "b", "", ""]]


def test_options_of_another_format_do_no_harm(save):
    options = DataOptions(text=("3",), label="2", no_header=True, encoding="cp1252", delimiter=";")
    for source in (
        save('{"text": "café", "label": "a"}', "d.jsonl"),
        save("<book><title>café</title></book>", "d.txt"),
        pd.DataFrame({"text": ["café"]}),
        pd.DataFrame([["1", "a", "café"]]),
    ):
        assert read_inputs(source, options).rows[0].text.strip() == "café"
    assert without_places(read_inputs(save("a b\n", "p.txt"), options).rows) == [Row("a b")]


def test_reading_a_csv_file_imports_nothing_heavy(save):
    code = (
        "import sys, taxotune.datasets.reading as r; r.read_corpus(sys.argv[1], r.DataOptions());"
        "assert not {'pandas', 'pyarrow', 'openpyxl', 'pydantic', 'torch', 'ray'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code, save("text,label\nx,a\n")], check=True)


@pytest.mark.skipif("TAXOTUNE_DATA" not in os.environ, reason="needs the real data")
@pytest.mark.parametrize(
    ("name", "options", "rows", "labels"),
    [
        ("senti4sd_test.csv", {"no_header": True, "text": ("3",), "label": "2"}, 1326, [3]),
        ("indonesian_film_tweets.csv", {"text": ("Text Tweet",), "label": "sentiment"}, 200, [2]),
        ("steam_aspects_test.csv", {"text": ("review",), "one_hot": "label_*"}, 200, [8]),
        ("movielens_movies.csv", {"text": ("title",), "label": "genres"}, 9742, [20]),
        ("netflix_titles.csv", {"text": ("description",), "label": "genres"}, 3005, [20]),
        ("woocommerce_sample_products.csv", {"text": ("Name",), "label": "Categories"}, 18, [3, 3]),
        ("hint3_powerplay11_train.csv", {"text": ("sentence",)}, 471, [57]),
        (
            "rtexttools_NYTimes.csv.gz",
            {"text": ("Title", "Subject"), "label": "Topic.Code"},
            3104,
            [27],
        ),
        ("cooking.valid", {}, 3000, [629]),
    ],
)
def test_files_as_people_published_them(name, options, rows, labels):
    found = labels_of(Path(os.environ["TAXOTUNE_DATA"], "wild", name), **options)
    taxonomy = Taxonomy.from_paths(path for paths in found for path in paths)
    assert (len(found), [len(level) for level in taxonomy.levels]) == (rows, labels)
