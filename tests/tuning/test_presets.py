"""The two papers' presets, and a family from outside, as users run them."""

import json
from contextlib import chdir
from pathlib import Path

import in_process
import numpy as np
import pandas as pd
import pytest
import toy
import yaml

import taxotune
from taxotune.experiment.settings_files import read_settings, validated
from taxotune.storage.keywords import overruled
from taxotune.storage.settings import SweepSettings

EXAMPLES = Path(__file__).parents[2] / "examples"
GERMEVAL, LUO = EXAMPLES / "germeval-2019.yaml", EXAMPLES / "luo-2020.yaml"

QUICK = {"epochs": 5, "learning_rate": 0.01, "filters": 32}
OVERRIDES = dict.fromkeys(["averbis", "comtravo-ds", "ericsson-research"], QUICK) | {
    "organisers-contender": QUICK | {"max_length": 16},
    "dfki-slt": {"learning_rate": 3e-3, "epochs": 5},
    # The made-up texts have fewer than 100 words in all.
    "organisers-baseline": {"stop_words": 3},
}


def frame(rows):
    return pd.DataFrame(
        {"text": row.text, "label": row.labels, "author": f"Ann {row.labels[0][0]}"} for row in rows
    )


@pytest.fixture(scope="module")
def compared(tmp_path_factory, encoder):
    home, random = tmp_path_factory.mktemp("preset"), np.random.default_rng(0)
    for name, keys in {"words": toy.VOCABULARY, "names": ["Ann_tech", "Ann_billing"]}.items():
        lines = [" ".join([key, *map(str, random.normal(size=24))]) for key in keys]
        (home / f"{name}.vec").write_text("\n".join(lines))
    frame(toy.rows(200, multi=True)).to_json(home / "books.jsonl", orient="records", lines=True)
    own = {"data": "books.jsonl", "test_share": 0.25, "folds": 2, "space": OVERRIDES}
    (home / "own.yaml").write_text(yaml.safe_dump(own))
    with (
        chdir(home),
        pytest.MonkeyPatch.context() as monkeypatch,
    ):
        in_process.use(monkeypatch, report=True)
        done = toy.call(
            *("sweep", "own.yaml", "--preset", GERMEVAL, "--encoder", encoder, "--out", "run"),
            *(
                "--metadata",
                "author",
                "--word-vectors",
                "words.vec",
                "--metadata-vectors",
                "names.vec",
            ),
        )
    return home / "run", done.stdout


def test_each_system_runs_once_as_published_and_beats_the_commonest_labels(compared):
    folder, output = compared
    systems, trials = read_settings(GERMEVAL)["systems"], toy.read_csv(folder / "trials.csv")
    assert sorted(trial["family"] for trial in trials) == sorted(systems)
    for trial in trials:
        system = systems[trial["family"]]
        published = system.get("space", {}) | system.get("start", {})
        published |= OVERRIDES.get(trial["family"], {})
        assert published.items() <= json.loads(trial["params"]).items()
    table = pd.read_csv(folder / "tables/systems.csv").set_index("system")
    # Always giving the commonest path scores under 0.5.
    assert table["f1"].min() > 0.65
    assert (table["validation_at_start"] - table["validation_tuned"]).abs().max() < 1e-9
    assert "on test rows" in output
    assert 'id="systems-f1"' in (folder / "report.html").read_text()


def test_the_tables_hold_the_test_figures_of_the_saved_models(compared):
    result = taxotune.report(compared[0])
    data = result._results.sweep.data
    assert len(data.test_rows) == 200 - len(data.rows) == pytest.approx(50, abs=2)
    assert not {row.text for row in data.rows} & {row.text for row in data.test_rows}
    test = frame(data.test_rows).assign(author=[row.metadata[0] for row in data.test_rows])
    overall = result.tables["systems"].set_index("system")
    by_category = result.tables["systems_by_category"].set_index("category")
    for name in overall.index:
        found = taxotune.evaluate(compared[0] / "models" / name, test)
        tech = next(one for one in found["categories"] if one["label"] == ["tech"])
        assert overall.loc[name, ["f1", "level1_accuracy"]].tolist() == pytest.approx(
            [found["micro_f1"], found["levels"][0]["accuracy"]]
        )
        assert by_category.loc["tech", f"{name} recall"] == pytest.approx(tech["recall"])


