"""`benchmark`, and the page of the manual that leads through it."""

import re
import runpy
import shutil
import sys
from contextlib import chdir
from itertools import product
from pathlib import Path

import in_process
import looks
import numpy as np
import pandas as pd
import pytest
import toy
import yaml

import taxotune
from taxotune import analysis
from taxotune.analysis.by_trial import expected_best_table, undominated
from taxotune.storage.records import Trial

pytestmark = pytest.mark.filterwarnings("ignore::taxotune.errors.Note")
ROOT = Path(__file__).parents[2]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/research.md").read_text(), re.S)


@pytest.fixture(scope="module")
def benchmarked(tmp_path_factory):
    home = tmp_path_factory.mktemp("benchmark")
    for seed, name in enumerate(["questions", "tickets", "reviews"]):
        rows = toy.rows(70, noise=0.2, seed=seed)
        paths = [(*row.labels[0], "")[:2] for row in rows]
        frame = pd.DataFrame(paths, columns=["coarse", "fine"]).assign(label=lambda f: f["coarse"])
        frame["body" if name == "reviews" else "text"] = [row.text for row in rows]
        frame.assign(customer=np.arange(70) // 2).to_csv(home / f"{name}.csv", index=False)
    (home / "suite.yaml").write_text(blocks("yaml")[0])
    with chdir(home), pytest.MonkeyPatch.context() as monkeypatch:
        in_process.use(monkeypatch)
        (home / "shown.txt").write_text(toy.call(*blocks("sh")[0].split()[1:]).stdout)
    return home


@pytest.fixture
def home(benchmarked, tmp_path, monkeypatch):
    in_process.use(monkeypatch)
    monkeypatch.chdir(benchmarked)
    return tmp_path


def test_the_table_holds_what_each_sweep_found(benchmarked):
    results = pd.read_csv(benchmarked / "bench/results.csv")
    keys = product(["questions", "tickets", "reviews"], ["svm", "logistic", "baseline"], [0, 1])
    assert sorted(map(tuple, results[["dataset", "family", "seed"]].values)) == sorted(keys)
    assert set(results.query("family != 'baseline'")["trials"]) == {4}
    board = taxotune.report(benchmarked / "bench/sweeps/tickets/seed-1").leaderboard
    own = results.query("dataset == 'tickets' and seed == 1")
    assert own[["validation", "test"]].values == pytest.approx(
        board[["score", "test_score"]].values
    )

    tables = {file.stem: pd.read_csv(file) for file in (benchmarked / "bench/tables").iterdir()}
    means = results.pivot_table("test", "dataset", "family").round(9)
    summary = tables["summary"].set_index(["dataset", "family"])
    spread = results.groupby(["dataset", "family"])["test"].std()
    assert (summary["sd"] - spread).abs().max() < 1e-9
    ranks = means.rank(axis=1, ascending=False).mean()
    assert (tables["ranks"].set_index("family")["mean_rank"] - ranks).abs().max() < 1e-9
    pair = (
        tables["differences"]
        .query("family == 'svm' and against == 'baseline'")
        .set_index("dataset")
    )
    gains = means["svm"] - means["baseline"]
    assert pair["difference"].to_dict() == pytest.approx({**gains, "(all)": gains.mean()}, abs=1e-8)
    assert pair.loc["(all)", "high"] == pytest.approx(gains.mean() + 4.3027 * gains.sem(), abs=1e-4)
    assert set(tables["levels"].query("dataset == 'questions'")["level"]) == {1, 2}

    cell = "{mean:.3f} ± {sd:.3f}".format(**summary.loc["reviews", "svm"])
    for name in ("shown.txt", "bench/summary.md", "bench/summary.html"):
        assert cell in (benchmarked / name).read_text()
    assert cell.replace("±", r"$\pm$") in (benchmarked / "bench/summary.tex").read_text()


def test_the_page_shows_its_tables_and_a_chart_for_each_set(benchmarked, page):
    page.goto((benchmarked / "bench/summary.html").as_uri())
    assert page.locator("table").count() == page.locator("svg").count() == 3
    assert page.locator("#section-1 th").all_inner_texts()[-2:] == ["reviews", "Mean rank"]
    looks.check(page)


@pytest.mark.slow
def test_the_rest_of_the_page_runs(benchmarked, shared_ray, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(benchmarked, tmp_path / "copy"))
    exec("\n".join(blocks("python")), {})
    for model in ("svm-model", "my-svm", "my-logistic"):
        assert taxotune.predict(model, ["crash bug"])[0]["labels"] == [["tech"], ["tech", "crash"]]


def test_it_goes_on_after_an_interruption_and_takes_a_further_seed(home):
    suite = {
        "datasets": {"a": "tickets.csv"},
        "families": "ridge",
        "trials": 3,
        "folds": 2,
        "seeds": 2,
    }

    def interrupt(dataset, seed, status):
        if seed == 1 and status.elapsed:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        taxotune.benchmark(suite, home / "out", on_progress=interrupt)
    assert set(pd.read_csv(home / "out/results.csv")["seed"]) == {0}
    first = (home / "out/sweeps/a/seed-0/trials.csv").read_bytes()
    results = taxotune.benchmark(suite | {"seeds": 3}, home / "out").tables["results"]
    assert results.query("family == 'ridge'")[["seed", "trials"]].values.tolist() == [
        [0, 3],
        [1, 3],
        [2, 3],
    ]
    assert results["test"].isna().all()
    assert (home / "out/sweeps/a/seed-0/trials.csv").read_bytes() == first
    with pytest.raises(taxotune.InputError, match="another trials, 3"):
        taxotune.benchmark(suite | {"trials": 4}, home / "out")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"datasets": []}, "needs `datasets`"),
        ({"datasets": {"a": "tickets.csv", "b": "reviews.csv"}}, "datasets.b: .* no column 'text'"),
        ({"datasets": {"../a": "tickets.csv"}}, "names a folder"),
        ({"datasets": {"a": "tickets.csv", "A": "tickets.csv"}}, "letter case"),
        ({"datasets": {"a": {"test": "tickets.csv"}}}, "names no data"),
        ({"datasets": {"a": {"data": "tickets.csv", "seeds": 2}}}, "is for all sets"),
        ({"trails": 3}, "Did you mean 'trials'"),
        ({"seeds": 0}, "must be a count"),
    ],
)
def test_a_faulty_suite_is_refused_before_any_sweep(home, change, cause):
    with pytest.raises(taxotune.InputError, match=cause):
        taxotune.benchmark(
            {"datasets": {"a": "tickets.csv"}, "families": "ridge"} | change, home / "out"
        )
    assert not (home / "out").exists()


