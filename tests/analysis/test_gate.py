"""`compare --fail-if-worse` cannot be fooled by new labels, new names or a broken promise."""

import json
from dataclasses import replace
from pathlib import Path

import in_process
import pytest
import toy

import taxotune
from taxotune.datasets.rows import Row
from taxotune.inference.predictor import Predictor
from taxotune.storage.folder import Folder
from taxotune.storage.model_folder import write_manifest

pytestmark = pytest.mark.filterwarnings("ignore::taxotune.errors.Note")
CONFIG = {"family": "ridge", "params": {"C": 1}, "folds": 2}


def relabelled(rows, new):
    return [row._replace(labels=tuple(new.get(path, path) for path in row.labels)) for row in rows]


def trained(home, name, rows, **settings):
    taxotune.train(CONFIG | settings, home / name, data=toy.write_csv(home / "d.csv", rows))
    return home / name


def test_new_labels_do_not_hide_a_loss_on_the_old_ones(tmp_path):
    rows, fresh = toy.rows(180), toy.rows(300, seed=1)
    old = trained(tmp_path, "old", [row for row in rows if row.labels[0][0] == "tech"])
    crash, other = ("tech", "crash"), ("tech", "other")
    new = trained(tmp_path, "new", relabelled(rows, {crash: other, other: crash}))
    test = toy.write_csv(tmp_path / "t.csv", fresh)
    done = toy.call("compare", old, new, test, "--fail-if-worse", "--json", expect=1)
    found = json.loads(done.stdout)
    assert found["interval"][0] > 0 > found["shared_labels"]["interval"][1]
    assert found["shared_labels"]["rows"] == sum(row.labels[0][0] == "tech" for row in fresh)
    assert "On the labels that both know: -" in toy.call("compare", old, new, test).stdout
    with pytest.raises(AssertionError, match="on the labels that both know"):
        taxotune.compare(old, new, test, fail_if_worse=True)


@pytest.mark.parametrize("metric", ["micro_f1", "ndcg@2"])
def test_a_renamed_or_merged_label_is_no_gain(tmp_path, metric):
    new_names = {("greeting",): ("hello",), ("billing", "other"): ("billing", "refund")}
    (label_map := tmp_path / "map.csv").write_text(
        "from,to\ngreeting,hello\nbilling > other,refund"
    )
    rows, fresh = toy.rows(120), toy.rows(120, seed=1)
    old, new = trained(tmp_path, "old", rows), trained(tmp_path, "new", relabelled(rows, new_names))
    mapped = trained(tmp_path, "mapped", rows, label_map=str(label_map))
    before = toy.write_csv(tmp_path / "before.csv", fresh)
    after = toy.write_csv(tmp_path / "after.csv", relabelled(fresh, new_names))
    unmapped = taxotune.compare(old, new, after, metric=metric)
    assert unmapped["difference"] > 0.1 and unmapped["verdict"] == "tie"
    assert any("--label-map" in note for note in unmapped["notes"])
    for test in (before, after):
        given = taxotune.compare(old, new, test, metric=metric, label_map=label_map)
        remembered = taxotune.compare(old, mapped, test, metric=metric)
        for found in (given, remembered):
            assert (found["a"], found["b"]) == pytest.approx((1, 1), abs=0.01)
            assert found["labels_only_in"] == {"a": [], "b": []}
        assert taxotune.evaluate(old, test, label_map=label_map)["accuracy"] == 1
        assert taxotune.evaluate(mapped, test)["accuracy"] == 1
    assert str(tmp_path) not in (mapped / "model.json").read_text()


