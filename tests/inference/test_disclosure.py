"""What ships holds no more than it needs, and says what it does hold."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import toy
from fastapi.testclient import TestClient

import taxotune
from taxotune.classifiers.baselines import gram
from taxotune.errors import Note
from taxotune.inference.description import described
from taxotune.inference.serving.hosts import answering_only
from taxotune.storage.files import unpack_arrays
from taxotune.storage.folder import Folder, folder_and_name

FORMAT_2 = Path(__file__).parents[1] / "store/format-2"


def arrays_in(model, name):
    (file,) = model.glob(f"*/{name}.safetensors")
    return unpack_arrays(file.read_bytes())


def everything_in(folder):
    return b"\n".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("family", ["svm", "ridge", "logistic"])
def test_a_linear_model_has_no_array_with_an_entry_for_each_text(swept, family):
    model = swept.folder / "models" / family
    arrays, width = (
        arrays_in(model, "linear"),
        taxotune.load(model).predictor.learners[0].features.width,
    )
    assert {name: array.shape for name, array in arrays.items()} == {
        "weights": (width, 8),
        "bias": (8,),
    }
    assert "Each text" not in (model / "README.md").read_text()


@pytest.mark.slow
def test_no_model_holds_a_path_or_a_checksum_of_a_text_and_configs_keep_the_path(swept, tmp_path):
    taxotune.export(swept.folder / "models/bert", tmp_path / "fast", float32=True)
    for folder in (swept.folder / "model", swept.folder / "models", tmp_path / "fast"):
        shipped = everything_in(folder)
        for private in (str(swept.folder.parent), "site-packages", "trained_on", "tested_on"):
            assert private.encode() not in shipped, private
    about = described(taxotune.load(swept.folder / "models/bert").predictor)
    assert about["members"][0]["encoder"] == "encoder"
    assert str(swept.folder.parent / "encoder") in taxotune.best(swept.folder, family="bert")


@pytest.mark.parametrize(
    ("stored", "file", "rows"),
    [("families/svm", "linear", "rows0"), ("families/kernel-int8", "kernel", "tfidf")],
)
@pytest.mark.filterwarnings("ignore:This model may hold")
def test_exporting_a_released_model_drops_its_rows_checksums_and_path(stored, file, rows, tmp_path):
    texts = FORMAT_2 / "families/texts.csv"
    assert rows in arrays_in(FORMAT_2 / stored, file)
    taxotune.export(FORMAT_2 / stored, tmp_path / "fast")
    assert rows not in arrays_in(tmp_path / "fast", file)
    assert b"trained_on" not in (shipped := everything_in(tmp_path)) and b"/encoders" not in shipped
    assert taxotune.predict(tmp_path / "fast", texts) == taxotune.predict(FORMAT_2 / stored, texts)


def test_a_large_linear_model_is_pruned_and_answers_as_before(tmp_path, monkeypatch):
    file, texts = toy.write_csv(tmp_path / "d.csv", toy.rows()), toy.rows(50, seed=1)
    whole = taxotune.train({"family": "svm", "folds": 2}, tmp_path / "whole", data=file)
    monkeypatch.setattr(gram, "_MOST_DENSE_WEIGHTS", 100)
    taxotune.train({"family": "svm", "folds": 2}, tmp_path / "pruned", data=file)
    weights = arrays_in(tmp_path / "pruned", "linear")["weights"]
    assert weights.nnz < np.count_nonzero(arrays_in(tmp_path / "whole", "linear")["weights"])
    pruned, asked = taxotune.load(tmp_path / "pruned"), [row.text for row in texts]
    np.testing.assert_allclose(pruned.predict_proba(asked), whole.predict_proba(asked), atol=0.005)


def test_what_must_keep_rows_says_so_when_it_ships(swept, tmp_path):
    with pytest.warns(Note, match="something of each training text, in its knn part"):
        taxotune.export(swept.folder / "models/knn", tmp_path / "fast")
    assert "**Each text's** hashed word counts" in (tmp_path / "fast/README.md").read_text()
    chain = shutil.copytree(FORMAT_2 / "families/svm-chain", tmp_path / "chain")
    assert (
        "**Each text's** mean word vector" in taxotune.load(chain).predictor.learners[0].discloses
    )


def test_the_key_of_a_bucket_is_used_and_never_shown():
    address = "s3://AKIA:sec/ret@bucket/run?endpoint_override=127.0.0.1:9&region=x"
    folder = Folder.at(address)
    assert str(folder / "model") == "s3://bucket/run/model?endpoint_override=127.0.0.1:9&region=x"
    assert folder.key == Folder.at(str(folder)).key == folder_and_name(address)[0].key
    assert folder.key == "AKIA:sec%2Fret@" and "AKIA" not in repr(folder)
    error = toy.call("inspect", address, expect=2).stderr
    assert "s3://bucket/run" in error and "AKIA" not in error


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost:8000", "127.0.0.1", "[::1]:80", "Api.Example:443")),
        *((host, 400) for host in ("other.example", "localhost.other.example", "[", "")),
    ],
)
def test_a_server_on_loopback_answers_only_its_own_names(host, status):
    async def app(scope, receive, send):
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": json.dumps({}).encode()})

    client = TestClient(answering_only(app, ["api.example"]))
    assert client.get("/", headers={"Host": host}).status_code == status
