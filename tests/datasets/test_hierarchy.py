import pytest
import rdflib

import taxotune
from taxotune.datasets.hierarchy import read_hierarchy
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus
from taxotune.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read(content, in_use=""):
        (tmp_path / "tree.txt").write_bytes(content.encode())
        return read_hierarchy(tmp_path / "tree.txt", DataOptions(), in_use).tree

    return read


def test_pairs_in_any_order(read):
    tree = read("\ufeffParent\tChild\r\nB\tC\r\n\r\nA\t b \r\nA\tB\r\nAlone\t\r\n")
    assert tree.nodes == (("A",), ("Alone",), ("A", "B"), ("A", "B", "C"))


@pytest.mark.parametrize(
    "content",
    [
        "My shop's topics\nA\tB\n",
        "Topics of 2024\t\nA\tB\n",
        "Topics\t\n\t\nA\tB\n",
        "Exported\t2024-01-01\nParent category\tChild category\nA\tB\n",
        "My topics;\nparent;child\nA;B\n",
        '"A",B\n',
        "# a comment\nA\tB\n",
        "# Version: 2021-09-21\nA\nA > B\n",
        "Topics of 2024\n\nA>B\n",
        "# Version: 2021-09-21\n1 - A\n3237 - A > B\n",
        "# Format: {GID} : {name} > {name}\n\ngid://s/a   : A\ngid://s/a-1 : A > B\n",
        "1\tA\n2\tA > B\n",
    ],
)
def test_titles_comments_and_ids_are_no_labels(read, content):
    assert read(content).nodes == (("A",), ("A", "B"))


def test_a_label_on_the_first_line_is_no_title(read):
    assert ("All else",) in read("All else\t\nA\tB\n", in_use="b\nall else").nodes
    assert ("Other",) in read("Other\t\nA\tB\n").nodes
    assert read("1 - A\n1 - A > 11 - B\n").nodes[-1] == ("1 - A", "11 - B")


def test_a_name_that_two_paths_end_in_must_be_written_out(read):
    tree = read("Cat > Food\nDog > Food\nDog > Toys\nToys > Balls\n")
    rows = [{"text": "x", "label": label} for label in ("dog > food", "Toys", "Food")]
    found = read_corpus(rows[:2], DataOptions(), hierarchy=tree).rows
    assert [row.labels for row in found] == [(("Dog", "Food"),), (("Toys",),)]
    with pytest.raises(InputError, match="item 3: the label 'Food' may be 'Cat > Food' or 'Dog"):
        read_corpus(rows, DataOptions(), hierarchy=tree)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tb\nb\tc\nc\ta\n", "line 3: 'a' under 'c' makes a cycle"),
        ("a\ta\n", "line 1: .* cycle"),
        ("a\tx\nb\tx\n", "line 2: 'x' has two parents, 'b' here and 'a' on line 1"),
        ("a\tb\nb c\n", "line 2: write a parent, a tab"),
        ("a\tb\tc\n", "line 1: write a parent, a tab"),
        ("", "holds no pairs"),
    ],
)
def test_faults_name_the_line(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        "child\tparent\nB\tA\n",
        "id,path\n1,A > B\n",
        "Name;Parent ID;ID\nB;1;2\n;;\nA;0;1\n",
        "id,parent\nA,\nB,A\n",
        "Relational ID System\t\t\tContent Taxonomy v3 Tiered Categories\n"
        "Unique ID\tParent\tName\tTier 1\tTier 2\tTier 3\n1\t\tA\tA\t\t\n2\t1\tB\tA\tB\t\n",
        "Level 1,Level 2\nA,\n,B\n",
        "tier_2,tier_1\nB,A\n",
        "Category,Sub-category\nA,B\n",
        '[{"id": 1, "name": "A", "parent_id": null}, {"id": 2, "name": "B", "parent_id": 1}]',
    ],
)
def test_a_table_is_read_by_its_header(read, content):
    assert read(content).nodes == (("A",), ("A", "B"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,parent,name\n1,2,a\n2,1,b\n", "'a' lies in or under a cycle"),
        ("id,parent,name\n1,7,a\n", "line 2: no row has the id '7'"),
        ("child,parent\nx,a\nx,b\n", "line 3: 'x' has two parents"),
        ("tier 1,tier 2\n,b\n", "line 2: a tier is empty"),
        ("@prefix skos: <http://www.w3.org/2004/02/skos/core#> .\nnonsense", "no SKOS in Turtle"),
    ],
)
def test_faults_of_tables_and_of_skos(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


SKOS = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix : <http://x/> .
:scheme a skos:ConceptScheme ; skos:prefLabel "All"@en .
:m skos:prefLabel "money"@en, "Geld"@de ; skos:narrower :b, :r .
:b skos:prefLabel "billing"@en, "Rechnung"@de .
:r skos:prefLabel "refund"@en, "Erstattung"@de ; skos:broader :b ; skos:definition "Money back"@en .
"""


@pytest.mark.parametrize("form", ["turtle", "xml"])
def test_skos_gives_names_and_descriptions_and_the_parent_nearest_the_top(tmp_path, form):
    file = tmp_path / "vocabulary"
    file.write_text(rdflib.Graph().parse(data=SKOS).serialize(format=form))
    rows = [
        {"text": f"{n} {text}", "label": f"<http://x/{text[0]}>"}
        for n in "abcde"
        for text in ("bill", "return")
    ]
    experiment = taxotune.Experiment(rows, hierarchy=file, folds=2)
    assert experiment.data.rows[1].labels == (("money", "refund"),)
    assert experiment.data.descriptions == {("money", "refund"): "Money back"}
    assert "1 label several parents" in read_corpus(rows, DataOptions(hierarchy=file)).notes[0]
    experiment.fit("ridge").save(tmp_path / "model")
    assert taxotune.evaluate(tmp_path / "model", rows)["accuracy"] == 1, "it remembers the ids"
    german = read_corpus([{"text": "x", "label": "Rechnung"}], DataOptions(hierarchy=file))
    assert german.rows[0].labels == (("Geld", "Rechnung"),)
