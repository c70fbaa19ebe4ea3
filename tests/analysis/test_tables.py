"""The report's tables, against values worked out by hand."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from taxotune.analysis import by_category, by_level, tables
from taxotune.analysis.confusions import confusions
from taxotune.analysis.leaderboard import RankedModel
from taxotune.datasets.rows import Row
from taxotune.datasets.task import Task
from taxotune.metrics.decoding import Decoder
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.scores import Metric
from taxotune.metrics.tree_scores import from_leaves
from taxotune.storage.folder import Folder
from taxotune.storage.sweep_folder import SweepFolder

X, Y, B = ("a", "x"), ("a", "y"), ("b",)
ROWS = [Row(f"text {i}", (path,)) for i, path in enumerate([X, X, X, Y, B, B])]
TASK = Task.of(ROWS)


def ranked_model(name, paths, confidence=0.8):
    chosen = TASK.targets([Row("", (path,)) for path in paths])
    sure = np.reshape(confidence, (-1, 1))
    shares = np.where(chosen[:, TASK.tree.leaves], sure, (1 - sure) / 2)
    return RankedModel(
        name=name,
        manifest=SimpleNamespace(decoder=Decoder(), members=[SimpleNamespace(is_refitted=False)]),
        trials=[SimpleNamespace(seconds=2.0)],
        finalize_records=[],
        validation=replace(
            Predictions.of(TASK, ROWS, chosen), scores=from_leaves(np.log(shares), TASK.tree)
        ),
        test=None,
        size=3_000_000,
        metric=Metric("accuracy"),
    )


@pytest.fixture
def leaderboard():
    svm = ranked_model("svm", [X, X, Y, Y, B, X], [0.8, 0.8, 0.6, 0.8, 0.8, 0.9])
    return SimpleNamespace(
        by_name={"svm": svm, "baseline": ranked_model("baseline", [X] * 6)}, shipped=svm
    )


def test_the_leaderboard(leaderboard):
    board = tables.leaderboard_table(leaderboard)
    assert board["score"].tolist() == pytest.approx([4 / 6, 3 / 6])
    assert board["gain"].tolist() == pytest.approx([1 / 6, 0])
    # Clopper and Pearson's interval for 4 of 6.
    assert board.loc[0, ["low", "high"]].tolist() == pytest.approx([0.223, 0.957], abs=0.02)
    assert board["against_leader"].tolist() == ["leader", "tie"]
    assert board[["megabytes", "shipped"]].values.tolist() == [[3, True], [3, False]]


def test_categories_levels_and_branches(leaderboard):
    found = by_category.categories(leaderboard, TASK)
    assert found["category"].tolist() == ["a", "a > x", "a > y", "b"]
    assert found["support"].tolist() == found["examples"].tolist() == [4, 3, 1, 2]
    assert found["svm precision"].tolist() == pytest.approx([4 / 5, 2 / 3, 1 / 2, 1])
    assert found["svm recall"].tolist() == pytest.approx([1, 2 / 3, 1, 1 / 2])
    assert found["baseline f1"].tolist() == pytest.approx([8 / 10, 6 / 9, 0, 0])
    levels = by_level.levels(leaderboard).query("model == 'svm'")
    assert levels["micro_f1"].tolist() == pytest.approx([16 / 21, 5 / 6, 6 / 9])
    assert levels["accuracy"].tolist() == pytest.approx([4 / 6, 5 / 6, 4 / 6])
    branches = by_category.branches(leaderboard, TASK.taxonomy)
    assert branches[["branch", "labels", "support"]].values.tolist() == [["a", 3, 4], ["b", 1, 2]]
    assert branches["svm"].tolist() == pytest.approx([14 / 18, 2 / 3])


def test_confusions(leaderboard):
    found = confusions(leaderboard.shipped.validation, ROWS)
    assert found.values.tolist() == [
        ["a > x", "a > y", 1, "text 2", ""],
        ["b", "a > x", 1, "text 5", ""],
    ]


def test_results_by_label_frequency(leaderboard):
    task = replace(TASK, counts=(9, 0, 7, 2))
    assert [node[-1] for node in task.tree.nodes] == ["a", "b", "x", "y"]
    assert by_category.frequencies(leaderboard.shipped, task).round(2).values.tolist() == [
        ["0", 1, 2, 1.0, 0.5, 0.67],
        ["2 to 4", 1, 1, 0.5, 1.0, 0.67],
        ["5 to 19", 1, 3, 0.67, 0.67, 0.67],
    ]


def test_the_ranking_table(leaderboard):
    svm, (b, x, y) = leaderboard.shipped, map(TASK.tree.column, (B, X, Y))
    top = np.array([[x, y, b, -1, -1]] * 6)
    svm = replace(svm, validation=replace(svm.validation, top=top))
    found = tables.ranking(SimpleNamespace(by_name={"svm": svm})).set_index("metric")
    assert found["score"].to_dict() == pytest.approx(
        {"precision@1": 3 / 6, "precision@5": 1 / 5, "recall@5": 1, "ndcg@5": (3 + 0.6309 + 1) / 6},
        abs=1e-4,
    )
    assert found.loc["recall@5", ["low", "high"]].tolist() == pytest.approx([0.025 ** (1 / 6), 1])


def test_stored_scores_are_those_of_the_model(tmp_path):
    scores, sweep = (
        np.float32([[1 - 1e-6, 1e-6], [1 - 1e-4, 1e-9]]),
        SweepFolder(Folder.at(tmp_path)),
    )
    sweep.put_validation(1, scores, scores > 0.5)
    np.testing.assert_array_equal(sweep.validation(1)[0], scores)
