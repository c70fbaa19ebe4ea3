from pathlib import Path

import in_process
import numpy as np
import pandas as pd
import pytest
import toy
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize

import taxotune
from taxotune.classifiers.kernel.similarity import KernelInputs
from taxotune.datasets.options import DataOptions
from taxotune.datasets.provenance import AGREEMENT
from taxotune.datasets.reading import read_corpus
from taxotune.datasets.rows import Row
from taxotune.labelling import zero_shot
from taxotune.storage.sweep_folder import SweepFolder

ROWS = toy.leaf_rows(300)
TEXTS = [row.text for row in ROWS]
NUMBERS = [f"n{number}" for number in range(20_001)]
GOLD = [" > ".join(row.labels[0]) for row in ROWS]


@pytest.fixture
def label(encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(texts=TEXTS, descriptions=None, out=None, **keywords):
        described = descriptions or toy.descriptions()
        return taxotune.label(texts, described, out, encoder=encoder, **keywords)

    return run


def fill_in(file):
    sheet = pd.read_csv(file)
    sheet.assign(label=[GOLD[row - 1] for row in sheet["row"]]).to_csv(file, index=False)
    return sheet["row"] - 1


@pytest.mark.parametrize("core", [6000, 120])
def test_texts_without_a_word_of_their_description_are_labelled_too(core, label, monkeypatch):
    monkeypatch.setattr(zero_shot, "_MOST_IN_THE_CORE", core)
    rows = label().rows
    right = rows["label"] == GOLD
    described = toy.descriptions()
    unnamed = [described[own] not in text for text, own in zip(TEXTS, GOLD, strict=True)]
    # Chance is a fifth.
    assert right[unnamed].mean() > 0.5 and right.mean() > 0.75
    assert rows["confidence"][right].mean() > rows["confidence"][~right].mean()
    assert label(TEXTS[::-1]).rows["label"].tolist()[::-1] == rows["label"].tolist()


def test_every_row_stays_in_order_with_its_own_columns_and_reads_back(label):
    texts = ["=SUM(A1) refund", "", TEXTS[0].upper(), *TEXTS]
    frame = pd.DataFrame({"id": range(len(texts)), "body": texts, "Label": "mine"})
    with pytest.warns(taxotune.Note, match="give the file to --labelled"):
        rows = label(frame, out="out.csv", text="body").rows
    assert list(rows) == ["id", "body", "own_Label", "text", "label", "confidence", "labelled_by"]
    assert list(rows["text"]) == texts and set(rows["own_Label"]) == {"mine"}
    assert rows["label"][1] == "" and rows["label"][2] == rows["label"][3]
    assert "'=SUM(A1)" in Path("out.csv").read_text()
    assert read_corpus("out.csv", DataOptions()).rows[0].text == texts[0]


@pytest.mark.parametrize(
    "names", [["a", "b", "a, b"], ["a; b", "c; d", "a; d"], ["[a]", "=b", "007"], ["a/b", "a", "b"]]
)
def test_a_sweep_reads_each_label_as_it_was_listed(names, label):
    cues = ["refund", "crash", "hello"]
    listed = {"label": [[name] for name in names], "description": cues}
    label([f"{cue} {word}" for word in toy.FILLER for cue in cues], listed, "out.csv")
    read = read_corpus("out.csv", DataOptions()).rows
    assert [row.labels for row in read] == [((name,),) for name in names] * len(toy.FILLER)


def test_a_title_above_a_bare_list_is_named_as_a_label(label):
    Path("labels.txt").write_text("Our categories\n\nrefund\ncrash\n")
    with pytest.warns(taxotune.Note, match="is a label, from 'Our categories' on"):
        label(["a refund"], "labels.txt")


def test_peoples_labels_are_kept_whatever_they_are_and_guide_the_rest(label):
    nameless = {str(at): "" for at in range(len(toy.LEAF_CUES))}
    code = dict(zip(toy.descriptions(), nameless, strict=True))
    given = [code[own] for own in GOLD[:40]] + ["1", "9"]
    texts = [*TEXTS[:40], "refund money", "hello there"]
    with pytest.warns(taxotune.Note, match="lacks these, which are kept as given: '9'"):
        rows = label(texts + TEXTS[40:], nameless, labelled={"text": texts, "label": given}).rows
    assert list(rows["label"][:42]) == given
    assert list(rows["labelled_by"]) == ["person"] * 42 + ["model"] * (len(TEXTS) - 40)
    assert (rows["label"][42:] == [code[own] for own in GOLD[40:]]).mean() > 0.9


def test_a_person_may_stop_at_a_parent_or_give_a_bare_name(label):
    people = {"text": ["gadget device", TEXTS[0]], "label": ["TECH", "Crash"]}
    rows = label([*people["text"], "my gadget device", *TEXTS[1:]], labelled=people).rows
    assert list(rows["label"][:3]) == ["tech", "tech > crash", "tech"]


def with_vectors(monkeypatch, vectors):
    def embedded(rows, _):
        stacked = np.array([vectors[row.text] for row in rows], np.float32)
        return KernelInputs(normalize(stacked), csr_array((len(rows), 1), dtype=np.float32))

    monkeypatch.setattr(zero_shot, "embedded", embedded)


def test_a_label_that_takes_most_texts_keeps_them_and_strange_texts_get_none(label, monkeypatch):
    random, axes = np.random.default_rng(0), np.eye(40)
    names = {name: axes[0] + 0.5 * axes[at] for at, name in enumerate("abcdefgh", 1)}
    gold = [*"a" * 400, *"bcdefgh" * 5]
    vectors = {f"t{at}": names[own] + random.normal(0, 0.08, 40) for at, own in enumerate(gold)}
    vectors |= {f"strange{at}": axes[20 + at] for at in range(5)}
    with_vectors(monkeypatch, vectors | names)
    labels = label(list(vectors), dict.fromkeys(names, "")).rows["label"]
    assert (labels[:-5] == gold).mean() > 0.97 and set(labels[-5:]) == {""}


def test_several_labels_are_given_only_where_asked_for_or_shown(label):
    made = toy.leaf_rows(200, multi=True)
    texts = [row.text for row in made]
    described = {" > ".join(path): " ".join(cues) for path, cues in toy.LEAF_CUES.items()}
    assert not label(texts, described).rows["label"].str.contains("|", regex=False).any()
    has_two = np.array([len(row.labels) > 1 for row in made])
    for keywords in ({"multi_label": True}, {"labelled": toy.write_csv("p.csv", made[:30])}):
        got_two = label(texts, described, **keywords).rows["label"].str.contains("|", regex=False)
        assert got_two[has_two].mean() > 0.25 + got_two[~has_two].mean()


@pytest.mark.parametrize(
    "content",
    [
        "refund\ncrash\nhello\n",
        "Category\r\nrefund\r\n\r\ncrash\r\nhello\r\n",
        "Label;Description\nrefund;\ncrash;\nhello;\n",
    ],
)
@pytest.mark.parametrize("name", ["labels.csv", "labels.txt"])
def test_a_bare_list_of_labels_is_enough(content, name, label):
    Path(name).write_text(content)
    rows = label(["a refund", "the crash", "hello you"], name).rows
    assert list(rows["label"]) == ["refund", "crash", "hello"]


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"descriptions": {"only": "one"}}, "from 2 to"),
        ({"descriptions": {"1": "", "2": ""}}, "hold no words"),
        ({"texts": NUMBERS, "descriptions": dict.fromkeys(NUMBERS[:5000], "")}, "20,000 texts"),
        ({"texts": ["", " "]}, "no text to label"),
        ({"max_requests": 5}, "need --teacher"),
        ({"teacher": "localhost:8000", "teacher_model": "m", "out": "o.csv"}, "must be a URL"),
        ({"teacher": "http://localhost:1/v1"}, "needs --teacher-model"),
        ({"teacher": "http://localhost:1/v1", "teacher_model": "m"}, "must be a local file"),
    ],
)
def test_bad_input_names_its_cause(keywords, cause, label):
    with pytest.raises(taxotune.InputError, match=cause):
        label(**keywords)