def test_a_best_config_finds_its_word_vectors_again(compared, tmp_path):
    texts = [row.text for row in toy.rows(10, seed=3)]
    again = taxotune.train(compared[0] / "best/averbis.yaml", tmp_path / "model")
    assert again.predict(texts) == taxotune.predict(compared[0] / "models/averbis", texts)


def test_the_search_moves_a_systems_start_and_never_what_makes_it(encoder):
    settings = validated(SweepSettings, read_settings(LUO) | {"space": {"bert": {"epochs": 2}}})
    experiment = toy.experiment(toy.dataset(toy.rows()), encoder).changed(settings=settings)
    spaces = {name: experiment.space(name) for name in experiment.families}
    paper = {"epochs": 5, "batch_size": 16, "learning_rate": 2e-5, "head_learning_rate": 2e-5}
    assert len(spaces) == 7
    assert paper.items() <= spaces["bert-attention"].starts[0].items()
    assert (paper | {"epochs": 2}).items() <= spaces["bert"].starts[0].items()
    assert spaces["bert"].starts[1]["learning_rate"] > 2e-5
    assert spaces["dnn"].ranges["hidden"].values == (512,)
    assert spaces["svm"].starts[0]["sublinear_tf"] is False


def test_a_later_file_changes_only_the_parameters_that_it_names():
    cut = read_settings(EXAMPLES / "germeval-2019-cpu.yaml")
    space = overruled(cut, {"space": {"averbis": {"epochs": {"low": 2, "high": 4}}}})["space"]
    assert space == cut["space"] | {"averbis": {"max_length": 96, "epochs": {"low": 2, "high": 4}}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"systems": {"../up": {"family": "svm"}}}, "cannot name a system"),
        ({"systems": {"baseline": {"family": "svm"}}}, "cannot name a system"),
        ({"systems": {"a": {"family": "svn"}}}, "systems.a.family: .* Did you mean 'svm'"),
        ({"systems": {"a": {"family": "svm", "strat": {}}}}, "Choose from: family, space, start"),
        ({"systems": {"a": {"family": "svm", "start": {"C": -1}}}}, "systems.a.start.C is -1"),
        ({"preset": GERMEVAL, "families": "twistbyte"}, "Did you mean 'twistbytes'"),
        ({"preset": "absent.yaml"}, "absent.yaml does not exist"),
        ({"word_vectors": "absent.vec"}, "Cannot read absent.vec"),
        ({"metadata_vectors": "names.vec"}, "needs a --metadata column"),
        ({"families": "unfinished"}, "unfinished .* with fit, score, save and restore"),
    ],
)
def test_a_bad_setting_is_named_before_anything_runs(tmp_path, monkeypatch, settings, message):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "plugin")
    with pytest.raises(taxotune.InputError, match=message):
        taxotune.sweep(frame(toy.rows(30)), tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_the_documented_family_of_ones_own_is_searched_and_makes_a_model(
    shared_ray, with_plugins, tmp_path
):
    train, run = toy.write_csv(tmp_path / "d.csv", toy.rows(90, multi=True)), tmp_path / "run"
    toy.call("sweep", train, "--families", "naive-bayes", "--trials", 3, "--cpus", 1, "--out", run)
    assert len({trial["params"] for trial in toy.read_csv(run / "trials.csv")}) == 3
    test = toy.write_csv(tmp_path / "t.csv", toy.rows(40, multi=True, seed=1))
    # The baseline may beat it on these rows, and would then ship in its place.
    model = run / "models/naive-bayes"
    assert json.loads(toy.call("evaluate", model, test, "--json").stdout)["micro_f1"] > 0.8
    # A process of its own lacks the package.
    assert "naive-bayes" in toy.run("evaluate", model, test, expect=2).stderr


def test_an_experiment_takes_a_preset_and_luo_s_keeps_the_published_head(
    encoder, pytestconfig, tmp_path
):
    data = toy.write_csv(tmp_path / "d.csv", toy.rows(60))
    preset = pytestconfig.rootpath / "examples/luo-2020.yaml"
    start = (
        taxotune.Experiment(data, preset=preset, encoder=encoder).space("bert-attention").starts[0]
    )
    assert (start["head_start"], start["trained_layers"], start["learning_rate"]) == (
        "random",
        1,
        2e-5,
    )
