"""An exported model answers as its original does, and needs no torch."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import toy

import taxotune
from taxotune.classifiers.bert.mlp import Mlp
from taxotune.classifiers.families import BUILT_IN
from taxotune.classifiers.heads import HEADS
from taxotune.classifiers.learner import Context
from taxotune.classifiers.onnx import int8
from taxotune.classifiers.texts import Texts
from taxotune.datasets.task import Task
from taxotune.errors import Note
from taxotune.inference.export import quantization
from taxotune.inference.export.conversion import likely_cost
from taxotune.inference.export.networks import ExportedMlp
from taxotune.metrics.tree_scores import from_leaves

STORED = Path(__file__).parents[1] / "store/format-1"
TEXTS = STORED / "texts.csv"


@pytest.fixture(scope="module")
def ensemble(tmp_path_factory):
    """Of svm, mlp, embedding, bert and bert-attention, as the first release stored it."""
    out = tmp_path_factory.mktemp("exported") / "model"
    return out, taxotune.export(STORED / "ensemble", out, check=TEXTS)


def test_every_default_family_exports():
    assert all(family.exports for family in BUILT_IN.values() if family.searched_by_default)


@pytest.mark.slow
def test_an_ensemble_keeps_its_answers_in_int8(ensemble):
    out, figures = ensemble
    assert figures["numbers"] == "int8"
    assert figures["check"]["agreement"] == 1
    before, after = (taxotune.load(model) for model in (STORED / "ensemble", out))
    assert after.predict_proba(TEXTS).values == pytest.approx(
        before.predict_proba(TEXTS).values, abs=0.02
    )
    assert pickle.loads(pickle.dumps(after)).predict(TEXTS) == after.predict(TEXTS)


@pytest.mark.slow
def test_it_predicts_and_explains_with_no_heavy_package(ensemble):
    script = (
        "import sys, taxotune; model = taxotune.load(sys.argv[1]);"
        "assert model.predict(['refund', ''])[0]['labels'];"
        "assert model.explain(['refund my money'])[0]['method'] == 'occlusion';"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, ensemble[0]], text=True)
    heavy = {"torch", "transformers", "sklearn", "ray", "pandas", "pyarrow", "scipy.optimize"}
    assert not heavy & set(loaded.split())


def test_float32_changes_nothing_and_attention_gives_way_to_occlusion(attention_model, tmp_path):
    figures = taxotune.export(attention_model, tmp_path / "out", float32=True)
    assert (figures["numbers"], figures["int8_cost"]) == ("float32", None)
    texts = [row.text for row in toy.rows(10, seed=3)] + ["", "[SEP] crash", "refund tax " * 40]
    before, after = taxotune.load(attention_model), taxotune.load(tmp_path / "out")
    assert after.predict_proba(texts).values == pytest.approx(
        before.predict_proba(texts).values, abs=1e-4
    )
    accepted = [
        [one["accepted"] for one in m.predict(texts, precision=0.8)] for m in (before, after)
    ]
    assert accepted[0] == accepted[1]
    with pytest.raises(taxotune.InputError, match="exported"):
        after.explain(texts, method="attention")


@pytest.mark.slow
@pytest.mark.parametrize("labelled", [False, True])
def test_int8_is_given_up_where_it_costs_too_much(labelled, attention_model, tmp_path, monkeypatch):
    def ruined(weights, *arguments, rounded=int8.rounded):
        return rounded(np.roll(weights, 1, axis=0), *arguments)

    monkeypatch.setattr(int8, "rounded", ruined)
    check = toy.write_csv(tmp_path / "check.csv", toy.rows(30, seed=2)) if labelled else None
    figures = taxotune.export(attention_model, tmp_path / "out", check=check)
    assert figures["numbers"] == "float32"
    assert figures["int8_cost"] > quantization.MOST_COST
    assert not labelled or figures["check"]["original"] == figures["check"]["exported"] > 0.8


@pytest.mark.slow
def test_int8_is_kept_where_float32_is_too_large_for_a_graph(
    attention_model, tmp_path, monkeypatch
):
    def only_in_int8(original, *, int8, exported=quantization.exported):
        if not int8:
            raise taxotune.InputError("it passes 2 GiB")
        return exported(original, int8=True)

    monkeypatch.setattr(quantization, "exported", only_in_int8)
    monkeypatch.setattr(quantization, "MOST_COST", -1)
    with pytest.warns(Note, match="stays in int8.*2 GiB"):
        assert taxotune.export(attention_model, tmp_path / "out")["numbers"] == "int8"


def test_the_likely_cost_is_near_the_cost_of_simulated_noise():
    random = np.random.default_rng(0)
    task = Task.of(
        [row._replace(labels=((name,),)) for row, name in zip(toy.rows(2), "ab", strict=True)]
    )
    # A quarter of these lie within one unit of a tie.
    logits = np.column_stack([random.uniform(-4, 4, 100_000), np.zeros(100_000)])
    noisy = logits + random.normal(0, 0.3, logits.shape)
    before, after = (from_leaves(one, task.tree) for one in (logits, noisy))
    lost = before.max(axis=1) - before[np.arange(len(before)), after.argmax(axis=1)]
    assert likely_cost(before, after, task) == pytest.approx(lost.mean(), rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("multi", [False, True])
@pytest.mark.parametrize("head", HEADS)
def test_every_head_exports_with_metadata(head, multi, tmp_path):
    rows = [
        row._replace(metadata=(["ann", "bo, ann", ""][index % 3],))
        for index, row in enumerate(toy.rows(30, multi=multi))
    ]
    (vectors := tmp_path / "names.txt").write_text("ann 1 0\nbo 0.5 1\n")
    task, texts = Task.of(rows), Texts.of(rows)
    members = json.loads((STORED / "ensemble/model.json").read_text())["members"]
    params = next(member["params"] for member in members if member["family"] == "mlp")
    params |= {"head": head, "metadata_weight": 0.5, "epochs": 1}
    trained = Mlp(params, replace(Context(task), metadata_vectors=str(vectors)))
    trained.train(texts, task.targets(rows))
    for parameter in trained.network.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    exported = ExportedMlp(params, Context(task))
    exported.restore(ExportedMlp.files_from(trained, int8=True))
    for some in (texts, Texts.of(rows[2:3])):
        assert exported.score(some) == pytest.approx(trained.score(some), abs=1e-5)


@pytest.mark.parametrize("family", ["forest", "knn", "ridge"])
def test_a_sparse_model_exports_as_it_is(family, tmp_path):
    model = STORED / "sweep/models" / family
    taxotune.export(model, tmp_path / "out")
    assert taxotune.predict(tmp_path / "out", TEXTS) == taxotune.predict(model, TEXTS)


@pytest.mark.slow
def test_what_cannot_be_exported_is_named(ensemble, tmp_path):
    with pytest.raises(taxotune.InputError, match="capsule"):
        taxotune.export(STORED / "vectors/ensemble", tmp_path / "out")
    with pytest.raises(taxotune.InputError, match="exported already"):
        taxotune.export(ensemble[0], tmp_path / "out")
    with pytest.raises(taxotune.InputError, match="not empty"):
        taxotune.export(STORED / "ensemble", ensemble[0])
    assert not (tmp_path / "out").exists()
