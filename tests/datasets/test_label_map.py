import pytest
from hypothesis import given
from hypothesis import strategies as st

from taxotune.datasets.label_map import LabelMap
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus, read_like
from taxotune.datasets.taxonomy import display
from taxotune.errors import InputError

LABELS = ["billing > refund", "billing > other", "tech > crash", "tech > other", "tech"]


def frame(labels):
    return {"text": [f"text {n}" for n in range(len(labels))], "label": labels}


@pytest.fixture
def options(tmp_path):
    def options(*rules, header="from,to", hierarchy=None):
        (tmp_path / "map.csv").write_text("\n".join([header, *rules]))
        (tmp_path / "tree.txt").write_text("\n".join(hierarchy or []))
        tree = str(tmp_path / "tree.txt") if hierarchy else None
        return DataOptions(label_map=str(tmp_path / "map.csv"), hierarchy=tree)

    return options


def shown(corpus):
    return ["|".join(map(display, row.labels)) for row in corpus.rows]


@pytest.mark.parametrize(
    ("rules", "changed"),
    [
        (["Billing,money"], {0: "money > refund", 1: "money > other"}),
        (["refund,returns"], {0: "billing > returns"}),
        (["refund,other"], {0: "billing > other"}),
        (["refund,crash"], {0: "tech > crash"}),
        (["billing > refund,returns"], {0: "returns"}),
        (["tech > other,tech", "billing > other,billing > other"], {3: "tech"}),
        (["refund,a", "a,b"], {0: "billing > b"}),
        (["billing,money", "refund,returns"], {0: "money > returns", 1: "money > other"}),
        (["billing,tech"], {0: "tech > refund", 1: "tech > other"}),
    ],
)
def test_labels_are_renamed_and_merged_and_a_second_file_follows(options, rules, changed):
    expected = [changed.get(place, label) for place, label in enumerate(LABELS)]
    training = read_corpus(frame(LABELS), options(*rules))
    assert shown(training) == expected
    for labels in (LABELS, expected):
        assert shown(read_like(frame(labels), DataOptions(), training)) == expected


def test_flat_labels_merge_or_become_a_tree(options):
    rules = options("card,card > general", "card_lost,card > lost", "pin,card > lost")
    corpus = read_corpus(frame(["card", "card_lost|pin", "other"]), rules)
    assert shown(corpus) == ["card > general", "card > lost", "other"]


@pytest.mark.parametrize("hierarchy", [["billing > refund"], ["money > returns"]], ids=str)
@pytest.mark.parametrize("label", ["refund", "returns", "billing > refund", "money > returns"])
def test_the_hierarchy_and_the_file_may_each_have_old_names_or_new(options, hierarchy, label):
    corpus = read_corpus(
        frame([label]),
        options("billing,money", "billing > refund,money > returns", hierarchy=hierarchy),
    )
    assert shown(corpus) == ["money > returns"]
    assert corpus.hierarchy.nodes == (("money",), ("money", "returns"))


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (["a,b", "b,c", "c,a"], "line 2: the map has a cycle"),
        (["a,b", "A,c"], "line 3: 'A' is mapped to both 'b' and 'c'"),
        (["refund,x", "billing > refund,y"], "is mapped to both"),
        (["refund,crash", "tech > crash,billing > refund"], "has a cycle"),
        (["other,misc"], "may be 'billing > other' or 'tech > other'"),
        (["a,"], "line 2: fill in both"),
        ([], "maps no label"),
    ],
)
def test_a_bad_map_is_refused(options, rules, message):
    with pytest.raises(InputError, match=message):
        read_corpus(frame(LABELS), options(*rules))


def test_a_map_as_people_save_it(options):
    saved = options("", "tech;it", ";", "tehc;it", header="Renames of May\nFrom;TO")
    corpus = read_corpus(frame(LABELS), saved)
    assert shown(corpus)[2:] == ["it > crash", "it > other", "it"]
    assert corpus.notes == ["--label-map names labels that are not there: 'tehc'."]
    with pytest.raises(InputError, match="needs the columns from and to"):
        read_corpus(frame(LABELS), options("a,b", header="old,new"))


PATHS = st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map(tuple)


@given(st.dictionaries(PATHS, PATHS, max_size=5), PATHS)
def test_any_map_finds_a_cycle_or_changes_nothing_the_second_time(rules, path):
    label_map = LabelMap(tuple(rules.items()))
    try:
        shared_setup = label_map(path)
    except InputError as error:
        assert "cycle" in str(error)
    else:
        assert label_map(shared_setup) == shared_setup