def test_a_new_name_or_a_remembered_map_hides_no_loss(tmp_path):
    rows, fresh = toy.rows(120), toy.rows(120, seed=1)
    renamed = {("greeting",): ("hello",)}
    old = trained(tmp_path, "old", rows)
    # It has heard of the new name, but gives it to no greeting.
    lost = [*relabelled(rows, {("greeting",): ("spam",)}), Row("zzz", (("hello",),))]
    test = toy.write_csv(tmp_path / "t.csv", relabelled(fresh, renamed))
    with pytest.raises(taxotune.InputError, match=r"B is worse.*--label-map"):
        taxotune.compare(old, trained(tmp_path, "lost", lost), test, fail_if_worse=True)
    toy.call("compare", old, tmp_path / "lost", test, "--fail-if-worse", expect=2)
    sound = trained(tmp_path, "sound", relabelled(rows, renamed))
    assert taxotune.compare(old, sound, test, fail_if_worse=True)["verdict"] == "tie"
    mapped, label_map = [], tmp_path / "map.csv"
    for name in ("hi", "hello"):
        label_map.write_text(f"from,to\ngreeting,{name}")
        mapped.append(trained(tmp_path, name, rows, label_map=str(label_map)))
    assert any("greeting as hello" in n for n in taxotune.compare(old, mapped[1], test)["notes"])
    with pytest.raises(taxotune.InputError, match="Give both one name"):
        taxotune.compare(*mapped, test)
    label_map.write_text("from,to\nhi,hello")
    found = taxotune.compare(*mapped, test, label_map=label_map)
    assert (found["a"], found["b"]) == (1, 1)


def test_models_with_no_label_in_common_are_refused(tmp_path):
    rows = toy.rows(60)
    others = [row._replace(labels=(("new", *row.labels[0]),)) for row in rows]
    models = trained(tmp_path, "old", rows), trained(tmp_path, "new", others)
    with pytest.raises(taxotune.InputError, match="--label-map"):
        taxotune.compare(*models, toy.write_csv(tmp_path / "t.csv", toy.rows(30, seed=1)))


def test_with_a_precision_it_compares_what_each_accepts(tmp_path):
    def vague(rows):
        """Every third text has lost its cues."""
        words = [[word for word in row.text.split() if word in toy.FILLER] for row in rows]
        return [
            row._replace(text=" ".join(words[n])) if n % 3 == 1 else row
            for n, row in enumerate(rows)
        ]

    models = {
        name: trained(tmp_path, name, vague(toy.rows(240))) for name in ("sound", "rash", "shy")
    }
    for name, right_levels in {"rash": 2, "shy": 0}.items():
        manifest = Predictor.load(Folder.at(models[name])).manifest
        rows = len(manifest.abstention.right_levels)
        changed = replace(manifest.abstention, right_levels=[right_levels] * rows)
        write_manifest(Folder.at(models[name]), replace(manifest, abstention=changed))
    test = toy.write_csv(tmp_path / "t.csv", vague(toy.rows(300, seed=1)))
    for a, b, verdict in [
        ("sound", "sound", "tie"),
        ("sound", "rash", "worse"),
        ("sound", "shy", "worse"),
        ("rash", "sound", "tie"),
    ]:
        found = taxotune.compare(models[a], models[b], test, precision=0.9)
        assert (found["difference"], found["verdict"]) == (0, verdict), (a, b)
    arguments = models["sound"], models["rash"], test, "--precision", 0.9, "--fail-if-worse"
    assert "which misses the precision" in toy.call("compare", *arguments, expect=1).stdout


def test_a_sweep_its_configs_and_a_later_sweep_all_take_a_map(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    in_process.use(monkeypatch)
    toy.write_csv("d.csv", toy.rows(60))
    Path("first.csv").write_text("from,to\nbilling,money\n")
    Path("second.csv").write_text("from,to\ngreeting,hello\n")
    Path("described.csv").write_text("label,description\nbilling > refund,money back\n")
    quick = {"families": "ridge", "trials": 1, "folds": 2}
    taxotune.sweep("d.csv", "run", label_map="first.csv", descriptions="described.csv", **quick)
    later = taxotune.sweep("d.csv", "later", from_="run", **quick)
    assert later._results.sweep.data.descriptions == {("money", "refund"): "money back"}
    toy.call("train", "run/best/ridge.yaml", "--out", "again", "--label-map", "second.csv")
    for model, tops in {"later/model": "greeting", "again": "hello"}.items():
        found = taxotune.predict(model, ["refund my money", "hello thanks"])
        assert [record["labels"][0] for record in found] == [["money"], [tops]]
    fresh = toy.write_csv("fresh.csv", toy.rows(30, seed=1))
    assert taxotune.evaluate("again", fresh)["unseen_labels"] == []
    assert (
        "--label-map is for training"
        in toy.call(
            "predict", "again", fresh, "--out", "p.csv", "--label-map", "first.csv", expect=2
        ).stderr
    )
