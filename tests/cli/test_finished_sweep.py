"""What a user can do with one real sweep, after its folder has moved."""

import itertools
import json
import shutil
import subprocess
import sys
from contextlib import chdir
from dataclasses import replace

import numpy as np
import optuna
import pandas as pd
import pytest
import toy
from optuna.storages.journal import JournalFileBackend, JournalStorage

import taxotune
from taxotune.api.predicting import predict_to_file
from taxotune.datasets.formats import pieces
from taxotune.datasets.rows import Row
from taxotune.experiment.experiment import Experiment
from taxotune.experiment.shipping import ship_best
from taxotune.storage.sweep_folder import SweepFolder

FAMILIES = toy.MAIN_FAMILIES


def test_it_says_what_won_in_plain_lines_and_nothing_of_ray(swept):
    output = swept.output.stdout
    assert swept.output.stderr == ""
    assert "\x1b" not in output
    assert "ray" not in output.lower()
    assert all(part in output for part in ("Winner: ", "untuned baseline", "work/run/model"))
    assert "Finished: 36 of 36 trials" in toy.call("status", swept.folder).stdout


def test_the_flag_wins_and_no_config_is_tried_twice(swept):
    trials = toy.read_csv(swept.folder / "trials.csv")
    assert len({(trial["family"], trial["params"]) for trial in trials}) == len(trials) == 36
    assert {trial["family"] for trial in trials if trial["status"] == "complete"} == set(FAMILIES)
    assert {json.loads(t["params"])["trees"] for t in trials if t["family"] == "forest"} == {10}


def test_optuna_holds_what_asha_stopped_as_pruned(swept):
    storage = JournalStorage(JournalFileBackend(str(swept.folder / "studies.log")))
    studies = [optuna.load_study(study_name=name, storage=storage) for name in FAMILIES]
    states = {str(t.user_attrs["trial"]): t.state.name.lower() for s in studies for t in s.trials}
    assert states == {t["trial"]: t["status"] for t in toy.read_csv(swept.folder / "trials.csv")}
    assert "pruned" in states.values()


def test_each_family_keeps_one_model_and_no_pickle(swept):
    assert all(len(list((swept.folder / "models" / name).iterdir())) == 3 for name in FAMILIES)
    files = [path for path in swept.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if path.read_bytes()[:2] in (b"\x80\x04", b"\x80\x05")]
    assert list(swept.folder.glob("tensorboard/*/*tfevents*"))


@pytest.mark.parametrize("family", FAMILIES)
def test_train_on_the_best_config_gives_the_same_predictions(swept, family, tmp_path):
    again = taxotune.train(swept.folder / "best" / f"{family}.yaml", tmp_path / "model")
    assert again.predict(swept.test) == taxotune.predict(
        swept.folder / "models" / family, swept.test
    )


def test_the_printed_config_runs_from_anywhere_and_on_new_data(swept, tmp_path):
    (tmp_path / "c.yaml").write_text(toy.call("best", swept.folder, "--family", "svm").stdout)
    with chdir(tmp_path):
        toy.call("train", "c.yaml", "--out", "same")
    assert taxotune.predict(tmp_path / "same", swept.test) == taxotune.predict(
        swept.folder / "models/svm", swept.test
    )
    labels = ["101", "007", "1.10", "NA", "None"]
    rows = [
        Row(f"{toy.VOCABULARY[-i]} {n}", ((label,),))
        for i, label in enumerate(labels, 1)
        for n in range(5)
    ]
    model = taxotune.train(
        tmp_path / "c.yaml", tmp_path / "new", data=toy.write_csv(tmp_path / "d.csv", rows)
    )
    assert [record["labels"] for record in model.predict(tmp_path / "d.csv")[::5]] == [
        [[n]] for n in labels
    ]


