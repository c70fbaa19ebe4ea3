"""Annotators' columns, folders of files, joined files, and several lists in one object."""

import json

import pytest

from taxotune.datasets.annotators import Agreement
from taxotune.datasets.reading import read_corpus, read_inputs
from taxotune.datasets.taxonomy import display
from taxotune.errors import InputError
from taxotune.storage.keywords import options_with


def read(source, **options):
    corpus = read_corpus(source, options_with(options))
    return {row.text: "|".join(map(display, row.labels)) for row in corpus.rows}, corpus


def folder(home, **files):
    for name, content in files.items():
        (home / name.replace("_", ".")).write_text(content)
    return home


def test_annotators_vote_and_ties_are_left_out_and_counted():
    votes = {"all": "aaa", "most": "bBa", "tie": "abc", "one": "c  ", "none": "   "}
    table = [{"text": text, **dict(zip("xyz", own, strict=True))} for text, own in votes.items()]
    rows, corpus = read(table, label=list("xyz"))
    assert {text: label.lower() for text, label in rows.items()} == {
        "all": "a",
        "most": "b",
        "one": "c",
    }
    assert corpus.skipped == {"annotators disagree": 1, "no label": 1}
    assert "agree 44% of the time" in corpus.notes[1]
    assert read(table, label=list("xyz"), label_columns="merge")[0]["tie"] == "a|b|c"


def test_columns_of_marks_are_votes_only_by_their_names_or_when_asked():
    table = {"text": ["x", "y"], "rater1": [1, 0], "rater2": [1, 0], "p": [1, 0], "q": [1, 1]}
    assert read(table, label=["rater1", "rater2"])[0] == {"x": "1", "y": "0"}
    assert read(table, label=["p", "q"])[0] == {"x": "p|q", "y": "q"}
    assert read(table, label=["p", "q", "rater1"], label_columns="vote")[0] == {"x": "1", "y": "0"}


def test_a_row_of_totals_does_not_turn_marks_into_classes():
    table = {"text": list("abcdefghijklm"), "p": [1, 0] * 6 + [6], "q": [0, 1] * 6 + [6]}
    with pytest.raises(InputError, match="item 13: 'p' holds '6'"):
        read(table, label=["p", "q"])


def test_kappa_is_that_of_fleiss():
    # Pairs agree in 8 of 12, and by chance in a half.
    assert Agreement.of(["aaa", "bbb", "aab", "abb"]) == pytest.approx((2 / 3, 1 / 3))


def test_a_folder_of_tables_is_one_table_whose_files_may_be_the_classes(tmp_path):
    home = folder(tmp_path, a_csv="text,label\nx,1\n", b_csv="Label;Text\n2;y\n", README_md="Hi")
    rows, corpus = read(home)
    assert rows == {"x": "1", "y": "2"}
    assert corpus.rows[1].place == "b.csv, line 2"
    assert read(home, label="file")[0] == {"x": "a", "y": "b"}
    assert [row.text for row in read_inputs(home, options_with({})).rows] == ["x", "y"]


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"train_csv": "text,label\nx,a", "test_csv": "text,label\ny,b"}, "splits"),
        ({"a_csv": "text,label\nx,a", "b_json": '[{"text": "y"}]'}, "several formats"),
        ({"a_csv": "text,label\nx,a", "b_csv": "label,description\na,b"}, "other columns"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(tmp_path, files, says):
    with pytest.raises(InputError, match=says):
        read(folder(tmp_path, **files))


NLU = "nlu:\n- intent: {}\n  examples: |\n    - {}\n"


def test_a_rasa_folder_may_hold_stories(tmp_path):
    rows, corpus = read(folder(tmp_path, nlu_yml=NLU.format("a", "x"), stories_yaml="stories: []"))
    assert rows == {"x": "a"} and "stories.yaml" in corpus.notes[-1]


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("d.csv", "\ufefftext,label\r\n{1},{0}\r\n"),
        ("d.json", '\ufeff[{{"text": "{1}", "label": "{0}"}}]\n'),
        ("d.yml", "\ufeff" + NLU),
    ],
)
def test_files_joined_end_to_end(tmp_path, name, part):
    (tmp_path / name).write_text(part.format("a", "x") + part.format("b", "y"))
    assert read(tmp_path / name)[0] == {"x": "a", "y": "b"}


def test_joined_files_with_their_columns_in_another_order_are_refused(tmp_path):
    with pytest.raises(InputError, match="line 3: the header comes again"):
        read(folder(tmp_path, d_csv="text,label\nx,a\nlabel,text\nb,y\n") / "d.csv")


def test_of_several_lists_the_options_pick_one_and_else_the_training_split(tmp_path):
    lists = {name: [{"text": name, "label": "a"}] for name in ("test", "train")}
    (file := tmp_path / "d.json").write_text(json.dumps(lists))
    assert read(file)[0] == {"train": "a"}
    assert read(file, text="test.text")[0] == {"test": "a"}
    assert read([{"text": "plain", "label": "a"}], text="test.text")[0] == {"plain": "a"}
    with pytest.raises(InputError, match=r"no column 'gold\.label'"):
        read(file, label="gold.label")