def test_the_check_gives_an_accuracy_and_is_never_written_over(label):
    first = label(out="out.csv")
    assert first.accuracy is None and label(out="out.csv").accuracy is None
    assert set(pd.read_csv(first.check_file, na_filter=False)["label"]) == {""}
    sample = fill_in(first.check_file)
    filled = Path(first.check_file).read_bytes()
    # Given as --labelled too, the checked rows must still not help the labels that they judge.
    second = label(out="out.csv", force=True, labelled=first.check_file)
    right = first.rows["label"] == GOLD
    assert second.checked == 100 and second.accuracy == pytest.approx(right[sample].mean())
    assert second.interval[0] < right.mean() < second.interval[1]
    assert Path(first.check_file).read_bytes() == filled
    checked = second.rows[second.rows["labelled_by"] == "checker"]
    assert list(checked["label"]) == [GOLD[at] for at in sorted(sample)]


def test_a_sweep_says_when_it_measures_agreement_and_prefers_peoples_rows(label, monkeypatch):
    in_process.use(monkeypatch, report=True)

    def said(out):
        printed = toy.call("sweep", "out.csv", "--families", "ridge", "--trials", 1, "--out", out)
        files = [Path(out, name).read_text() for name in ("report.html", "model/README.md")]
        return [AGREEMENT in " ".join(text.split()) for text in (printed.stdout, *files)]

    check = label(out="out.csv").check_file
    assert all(said("first"))
    scored = toy.call("evaluate", "first/model", "out.csv", "--include-seen").stdout
    assert AGREEMENT in " ".join(scored.split())
    sample = fill_in(check)
    label(out="out.csv")
    assert not any(said("second"))
    held_out = SweepFolder.open("second").data.validation_rows
    assert {row.text for row in held_out} == {TEXTS[at] for at in sample}


@pytest.mark.parametrize(
    ("people", "folds", "on_people"), [(49, None, 0), (60, None, 1), (60, 3, 1)]
)
def test_validation_is_on_peoples_rows_where_there_are_enough(people, folds, on_people):
    by = ["Ann"] * people + ["Teacher"] * (len(ROWS) - people)
    data = taxotune.Experiment({"text": TEXTS, "label": GOLD, "labelled_by": by}, folds=folds).data
    assert len(data.rows) == len(ROWS)
    assert {row.labelled_by for row in data.validation_rows} == (
        {"ann"} if on_people else {"ann", "teacher"}
    )
    assert bool(data.provenance_notes) != on_people


def test_a_first_batch_needs_no_model_and_has_a_text_of_each_topic(encoder, tmp_path):
    topics = {"parcel courier delivery": 200, "password login locked": 12, "recipe oven bake": 12}
    pool = [f"{topic} {n}" for topic, count in topics.items() for n in range(count)]
    (tmp_path / "pool.txt").write_text("\n".join(["text", *pool]))
    known = toy.write_csv(tmp_path / "known.csv", [Row(text, (("a",),)) for text in pool[:100]])
    out = tmp_path / "first.csv"
    more = ["--encoder", encoder, "--labelled", known]
    toy.call("suggest", tmp_path / "pool.txt", "--count", 3, "--out", out, *more)
    picked = toy.read_csv(out)
    assert {row["text"].rpartition(" ")[0] for row in picked} == set(topics)
    assert all(int(row["row"]) > 100 and row["label"] == "" for row in picked)
