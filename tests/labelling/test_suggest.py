import csv
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import toy
import yaml

import taxotune
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus
from taxotune.datasets.rows import Row
from taxotune.labelling import active_learning
from taxotune.storage.sweep_folder import SweepFolder

FORMAT_1 = Path(__file__).parents[1] / "store/format-1"
AWKWARD = ["=SUM(A1) refund", "@you hello", "- a bug", "'=quoted", "'plain", 'two\nlines, "too"']


def trained(folder, data, **options):
    (folder / "config.yaml").write_text(yaml.safe_dump({"family": "ridge", "folds": 2} | options))
    taxotune.train(folder / "config.yaml", folder / "model", data=data)
    return folder / "model"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    home = tmp_path_factory.mktemp("suggest")
    return trained(home, toy.write_csv(home / "train.csv", toy.rows(90)))


@pytest.mark.parametrize("multi", [False, True])
def test_picks_are_doubtful_varied_and_reach_new_topics(multi, tmp_path):
    model = trained(tmp_path, toy.write_csv(tmp_path / "d.csv", toy.rows(90, multi=multi)))
    kinds = {row.text: "easy" for row in toy.rows(300, seed=3)}
    for topic in ("parcel courier delivery", "password login locked", "recipe oven bake"):
        kinds |= {f"{topic} {word}": topic for word in toy.FILLER}
    picked = taxotune.suggest(model, list(kinds), count=6)
    found = Counter(kinds[text] for text in picked["text"])
    assert len(found.keys() - {"easy"}) == 3
    assert max(found[kind] for kind in found if kind != "easy") <= 2


def test_labelled_texts_copies_and_blanks_are_skipped_wherever_the_model_is(model, tmp_path):
    moved, known = shutil.copytree(model, tmp_path / "moved"), toy.rows(90)[:3]
    pool = pd.DataFrame(
        [
            (known[0].text, ""),
            (f" {known[1].text.upper()}", ""),
            ("new one", ""),
            ("", ""),
            ("NEW one", ""),
            ("done", ""),
            ("done", "tech"),
            ("elsewhere", ""),
            ("new two", "[]"),
        ],
        columns=["text", "Label"],
    )
    elsewhere = toy.write_csv(tmp_path / "more.csv", [Row("elsewhere", (("tech",),))])
    with pytest.warns() as notes:
        picked = taxotune.suggest(
            moved, pool, count=5, labelled=[elsewhere, model.parent / "train.csv"]
        )
    assert sorted(picked.values.tolist()) == [["new one", "", 3], ["new two", "[]", 9]]
    assert "only 2 texts" in str(notes[-1].message)
    assert known[0].text not in (moved / "model.json").read_text()


def test_a_pool_that_is_all_labelled_is_still_picked_from(model, tmp_path):
    pool = toy.write_csv(tmp_path / "pool.csv", toy.rows(30, seed=2))
    with pytest.warns(match="Every row has a label"):
        assert len(taxotune.suggest(model, pool, count=4)) == 4


def test_a_format_1_model_asks_its_sweep_or_warns(tmp_path):
    texts = [SweepFolder.open(FORMAT_1 / "sweep").data.rows[0].text, "something new"]
    for inside in ("model", "models/knn"):
        with pytest.warns():
            picked = taxotune.suggest(FORMAT_1 / "sweep" / inside, texts, count=2)
        assert picked["row"].tolist() == [2]
    with pytest.warns(match="--labelled"):
        taxotune.suggest(shutil.copytree(FORMAT_1 / "sweep/model", tmp_path / "m"), texts, count=2)


@pytest.mark.parametrize(
    ("options", "columns", "answer"),
    [
        ({}, {"text": "text", "label": "path"}, {"label": "tech"}),
        (
            {"text": ["title", "body"], "levels": ["top", "low"], "metadata": ["shop"]},
            {"title": "text", "body": "text", "top": "top", "low": "low", "shop": "shop"},
            {"top": "tech"},
        ),
        (
            {"text": ["review"], "one_hot": "is_*"},
            {"review": "text", "is_tech": "tech", "is_rest": "rest"},
            {"is_tech": "1"},
        ),
        ({"no_header": True, "text": ["3"], "label": "1"}, {1: "top", 2: "shop", 3: "text"}, {}),
    ],
)
def test_once_filled_in_the_file_is_training_data_with_the_same_texts(
    options, columns, answer, tmp_path
):
    facts = pd.DataFrame(
        {"text": row.text, "path": " > ".join(path), "top": path[0], "low": "".join(path[1:])}
        | {"shop": "north", "tech": int(path[0] == "tech"), "rest": int(path[0] != "tech")}
        for row in toy.rows(60)
        for path in row.labels
    )
    table = pd.DataFrame({name: facts[fact] for name, fact in columns.items()})
    table.to_csv(tmp_path / "d.csv", index=False, header="no_header" not in options)
    model, out = trained(tmp_path, tmp_path / "d.csv", **options), tmp_path / "out.csv"
    texts = AWKWARD if answer else AWKWARD[3:]
    taxotune.suggest(model, texts, out, count=len(texts))
    with open(out, newline="") as file:
        lines = list(csv.reader(file))
    assert not any(cell.startswith(("=", "@", "-")) for line in lines for cell in line)
    for line in lines[bool(answer) :]:
        for name, label in (answer or {None: "tech"}).items():
            line[lines[0].index(name) if name else 0] = label
    with open(out, "w", newline="") as file:
        csv.writer(file).writerows(lines)
    given = {name: tuple(v) if isinstance(v, list) else v for name, v in options.items()}
    rows = read_corpus(out, replace(DataOptions(), **given)).rows
    assert [row.text.removesuffix("\n") for row in rows] == [
        texts[int(line[-1]) - 1] for line in lines[bool(answer) :]
    ]
    with pytest.raises(taxotune.InputError, match="hold labelled rows"):
        taxotune.suggest(model, texts, out, count=1)


def test_a_large_pool_is_sampled_and_picked_in_parts(model, monkeypatch):
    monkeypatch.setattr(active_learning, "_MOST_CANDIDATES", 50)
    monkeypatch.setattr(active_learning, "_COMPARED_AT_ONCE", 15)
    pool = pd.DataFrame({"row": "mine", "text": [row.text for row in toy.rows(600, seed=4)]})
    picked = taxotune.suggest(model, pool, count=20)
    assert list(picked) == ["own_row", "text", "label", "row"]
    assert picked["row"].nunique() == 20 and picked["row"].max() > 300
    assert picked["text"].tolist() == pool["text"][picked["row"] - 1].tolist()


@pytest.mark.parametrize("count", [0, -1, 2.5, "3"])
def test_a_bad_count_is_refused(model, count):
    with pytest.raises(taxotune.InputError, match="--count"):
        taxotune.suggest(model, ["a text"], count=count)


def test_a_model_with_sentence_vectors_picks_texts_unlike_its_training_texts(encoder, tmp_path):
    data = toy.write_csv(tmp_path / "d.csv", toy.rows(60))
    model = trained(tmp_path, data, family="static", params={"encoder": encoder})
    texts = [*(row.text for row in toy.rows(100, seed=3)), "zqx jjk wvv", "zqx jjk wvw"]
    assert sum(taxotune.suggest(model, texts, count=8)["row"] > 100) == 1
