import pytest
from places import without_places

from taxotune.datasets.formats.germeval import format_answers, is_answer_file, read_answers
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus, read_inputs
from taxotune.datasets.rows import Row
from taxotune.errors import InputError

BOOKS = """<book date="2019-01-04" xml:lang="de">
<title>Salz &amp; Pfeffer</title>
<body>1 < 2 & <i>mehr</i> R&copy</body>
<categories>
<category>
<topic d="0">Essen & Trinken</topic>
<topic d="1" label="True">Kräuter, Gewürze</topic>
</category>
<category><topic d="0" label="True">Sachbuch</topic></category>
</categories>
<isbn>9780000000001</isbn>
</book>
<book><title>Ohne Genre</title><body/><isbn>9780000000002</isbn></book>
"""


@pytest.fixture
def save(tmp_path):
    def save(content, encoding="utf-8"):
        (tmp_path / "file.txt").write_text(content, encoding=encoding)
        return tmp_path / "file.txt"

    return save


@pytest.mark.parametrize("frame", ["{}", '<?xml version="1.0"?>\n<root>\n{}</root>'])
def test_books(save, frame):
    file = save(frame.format(BOOKS))
    corpus = read_corpus(file, DataOptions(metadata=("isbn",)))
    text = "Salz & Pfeffer\n1 < 2 & <i>mehr</i> R&copy"
    labels = (("Essen & Trinken", "Kräuter, Gewürze"), ("Sachbuch",))
    assert without_places(corpus.rows) == [Row(text, labels, ("9780000000001",))]
    assert corpus.skipped == {"no label": 1}
    inputs = read_inputs(file, DataOptions())
    assert without_places(inputs.rows) == [Row(text), Row("Ohne Genre\n")]
    assert inputs.cells[1][inputs.columns.index("isbn")] == "9780000000002"
    assert not is_answer_file(file)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</isbn>\n</book>", "</isbn>\n", "line 13: <book> inside <book>"),
        ("</isbn></book>", "", "line 13: <isbn> never closes"),
        ('d="1"', 'd="2"', "line 5: a <category> is one path"),
        ("<body/>", "<title/>", "line 13: a second <title>"),
    ],
)
def test_broken_books_name_the_line(save, old, new, message):
    with pytest.raises(InputError, match=message):
        read_corpus(save(BOOKS.replace(old, new)), DataOptions())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_answers_round_trip(save, encoding):
    text = format_answers(["1", "2"], [[("A & B",), ("A & B", "Käse"), ("C",)], []])
    assert text == "subtask_a\n1\tA & B\tC\n2\nsubtask_b\n1\tA & B\tKäse\tC\n2\n"
    assert is_answer_file(save(text, encoding))
    assert read_answers(save(text, encoding)) == {
        "subtask_a": {"1": ["A & B", "C"], "2": []},
        "subtask_b": {"1": ["A & B", "Käse", "C"], "2": []},
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("subtask_a\n1\ta\n\n1\tb\n", "line 4: ISBN '1' is repeated"),
        ("1\ta\n", "line 1: start an answer file"),
        ("subtask_b\n1 a\n", "line 2: .* separated by tabs"),
    ],
)
def test_broken_answers_name_the_line(save, content, message):
    with pytest.raises(InputError, match=message):
        read_answers(save(content))
