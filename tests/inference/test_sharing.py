"""One loaded model in many threads and processes."""

import json
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import toy

import taxotune

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests/store/format-1"
TEXTS = [row.text for length in (3, 40) for row in toy.rows(4, length=length)]


@pytest.mark.parametrize(
    "name", ["ensemble", "vectors/ensemble", "sweep/models/knn", "sweep/models/forest"]
)
def test_a_pickle_needs_no_folder(name, tmp_path):
    model = taxotune.load(shutil.copytree(RELEASED / name, tmp_path / "model"))
    shutil.rmtree(tmp_path / "model")
    expected = model.predict(TEXTS)
    assert pickle.loads(pickle.dumps(model)).predict(TEXTS) == expected


def test_using_a_model_changes_nothing_in_it_so_threads_agree(attention_model):
    model = taxotune.load(attention_model)
    learner = model.predictor.learners[0]
    encoder = learner.body.encoder

    def state():
        layers = id(encoder.encoder.layer)
        return json.dumps([learner.tokenizer.to_str(), encoder.config._attn_implementation, layers])

    def use(turn):
        text = [TEXTS[turn % len(TEXTS)]]
        return model.explain(text, method="self-attention") if turn % 3 else model.predict(text)

    before, during = state(), set()
    encoder.encoder.layer[0].register_forward_hook(lambda *_: during.add(state()))
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(use, range(24)))
    assert together == list(map(use, range(24)))
    assert during == {before} == {state()}


@pytest.mark.slow
def test_the_ray_data_example_labels_every_row(tmp_path):
    model, table = RELEASED / "sweep/model", pa.table({"id": range(len(TEXTS)), "text": TEXTS})
    pq.write_to_dataset(table, tmp_path / "in")
    script = ROOT / "examples/predict_with_ray_data.py"
    command = [sys.executable, script, model, tmp_path / "in", tmp_path / "out"]
    subprocess.run(command, check=True, timeout=600)
    found = pq.read_table(tmp_path / "out").sort_by("id")
    assert found["predicted"].to_pylist() == [r["labels"] for r in taxotune.predict(model, TEXTS)]
