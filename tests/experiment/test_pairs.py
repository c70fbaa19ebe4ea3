"""Each command that builds on a sweep, against each kind of input."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import in_process
import numpy as np
import pandas as pd
import pytest
import toy

import taxotune
from taxotune.search_spaces import baselines
from taxotune.storage.sweep_folder import SweepFolder

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::taxotune.errors.Note")]

FLAT = {"billing", "tech", "greeting"}
DESCRIBED = "hardware"
ABOUT_HARDWARE = "cable screen driver"
KINDS = ["validation", "unlabelled", "descriptions", "vectors", "metadata", "multi", "hierarchy"]


def frame(kind, count, seed):
    rows = toy.rows(count, multi=kind == "multi", seed=seed)
    if kind == "descriptions":
        rows = [row for row in rows if row.labels != (("tech", "other"),)]
    paths = [row.labels if kind == "hierarchy" else {p[:1] for p in row.labels} for row in rows]
    table = pd.DataFrame({"text": [row.text for row in rows]})
    table["label"] = ["|".join(sorted(map(" > ".join, own))) for own in paths]
    if kind == "metadata":
        # The texts say nothing, so a command that loses the column cannot pass.
        table["desk"] = "Desk " + table["label"]
        table["text"] = [row.text for row in toy.rows(count, seed=seed + 50)][::-1]
    return table


def settings_for(kind, home, encoder):
    if kind == "validation":
        frame(kind, 36, 2).to_csv(home / "validation.csv", index=False)
        return {"families": "ridge", "validation": home / "validation.csv"}
    settings = {"families": "ridge", "folds": 2}
    if kind == "unlabelled":
        frame(kind, 40, 3)[["text"]].to_csv(home / "more.csv", index=False)
        space = {"kernel": {"unlabelled_weight": 0.5}}
        more = {"unlabelled": home / "more.csv", "space": space}
        return settings | {"families": "kernel", "encoder": encoder} | more
    if kind == "descriptions":
        (home / "about.csv").write_text(f"label,description\n{DESCRIBED},{ABOUT_HARDWARE}\n")
        more = {"descriptions": home / "about.csv"}
        return settings | {"families": "ridge,static", "encoder": encoder} | more
    if kind == "vectors":
        random = np.random.default_rng(0)
        centres = {top: 3 * random.normal(size=8) for top in sorted(FLAT)}
        vectors = {word: centres[path[0]] for path, own in toy.CUES.items() for word in own}
        lines = [" ".join([word, *map(str, vector)]) for word, vector in vectors.items()]
        (home / "words.vec").write_text("\n".join(lines))
        return settings | {"families": "svm-chain", "word_vectors": home / "words.vec"}
    return settings | ({"metadata": "desk"} if kind == "metadata" else {})


def set_up(monkeypatch):
    in_process.use(monkeypatch)
    # On so easy a task the baseline would win, and it reads none of these inputs.
    monkeypatch.setitem(baselines.UNTUNED, "C", 1e-4)


@pytest.fixture(scope="module", params=KINDS)
def pair_sweep(request, tmp_path_factory, encoder):
    kind = request.param
    home = tmp_path_factory.mktemp(kind)
    frame(kind, 72, 0).to_csv(home / "train.csv", index=False)
    settings = settings_for(kind, home, encoder)
    families = settings["families"].split(",")
    with pytest.MonkeyPatch.context() as monkeypatch:
        set_up(monkeypatch)
        taxotune.sweep(
            home / "train.csv",
            home / "run",
            trials=len(families),
            seed=5,
            ensemble=False,
            **settings,
        )
    assert SweepFolder.open(home / "run").shipment().families == families[-1:]
    return SimpleNamespace(kind=kind, home=home, settings=settings, fresh=frame(kind, 36, 9))


@pytest.fixture
def given(pair_sweep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    set_up(monkeypatch)
    monkeypatch.setattr("taxotune.api.results.report", lambda _: None)
    shutil.copytree(pair_sweep.home / "run", "run")
    return pair_sweep


def assert_serves(model, given):
    """It has learnt the task, and what only this kind of input could teach it."""
    assert taxotune.evaluate(model, given.fresh)["micro_f1"] > 0.8
    if given.kind == "descriptions":
        assert taxotune.predict(model, [ABOUT_HARDWARE])[0]["labels"] == [[DESCRIBED]]


def test_resume(given):
    before = SweepFolder.open("run").trials()
    taxotune.resume("run", trials=1)
    after = SweepFolder.open("run").trials()
    assert after[:-1] == before and after[-1].counts
    assert_serves("run/model", given)


def test_a_sweep_from_it(given):
    taxotune.sweep(given.home / "train.csv", "next", from_="run", trials=2)
    first, second = SweepFolder.open("run"), SweepFolder.open("next")
    assert (second.settings.seed, second.settings.folds) == (5, first.settings.folds)
    assert second.data.unlabelled == first.data.unlabelled
    assert second.data.descriptions == first.data.descriptions
    assert first.trials()[-1].params in [trial.params for trial in second.trials()]
    notes = " ".join(second.progress().notes)
    assert ("earlier validation rows" in notes) == (given.kind == "validation")
    assert_serves("next/model", given)


def test_train(given):
    Path("best.yaml").write_text(taxotune.best("run"))
    again = taxotune.train("best.yaml", "again")
    assert again.predict(given.fresh) == taxotune.predict("run/model", given.fresh)
    taxotune.train("best.yaml", "anew", data=frame(given.kind, 72, 4))
    assert_serves("anew", given)


def test_audit(given):
    found = taxotune.audit("run", "suspects.csv")
    data = SweepFolder.open("run").data
    assert len(found.suspects) + len(found.validation_suspects) == len(data.rows)
    assert len(found.validation_suspects) == (36 if given.kind == "validation" else 0)
    assert not [note for note in found.notes if note.startswith("Left out")]


def test_distill(given, monkeypatch):
    monkeypatch.setattr("taxotune.tuning.distill.distill._best_of_the_sweep", lambda *_: None)
    monkeypatch.setattr("taxotune.tuning.distill.distill._MOST_TRIALS", 4)
    texts = frame(given.kind, 30, 7).drop(columns="label")
    found = taxotune.distill("run", "quick", max_predict_time="1s", unlabelled=texts, budget="1h")
    assert found["learnt_from"] == found["unlabelled"] > 20
    assert_serves("quick", given)


def test_export(given):
    if given.kind == "vectors":
        with pytest.raises(taxotune.InputError, match="svm-chain"):
            taxotune.export("run/model", "exported")
        return
    found = taxotune.export("run/model", "exported", check=given.fresh)
    assert found["check"]["agreement"] > 0.9
    assert_serves("exported", given)


def test_the_estimator(given):
    def split(table):
        labels = table["label"].str.split("|") if given.kind == "multi" else table["label"]
        return table.drop(columns="label"), labels.tolist()

    # Its rows all come from `fit`, so it has folds in place of a validation file.
    settings = {name: value for name, value in given.settings.items() if name != "validation"}
    trials = len(settings["families"].split(","))
    estimator = taxotune.TaxotuneClassifier(trials=trials, text="text", **settings)
    estimator.fit(*split(frame(given.kind, 72, 0)))
    assert estimator.score(*split(given.fresh)) > 0.7
    if given.kind == "descriptions":
        assert estimator.predict(pd.DataFrame({"text": [ABOUT_HARDWARE]})).tolist() == [DESCRIBED]
