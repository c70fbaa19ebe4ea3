"""A file is read right, or refused with the flag that settles it."""

import openpyxl
import pytest

from taxotune.datasets.empty_labels import is_labelled
from taxotune.datasets.formats import pieces
from taxotune.datasets.reading import read_corpus, read_inputs, read_like, stream_inputs
from taxotune.datasets.taxonomy import display
from taxotune.errors import InputError
from taxotune.storage.keywords import options_with

RUSSIAN = "text,label\nplain words,a\nГде мой заказ и почему он не пришёл,b\n"


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def read(source, **options):
    return read_corpus(source, options_with(options))


def texts_of(source, **options):
    return [row.text for row in read_inputs(source, options_with(options)).rows]


def labelled(cells, texts=None):
    return {"text": texts or [f"text {n}" for n in range(len(cells))], "label": cells}


def shown(corpus):
    return ["|".join(map(display, row.labels)) for row in corpus.rows]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Где мой заказ и почему он не пришёл"),
        ("cp1250", "Gdzie jest moja przesyłka? Proszę o pomoc. Zażółć gęślą"),
        ("cp1253", "πού είναι η παραγγελία μου"),
        ("shift_jis", "注文はどこですか。まだ届いていません。"),
        ("gb18030", "我的订单在哪里"),
    ],
)
def test_another_code_page_is_refused_until_it_is_named(save, encoding, text):
    file = save(("text,label\n" + "plain words,a\n" * 500 + f"{text},b\n").encode(encoding))
    with pytest.raises(InputError, match=r"line 502: .*--encoding"):
        read(file)
    assert read(file, encoding=encoding).rows[-1].text == text


def test_that_holds_far_down_a_large_file_and_in_a_folder(save, tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "_BLOCK_BYTES", 100)
    file = save(("text\n" + "plain words\n" * 500 + "Где мой заказ\n").encode("cp1251"))
    with pytest.raises(InputError, match=r"line 502: .*--encoding cp1251"):
        list(stream_inputs(file, options_with({})))
    save("Где мой заказ".encode("cp1251"), "1.txt")
    file.unlink()
    with pytest.raises(InputError, match=r"1.txt, line 1: .*--encoding cp1251"):
        texts_of(tmp_path)


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("given", ["cp1251", "ascii"])
def test_unicode_wins_over_a_given_encoding(save, saved_as, given):
    assert texts_of(save(RUSSIAN.encode(saved_as)), encoding=given)[1].startswith("Где")


def test_one_bad_byte_is_named_and_colour_codes_are_text(save):
    with pytest.raises(InputError, match="line 4: this is not utf-8"):
        read(save("text,label\ncafé,a\nGröße,b\n".encode() + b"caf\xe9,a\n"))
    with pytest.raises(InputError, match="line 4: this is not utf-8"):
        read(save(RUSSIAN.encode() + b"caf\xe9,a\n"), encoding="cp1251")
    coloured = "\x1b[31mERROR\x1b[0m \x1b[1mdisk\x1b[0m"
    assert texts_of(save("text,label\n" + f"{coloured},a\n" * 9)) == [coloured] * 9


def test_the_encoding_holds_for_the_files_beside_the_data(save):
    files = {
        "data.csv": "text,label\nГде мой заказ,доставка\n",
        "hierarchy": "заказы > доставка\n",
        "label_map": "from,to\nдоставка,почта\n",
    }
    saved = {name: str(save(text.encode("cp1251"), name)) for name, text in files.items()}
    assert shown(read(saved.pop("data.csv"), encoding="cp1251", **saved)) == ["заказы > почта"]


def test_empty_lists_are_unlabelled_where_no_row_has_two_labels():
    corpus = read(labelled(['["a"]', "[]", '["b"]', "[]", "[]"]))
    assert (shown(corpus), corpus.skipped) == (["a", "b"], {"an empty list of labels": 3})
    zeros = {"text": list("wxyz"), "is_a": [1, 0, 0, 0], "is_b": [0, 1, 0, 0]}
    assert shown(read(zeros, one_hot="is_*")) == ["is_a", "is_b"]
    assert shown(read(labelled(["[1, 0, 0]", "[0, 0, 0]", "[0, 0, 1]"]))) == ["0", "2"]
    for skip in (False, True):
        assert shown(read(zeros, one_hot="is_a", skip_empty_lists=skip)) == ["is_a", "", "", ""]
    by_name = ['{"a": 1, "b": 0}', '{"a": 0, "b": 0.0}', '{"a": false, "b": true}']
    assert shown(read(labelled(by_name))) == ["a", "b"]
    assert [is_labelled([cell], options_with({})) for cell in by_name] == [True, False, True]