def test_the_reports_test_figures_are_those_of_the_saved_models(swept):
    board = taxotune.report(swept.folder).leaderboard.set_index("model")
    assert board["shipped"].sum() == 1
    places = {"model": board["shipped"].idxmax()} | {f"models/{name}": name for name in FAMILIES}
    for place, name in places.items():
        scores = taxotune.evaluate(swept.folder / place, swept.test)
        assert scores["micro_f1"] == pytest.approx(board.loc[name, "test_score"])
        assert scores["consistency"] == 1
    assert board.loc[places["model"], "test_score"] > 0.9


def test_score_agrees_with_evaluate(swept, tmp_path):
    model = swept.folder / "models/knn"
    toy.call("predict", model, swept.test, "--out", tmp_path / "p.jsonl")
    evaluated = json.loads(toy.call("evaluate", model, swept.test, "--json").stdout)
    scored = taxotune.score(swept.test, tmp_path / "p.jsonl", path_separator="")
    assert (scored["levels"], scored["categories"]) == (
        evaluated["levels"],
        evaluated["categories"],
    )


def test_score_takes_predictions_for_rows_that_it_skips(swept, tmp_path):
    (gold := tmp_path / "t.csv").write_text("text,label\n,tech\nhello,\ncrash bug,tech > crash\n")
    taxotune.predict(swept.folder / "model", gold, tmp_path / "p.jsonl")
    found = taxotune.score(gold, tmp_path / "p.jsonl")
    assert (found["rows"], found["accuracy"]) == (1, 1)


def test_a_limit_on_prediction_time_decides_what_ships(swept, tmp_path):
    sweep = SweepFolder.open(shutil.copytree(swept.folder, tmp_path / "s"))
    for trial in sweep.trials():
        sweep.put_trial(replace(trial, seconds_per_text=0.001 if trial.family == "forest" else 1))
    sweep.settings = replace(sweep.settings, max_predict_time=0.01)
    ship_best(sweep, Experiment.open(sweep))
    assert repr(taxotune.report(tmp_path / "s")).startswith("Winner: forest")


def test_an_unseen_label_counts_as_missed_and_is_reported(swept, tmp_path):
    (tmp_path / "t.csv").write_text("text,label\ncomputer device,TECH\ncomputer gadget,novel\n")
    found = taxotune.evaluate(swept.folder / "model", tmp_path / "t.csv")
    assert (found["recall"], found["unseen_labels"]) == (0.5, [["novel"]])
    assert "novel" in toy.call("evaluate", swept.folder / "model", tmp_path / "t.csv").stdout


def test_predict_keeps_every_row_and_column_and_writes_no_formula(swept, tmp_path):
    (tmp_path / "in.csv").write_text("id;Text\n007;hello thanks\n-2;\n=1+1;crash bug\n")
    toy.call("predict", swept.folder / "model", tmp_path / "in.csv", "--out", tmp_path / "out.csv")
    rows = toy.read_csv(tmp_path / "out.csv")
    assert [row["id"] for row in rows] == ["007", "-2", "'=1+1"]
    assert [row["predicted"] for row in rows[::2]] == ["'=SUM(A1)", "tech > crash"]
    assert "'=SUM(A1)" in [
        row["category"] for row in toy.read_csv(swept.folder / "tables/categories.csv")
    ]


