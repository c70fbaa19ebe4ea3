"""What a user can ask of the search."""

import shutil
from collections import Counter
from pathlib import Path

import in_process
import numpy as np
import optuna
import pandas as pd
import pytest
import toy
import yaml
from optuna.storages.journal import JournalFileBackend, JournalStorage

import taxotune
from taxotune import analysis
from taxotune.search_spaces.ranges import Choice, Interval
from taxotune.search_spaces.space import Space
from taxotune.storage.records import Trial
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.tuning import driver
from taxotune.tuning.sampler import Study

pytestmark = pytest.mark.filterwarnings("ignore::taxotune.errors.Note")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    in_process.use(monkeypatch)
    toy.write_csv("d.csv", toy.rows(60, noise=0.2))


def swept(data="d.csv", out="run", **settings):
    taxotune.sweep(data, out, **{"folds": 2, "ensemble": False} | settings)
    return analysis.trials(out)


def test_a_grid_runs_each_combination_once_and_ends_by_itself():
    space = {"ridge": {"C": [1, 4], "char_weight": {"low": 0.1, "high": 0.35, "step": 0.1}}}
    trials = swept(sampler="GRID", space=space)
    pairs = list(zip(trials["C"], trials["char_weight"], strict=True))
    assert sorted(pairs) == [(c, weight) for c in (1, 4) for weight in (0.1, 0.2, 0.3)]
    assert set(trials["status"]) == {"complete"} and trials["word_ngrams"].nunique() == 1
    assert SweepFolder.open("run").progress().budget is None
    taxotune.resume("run", trials=3)
    assert len(analysis.trials("run")) == 6


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"low": 1, "high": 2}, "needs a list or a step for space.ridge.C"),
        ({"low": 1, "high": 4, "step": 0.001}, "3,001 configs"),
        ({"low": 1, "high": 2, "step": 0}, "step is 0"),
        ({"low": 1, "high": 2, "step": 1, "log": True}, "both step and log"),
    ],
)
def test_a_range_that_makes_no_grid_is_refused(given, cause):
    with pytest.raises(taxotune.InputError, match=cause):
        swept(sampler="grid", space={"ridge": {"C": given}})


def test_a_sampler_keeps_to_the_steps():
    space = {"ridge": {"C": {"low": 0.5, "high": 2.5, "step": 0.7}}}
    assert set(swept(families="ridge", space=space, trials=9)["C"]) == {0.5, 1.2, 1.9}


def test_random_search_has_no_portfolio_and_repeats_by_its_seed():
    runs = [
        swept(out=f"run{n}", families="svm,ridge", sampler="random", trials=6, seed=seed)
        for n, seed in enumerate([0, 0, 1])
    ]
    first, again, other = (trials[["family", "C"]].values.tolist() for trials in runs)
    assert first == again != other
    experiment = taxotune.Experiment.open("run0")
    starts = [
        [name, one["C"]] for name in ("svm", "ridge") for one in experiment.space(name).starts
    ]
    assert not [trial for trial in first if trial in starts]


def test_families_get_equal_trials_also_after_a_resume():
    space = {"knn": {"neighbours": 50, "sharpness": 0}}
    trials = swept(families="ridge,knn", space=space, trials_per_family=3)
    assert Counter(trials["family"]) == {"ridge": 3, "knn": 3}
    taxotune.resume("run", trials=2)
    assert Counter(analysis.trials("run")["family"]) == {"ridge": 4, "knn": 4}


@pytest.mark.parametrize(("scheduler", "stops"), [("asha", True), ("none", False)])
def test_only_asha_stops_trials(scheduler, stops):
    toy.write_csv("d.csv", toy.rows(420, noise=0.4))
    space = {"knn": {"char_weight": 0, "neighbours": {"low": 1, "high": 9}}}
    trials = swept(families="knn", space=space, trials=8, scheduler=scheduler)
    assert ("pruned" in set(trials["status"])) == stops