@pytest.mark.parametrize(
    "cells",
    [
        ["a|b", "a", "[]", "b", "[]", "[]"],
        ["a|b", "a", "b"] * 40 + ["[]"] * 11,
        ["spam", "[]", "[]", "[]"],
        ["[1, 1, 0]", "[0, 0, 1]"] + ["[0, 0, 0]"] * 3,
    ],
    ids=["many", "an unfinished end", "one label", "zeros"],
)
def test_where_many_are_unclear_it_asks(cells):
    with pytest.raises(InputError, match=r"--skip-empty-lists.*--keep-empty-lists"):
        read(labelled(cells))
    kept = shown(read(labelled(cells), keep_empty_lists=True))
    assert len(kept) == len(cells) and "" in kept
    assert shown(read(labelled(cells), skip_empty_lists=True)) == list(filter(None, kept))


def test_a_few_among_several_labels_mean_none_and_so_they_do_in_the_test_file():
    training = read(labelled(["a|b", "a", "b", "[]"] + ["a"] * 9))
    assert shown(training).count("") == 1
    assert shown(read_like(labelled(["a", "[]"]), options_with({}), training)) == ["a", ""]


def test_joined_labels_are_split_where_each_also_stands_alone():
    training = read(labelled(["a", "b", "c", "a, b", "c,a"]))
    assert shown(training) == ["a", "b", "c", "a|b", "a|c"]
    assert shown(read_like(labelled(["b, c"]), options_with({}), training)) == ["b|c"]


@pytest.mark.parametrize("cells", [["a", "b", "a, b", "a, c"], ["1", "5", "1,5"]])
def test_other_joined_labels_are_refused_until_told(cells):
    with pytest.raises(InputError, match=r"--label-separator ','.*--label-separator ''"):
        read(labelled(cells))
    assert "|" in shown(read(labelled(cells), label_separator=","))[2]
    whole = read(labelled(cells), label_separator="")
    assert shown(whole) == shown(read_like(labelled(cells), options_with({}), whole)) == cells


def test_a_row_for_each_text_and_label_is_one_row_and_annotators_rows_are_asked_about():
    texts = [f"text {n}" for n in range(6) for _ in range(2)] + ["alone"]
    training = read(labelled(["a", "b"] * 6 + ["a"], texts))
    assert shown(training) == ["a|b"] * 6 + ["a"]
    assert [row.position for row in training.rows] == [1, 3, 5, 7, 9, 11, 13]
    assert shown(read_like(labelled(["a", "b"], ["x", "x"]), options_with({}), training)) == ["a|b"]
    votes = labelled(["a", "b"] * 6 + ["a"] * 6, [*texts[:12], *"xxyyzz"])
    with pytest.raises(InputError, match=r"item 1 and item 2.*merge.*separate"):
        read(votes)
    assert len(read(votes, repeated_texts="separate").rows) == 18
    assert len(read(votes, repeated_texts="Merge").rows) == 9
    with pytest.raises(InputError, match="Did you mean 'merge'"):
        read(votes, repeated_texts="marge")


def test_prose_that_names_the_column_text_is_no_header(save):
    lines = ["call, text, or email me", "hello", "text, label, and send it"]
    assert texts_of(save("\n".join(lines), "d.txt")) == lines
    with pytest.raises(InputError, match="may be a header or a text"):
        texts_of(save("call,text,or email me\nhello\nthanks", "d.txt"))
    either = save("id, text\n1, hello\n", "d.txt")
    with pytest.raises(InputError, match="may be a header or a text"):
        texts_of(either)
    assert texts_of(either, delimiter=",") == ["hello"]
    assert texts_of(either, delimiter="none") == ["id, text", "1, hello"]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("text,label\nfine,a\nfirst half\nsecond half,b\n", 3),
        ("label,text\na,first half\nsecond half\nb,fine\n", 3),
        ("id,text,label\n1,first half\nsecond half,b\n", 2),
        ("id,text,label\n1,first third\nsecond\nlast third,b\n", 3),
    ],
)
def test_a_line_break_outside_quotes_is_refused_by_every_reader(save, content, line):
    for reader in (read, texts_of):
        with pytest.raises(InputError, match=f"line {line}: too few cells"):
            reader(save(content))


def test_texts_on_several_sheets_are_all_read_or_refused(tmp_path):
    book = openpyxl.Workbook()
    for title in ("Sheet1", "Sheet2", "Sheet3"):
        sheet = book.create_sheet(title)
        sheet.append(["text"])
        sheet.append([f"on {title}"])
    file = tmp_path / "d.xlsx"
    book.save(file)
    with pytest.raises(InputError, match=r"'Sheet1', 'Sheet2', 'Sheet3'\. Pick one with --sheet"):
        texts_of(file)
    assert texts_of(file, sheet="sheet2") == ["on Sheet2"]
