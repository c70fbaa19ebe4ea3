import json

import pytest
import toy
from typer.testing import CliRunner

import taxotune
from taxotune.cli.main import app
from taxotune.datasets.rows import Row


@pytest.fixture(scope="module", params=[False, True], ids=["one path", "many"])
def home(request, tmp_path_factory):
    """The model `old` never saw a greeting."""
    home, rows = tmp_path_factory.mktemp("compare"), toy.rows(120, multi=request.param)
    (home / "config.yaml").write_text("family: ridge\nfolds: 2")
    without = [row for row in rows if ("greeting",) not in row.labels]
    for name, own in {"old": without, "new": rows}.items():
        taxotune.train(home / "config.yaml", home / name, data=toy.write_csv(home / "d.csv", own))
    fresh = toy.rows(200, seed=1, multi=request.param)
    toy.write_csv(home / "test.csv", [Row("no label"), *fresh])
    return home


def run(home, *arguments):
    models = [str(home / name) for name in (*arguments[:2], "test.csv")]
    return CliRunner().invoke(app, ["compare", *models, *arguments[2:]])


def test_figures_and_rows_are_those_of_each_model_alone(home):
    found = json.loads(run(home, "old", "new", "--json", "--metric", "macro_f1").stdout)
    lines, right = toy.read_csv(home / "test.csv"), {}
    for side, model in {"a": "old", "b": "new"}.items():
        assert found[side] == pytest.approx(
            taxotune.evaluate(home / model, home / "test.csv")["macro_f1"]
        )
        taxotune.predict(home / model, home / "test.csv", home / "p.csv")
        right[side] = {
            number
            for number, one in enumerate(toy.read_csv(home / "p.csv"), start=1)
            if one["predicted"] == one["label"]
        }
    assert found["fixed"] == sorted(right["b"] - right["a"]) != []
    assert found["broken"] == sorted(right["a"] - right["b"])
    assert all(one["text"] == lines[one["row"] - 1]["text"] for one in found["changes"])
    assert 0 < found["interval"][0] < found["difference"] == found["b"] - found["a"]
    assert (found["categories"][0]["label"], found["categories"][0]["a"]) == (["greeting"], 0)
    assert found["labels_only_in"] == {"a": [], "b": [["greeting"]]}


def test_only_a_loss_beyond_noise_fails(home):
    for a, b, status, verdict in [
        ("old", "new", 0, "B is better"),
        ("new", "new", 0, "within noise"),
        ("new", "old", 1, "B is worse"),
    ]:
        done = run(home, a, b, "--fail-if-worse")
        assert done.exit_code == status and verdict in done.stdout
    assert run(home, "new", "old").exit_code == 0
    with pytest.raises(AssertionError, match="is worse") as raised:
        taxotune.compare(home / "new", home / "old", home / "test.csv", fail_if_worse=True)
    assert raised.type is taxotune.WorseModel
    assert raised.value.comparison["verdict"] == "worse"


def test_training_texts_are_left_out_or_said_to_be_unknown(home):
    models, training = (home / "old", home / "new"), home / "d.csv"
    unknown = taxotune.compare(*models, training)
    assert unknown["seen_in_training"] is None
    assert "Model B is not in its sweep" in unknown["notes"][-1]
    with pytest.raises(taxotune.InputError, match="All 120 rows repeat training texts"):
        taxotune.compare(*models, training, trained_on=training)
    notes = taxotune.compare(*models, training, trained_on=training, include_seen=True)["notes"]
    assert notes[-1] == (
        "Model B trained on 120 of these texts or their near-duplicates, which flatters it."
    )