def test_seeds_run_without_a_budget_and_are_those_that_a_script_gets():
    swept(families="forest", space={"forest": {"trees": 3}}, trials=1, seeds=3, seed=7)
    table = analysis.seeds("run").query("family == 'forest'")
    assert table["seed"].tolist() == [7, 8, 9] and table["score"].nunique() > 1
    experiment = taxotune.Experiment.open("run")
    params = analysis.best_configs("run")["forest"]["params"]
    assert experiment.cross_validation("forest", params, seed=9).run() == table["score"].iloc[-1]


def test_groups_stay_in_one_fold_so_that_an_author_gives_no_label_away():
    random = np.random.default_rng(0)
    authors = np.repeat(np.arange(24), 6)
    texts = [f"{' '.join(random.choice(toy.FILLER, 8))} signed{chr(97 + a) * 6}" for a in authors]
    labels = random.permutation(np.arange(24) % 2)[authors]
    frame = pd.DataFrame({"text": texts, "label": labels, "Author": [f"A{a}" for a in authors]})
    frame.loc[::2, "Author"] = frame["Author"].str.lower() + " "
    frame.to_csv("d.csv", index=False)
    frame[["text", "label"]].assign(text=frame["text"].str[::-1]).to_csv("t.csv", index=False)
    assert swept(out="leaky", families="ridge", trials=1)["score"][0] > 0.9
    assert swept(families="ridge", trials=1, group="author", test="t.csv")["score"][0] < 0.7
    data = SweepFolder.open("run").data
    assert pd.Series(data.split.fold_of_row).groupby(authors).nunique().max() == 1
    predictions = taxotune.Experiment.open("run").cross_validate("ridge")
    assert predictions.estimate("accuracy").texts == 24
    assert taxotune.evaluate("run/model", "t.csv")["rows"] == 144
    with pytest.raises(taxotune.InputError, match="no label occurs in two groups"):
        swept(out="other", group="label")


@pytest.mark.slow
@pytest.mark.parametrize("multi", [False, True])
def test_thresholds_follow_a_metric_and_the_model_needs_no_module(multi):
    toy.write_csv("d.csv", toy.rows(240, multi=multi, noise=0.5))
    toy.write_csv("t.csv", toy.rows(120, multi=multi, noise=0.5, seed=3))
    Path(f"costs_{multi}.py").write_text(
        "def Cost(gold, predicted, labels):\n"
        "    at = labels.index('greeting')\n"
        "    missed = gold[:, at] & ~predicted[:, at]\n"
        "    return -(30 * missed + (gold != predicted).sum(axis=1)).mean()\n"
    )
    line = ["--families", "ridge,logistic", "--trials", 2, "--folds", 2, "--test", "t.csv"]
    toy.call("sweep", "d.csv", "--out", "plain", *line)
    shown = toy.call(
        "sweep", "d.csv", "--out", "run", *line, "--metric", f"costs_{multi}:Cost"
    ).stdout
    assert f"Test costs_{multi}:Cost: -" in shown

    def greetings(run):
        return sum(
            ["greeting"] in one["labels"] for one in taxotune.predict(f"{run}/model", "t.csv")
        )

    with pytest.MonkeyPatch.context() as elsewhere:
        elsewhere.setattr("taxotune.metrics.functions.function_named", None)
        assert greetings("run") > 1.5 * greetings("plain")
    board = taxotune.report("run").leaderboard
    assert (board["low"] < board["score"]).all() and (board["score"] < board["high"]).all()
    found = taxotune.compare("plain/model", "run/model", "t.csv", metric=f"costs_{multi}:Cost")
    assert found["b"] == pytest.approx(board.query("shipped")["test_score"].item())
    assert found["difference"] > 0


def test_a_choice_that_always_fails_is_soon_avoided(with_plugins):
    space = {"failing": {"fault": ["none", "memory"], "seconds": 0}}
    trials = swept(families="failing", space=space, trials=20, seed=1)
    counts = Counter(trials["status"])
    assert counts["complete"] == 20 and counts["failed"] == 3