def test_a_set_that_fails_costs_the_others_nothing(home, with_plugins):
    failing = {
        "data": "tickets.csv",
        "families": "failing",
        "space": {"failing": {"fault": "memory"}},
    }
    suite = {"datasets": {"bad": failing, "good": "tickets.csv"}, "families": "ridge", "trials": 1}
    with pytest.raises(taxotune.SweepError, match="bad, seed 0: Every trial failed"):
        taxotune.benchmark(suite, home / "out")
    assert set(pd.read_csv(home / "out/results.csv")["dataset"]) == {"good"}


def trial(number, score, status="complete", **measured):
    return Trial(trial=number, family="f", params={}, status=status, curve=[score], **measured)


def test_the_expected_best_is_the_mean_maximum_of_so_many_draws():
    trials = [trial(0, 0.5), trial(1, 0.9), trial(2, 0.6), trial(3, 0.99, "pruned")]
    maxima = [list(map(max, product([0.5, 0.9, 0.6, 0.5], repeat=n))) for n in (1, 2, 3, 4)]
    table = expected_best_table(trials)
    assert table["expected_best"].tolist() == pytest.approx(list(map(np.mean, maxima)))
    assert table["sd"].tolist() == pytest.approx(list(map(np.std, maxima)))


@pytest.mark.parametrize("seed", range(5))
def test_the_pareto_front_holds_just_the_trials_that_none_beats(seed):
    points = np.random.default_rng(seed).random((40, 3))
    trials = [trial(n, -a, seconds_per_text=b, size=c) for n, (a, b, c) in enumerate(points)]
    beaten = (points[:, None] > points[None]).all(axis=2).any(axis=1)
    assert {one.trial for one in undominated(trials)} == set(np.flatnonzero(~beaten))


def example(name, *arguments, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(str(ROOT / "examples/analysis" / name), run_name="__main__")
    return capsys.readouterr().out


def test_the_examples_on_a_sweep(benchmarked, monkeypatch, capsys):
    run = benchmarked / "bench/sweeps/questions/seed-0"
    shown = example("best_configs.py", run, monkeypatch=monkeypatch, capsys=capsys)
    config = yaml.safe_load(taxotune.best(run, family="svm"))
    assert f"svm: {config['validation_score']:.3f}, the best of 4" in shown
    assert f"  C = {config['params']['C']}" in shown
    shown = example("categories_and_levels.py", run, "test", monkeypatch=monkeypatch, capsys=capsys)
    assert "micro_f1" in shown and "tech > " in shown


def test_results_by_category_and_level_are_those_of_the_saved_model(home):
    test = toy.write_csv(home / "t.csv", toy.rows(50, noise=0.3, seed=8))
    data = toy.write_csv(home / "d.csv", toy.rows(60, noise=0.2))
    taxotune.sweep(data, home / "run", test=test, families="ridge", trials=1, folds=2)
    before = {file: file.read_bytes() for file in (home / "run").rglob("*.*")}
    scored = taxotune.evaluate(home / "run/models/ridge", test)
    levels = analysis.per_level(home / "run", "test").query("family == 'ridge'")
    assert levels["micro_f1"].tolist() == [level["micro_f1"] for level in scored["levels"]]
    categories = analysis.per_category(home / "run", rows="test").query("family == 'ridge'")
    assert dict(zip(categories["category"], categories["f1"], strict=True)) == {
        " > ".join(one["label"]): one["f1"] for one in scored["categories"]
    }
    assert (
        (categories["low"] <= categories["f1"]) & (categories["f1"] <= categories["high"])
    ).all()
    assert before == {file: file.read_bytes() for file in (home / "run").rglob("*.*")}
    with pytest.raises(taxotune.InputError, match="Did you mean 'test'"):
        analysis.per_level(home / "run", rows="tests")


@pytest.mark.slow
def test_the_examples_that_train_and_explain(attention_model, monkeypatch, capsys):
    data = attention_model.parent / "d.csv"
    shown = example(
        "flat_against_hierarchical.py", data, "mlp", monkeypatch=monkeypatch, capsys=capsys
    )
    assert re.search(r"conditional against flat, level 2: [+-]0\.\d+ \(", shown)
    shown = example("choose_n.py", attention_model, data, monkeypatch=monkeypatch, capsys=capsys)
    assert int(re.search(r"n = (\d+), which marks words better", shown)[1]) in range(5, 55, 5)