def test_a_loaded_model_takes_lists_and_frames(swept):
    model, frame = (
        taxotune.load(swept.folder / "model"),
        pd.DataFrame({"text": ["crash bug"]}, index=[7]),
    )
    (record,) = model.predict(frame)
    probabilities = model.predict_proba(frame)
    assert model.predict(["crash bug"]) == model.predict(frame["text"]) == [record]
    assert record["labels"] == [["tech"], ["tech", "crash"]]
    np.testing.assert_allclose(
        probabilities.loc[7, ["tech", "tech > crash"]], record["scores"], atol=1e-5
    )
    assert model.predict([]) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        (
            "[getattr(taxotune.analysis, n)('.') for n in ('trials', 'best_configs', 'per_level')]",
            ["ray", "optuna", "torch"],
        ),
        ("import taxotune.cli.main", ["numpy", "pydantic", "ray", "torch"]),
        ("taxotune.predict('models/svm', ['a'])", ["ray", "optuna", "torch"]),
        ("taxotune.predict('models/bert', ['a'])", ["ray", "optuna"]),
        (
            "taxotune.report('.'), taxotune.status('.'), taxotune.best('.')",
            ["ray", "optuna", "torch"],
        ),
    ],
)
def test_commands_import_only_what_they_need(swept, code, unwanted):
    script = f"import sys, taxotune; {code}; print(sorted(set({unwanted}) & set(sys.modules)))"
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=swept.folder, text=True)
        == "[]\n"
    )


@pytest.mark.parametrize(
    ("pattern", "damage", "message"),
    [
        (
            "model.json",
            lambda data: data.replace(b'"format": 3', b'"format": 99'),
            "newer taxotune",
        ),
        ("model.json", lambda data: data[:50], "damaged: model.json is unreadable"),
        ("model.json", lambda data: b"[]", "damaged: model.json is unreadable"),
        ("*/linear.safetensors", lambda data: data[:-1] + b"?", "linear.safetensors is unreadable"),
        ("*/features.json", None, "features.json is missing"),
    ],
)
def test_a_damaged_or_newer_model_says_which(swept, tmp_path, pattern, damage, message):
    shutil.copytree(swept.folder / "models/svm", tmp_path / "m")
    (file,) = (tmp_path / "m").glob(pattern)
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    with pytest.raises(taxotune.InputError, match=message):
        taxotune.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("sweep.json", '{"format": 99}', "newer taxotune"),
        ("sweep.json", '{"format": 1}', "damaged: sweep.json"),
        ("data.json.gz", "", "damaged: data.json.gz"),
        ("scores/0.npz", "x", "damaged: scores/0.npz"),
    ],
)
def test_a_damaged_or_newer_sweep_says_which(swept, tmp_path, name, content, message):
    shutil.copytree(swept.folder, tmp_path / "s")
    (tmp_path / "s" / name).write_text(content)
    with pytest.raises(taxotune.InputError, match=message):
        taxotune.report(tmp_path / "s")


@pytest.mark.slow
def test_the_example_script_compares_sweeps(swept, tmp_path, pytestconfig):
    script = pytestconfig.rootpath / "examples/compare_sweeps.py"
    printed = subprocess.check_output([sys.executable, script, tmp_path, swept.folder], text=True)
    assert all(family in printed for family in FAMILIES)
    assert (tmp_path / "1-moved.yaml").read_text() == taxotune.best(swept.folder)


@pytest.mark.filterwarnings("ignore:Put an apostrophe")
def test_a_large_file_is_predicted_in_pieces_and_a_late_fault_loses_nothing(
    swept, tmp_path, monkeypatch
):
    model, file = swept.folder / "models/svm", toy.write_csv(tmp_path / "d.csv", toy.rows(100))
    taxotune.predict(model, file, out := tmp_path / "p.csv")
    whole = out.read_bytes()
    monkeypatch.setattr(pieces, "_BLOCK_BYTES", 1000)
    monkeypatch.setattr(pieces, "_ROWS_IN_A_PIECE", 31)
    assert predict_to_file(model, file, out) == (100, 0)
    assert out.read_bytes() == whole
    file.write_bytes(file.read_bytes() + b"one,cell,too many")
    with pytest.raises(taxotune.InputError, match="line 102"):
        predict_to_file(model, file, out)
    assert out.read_bytes() == whole


def test_an_endless_stream_of_texts_gets_answers(swept):
    answers = taxotune.load(swept.folder / "models/svm").stream(itertools.repeat("crash bug"))
    assert next(itertools.islice(answers, 2500, None))["labels"] == [["tech"], ["tech", "crash"]]