def test_the_sampler_keeps_to_a_limit_that_better_scores_break():
    space = Space({"x": Interval(0, 1), "kind": Choice(("a", "b"))}, {"x": 0.1})
    over = {}
    for name, excess in {
        "free": lambda _: 0,
        "limited": lambda t: max(0, t.params["x"] - 0.4),
    }.items():
        study = Study(space, seed=0, random_trials=6, excess=excess)
        drawn = []
        for number in range(40):
            drawn.append(params := study.propose())
            study.record(
                Trial(
                    trial=number, family="f", params=params, status="complete", curve=[params["x"]]
                )
            )
        over[name] = np.mean([params["x"] > 0.6 for params in drawn[10:]])
    assert over["limited"] < 0.25 and over["free"] > 0.7


def test_a_size_limit_decides_what_ships_and_best_chooses_afterwards():
    trials = swept(families="ridge", trials=6, space={"ridge": {"char_weight": [0.9, 0]}}, seed=1)
    assert (trials[["predict_ms", "megabytes"]] > 0).all().all()
    small, large = (trials[trials["char_weight"] == weight] for weight in (0, 0.9))
    limit = int(1e6 * (small["megabytes"].max() + large["megabytes"].min()) / 2)
    config = yaml.safe_load(
        toy.call("best", "run", "--max-size", f"{limit}B", "--family", "ridge").stdout
    )
    assert config["validation_score"] == small["score"].max()
    assert taxotune.train(config, "model").predictor.manifest.members[0].params == config["params"]
    assert "No trial keeps" in toy.call("best", "run", "--max-size", "1kB", expect=2).stderr

    swept(out="small", families="ridge,svm", trials=6, max_size=limit, ensemble=True)
    assert sum(file.stat().st_size for file in Path("small/model").glob("*/*")) <= limit
    with pytest.raises(taxotune.SweepError, match="No model keeps to --max-size"):
        swept(out="tiny", families="ridge", trials=1, max_size="10B")


def test_the_tables_the_journal_and_tensorboard_are_current_while_it_runs(monkeypatch):
    monkeypatch.setattr(driver, "_SECONDS_BETWEEN_JOURNALS", 0)
    monkeypatch.setattr(driver, "_SECONDS_BETWEEN_UPDATES", 0)
    monkeypatch.setattr(driver, "_SHARE_FOR_UPDATES", np.inf)
    seen, dashboard = [], []

    def watch(status):
        if status.trials_done and Path("run/studies.log").exists():
            # It stays open, and reads on from where it was.
            dashboard[:] = dashboard or [JournalStorage(JournalFileBackend("run/studies.log"))]
            in_journal = optuna.load_study(study_name="ridge", storage=dashboard[0]).trials
            runs = list(Path("run/tensorboard").glob("ridge-*"))
            done = analysis.trials("run").query("status == 'complete'")
            assert len(done) == len(runs) == status.trials_done
            assert "ridge" in set(analysis.per_level("run")["family"])
            seen.append((status.trials_done, len(in_journal)))

    swept(families="ridge", trials=4, loggers="tensorboard", on_progress=watch)
    assert {done for done, _ in seen} == {1, 2, 3, 4}
    assert all(done - 1 <= logged <= done for done, logged in seen) and seen[-1] == (4, 4)


def test_a_released_sweep_has_a_pareto_front_of_its_kept_models(pytestconfig):
    stored = shutil.copytree(pytestconfig.rootpath / "tests/store/format-1/sweep", "old")
    front = analysis.pareto_front(stored)
    assert front["score"].is_monotonic_decreasing and front["megabytes"].notna().all()
    assert (
        yaml.safe_load(taxotune.best(stored, max_size="1GB"))["validation_score"]
        == front["score"][0]
    )
