"""A sweep says what it could not do, and a helper that fails does not take it down."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import in_process
import numpy as np
import pytest
import toy
from huggingface_hub import constants

import taxotune
from taxotune.classifiers import families
from taxotune.errors import Note
from taxotune.experiment.ensemble import Candidate, fit_ensemble
from taxotune.metrics.decoder_fit import cross_fit_parts
from taxotune.metrics.scores import Metric
from taxotune.search_spaces.encoders import encoder_file
from taxotune.storage.folder import FORMAT
from taxotune.storage.model_folder import Member
from taxotune.storage.records import Trial
from taxotune.storage.settings import SweepSettings
from taxotune.tuning import sweep as sweeping
from taxotune.tuning.executors import ray_start
from taxotune.tuning.mlflow_log import MlflowLog


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return toy.write_csv("d.csv", toy.rows(60, noise=0.2))


def test_an_unmet_time_limit_exits_1_and_names_the_quickest(file, monkeypatch):
    in_process.use(monkeypatch)
    arguments = "--families", "ridge", "--trials", 1, "--max-predict-time", "0.001ms"
    error = toy.call("sweep", file, "--out", "run", *arguments, expect=1).stderr
    (quickest,) = sweeping.SweepFolder.open("run").shipment().families
    assert (
        f"No model keeps to --max-predict-time, 0.001 ms a text. The quickest is {quickest}"
        in error
    )
    toy.call("resume", "run", expect=1)


def test_without_a_budget_it_says_why_seeds_were_not_rerun(file):
    space = {"forest": {"trees": 3}}
    sweep = in_process.create(file, "run", families="forest", space=space, trials=1, folds=2)
    in_process.run(sweep)
    assert "only a sweep with a --budget" in sweep.finalize_records()["forest"].skipped["seeds"]


def test_an_ensembles_ranking_of_a_row_owes_nothing_to_that_rows_label():
    data, random = toy.dataset(toy.rows(90, multi=True)), np.random.default_rng(0)
    gold = data.task.targets([data.rows[row] for row in data.split.validation_rows()])
    member = Member(folder="f", family="f", params={"decoding": "threshold"}, seed=0, threads=1)
    noisy = [0.3 * gold + 0.7 * random.random(gold.shape) for _ in range(3)]
    candidates = [Candidate("f", member, scores.astype(np.float32), 0) for scores in noisy]
    part, changed = cross_fit_parts(len(gold), data.validation_task)[0], gold.copy()
    changed[part] = gold[part][::-1]
    first, second = (
        fit_ensemble(
            candidates, labels, data.validation_task, Metric.parse("ndcg@3")
        ).predictions.top
        for labels in (gold, changed)
    )
    assert (first[part] == second[part]).all() and (first != second).any()


def test_train_gives_the_notes_and_keeps_the_limit_of_a_sweep(file, monkeypatch):
    with open(file, "a") as more:
        print("not labelled yet,[]", file=more)
    with pytest.warns(Note, match="Skipped 1 row: an empty list"):
        taxotune.train({"family": "ridge", "folds": 2}, "model", data=file)
    monkeypatch.setattr(families, "MAX_DENSE_CELLS", 10)
    monkeypatch.setattr("taxotune.experiment.train.Experiment", None)
    with pytest.raises(taxotune.InputError, match="over the limit of 10"):
        taxotune.train({"family": "ridge"}, "other", data=file)


def test_mlflow_that_refuses_warns_once_and_is_asked_no_more(monkeypatch):
    asked = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(401)
            self.end_headers()
            self.wfile.write(json.dumps({"error_code": "UNAUTHENTICATED"}).encode())

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:pass@127.0.0.1:{server.server_port}")
        with pytest.warns(Note, match="MLflow failed") as warned:
            log = MlflowLog(SweepSettings(), "run")
            log.trial_reported(Trial(trial=1, family="svm", params={}, status="failed"))
            log.sweep_ended(None)
        server.shutdown()
    assert len(asked) == len([one for one in warned if one.category is Note]) == 1


def test_a_ray_that_is_late_gets_more_tries_then_one_message_and_a_free_folder(file, monkeypatch):
    import ray

    late = Mock(side_effect=Exception("The current node timed out during startup."))
    for name, stand_in in {"init": late, "shutdown": Mock(), "is_initialized": bool}.items():
        monkeypatch.setattr(ray, name, stand_in)
    arguments = "sweep", file, "--families", "ridge", "--trials", 1, "--out", "run"
    (line,) = toy.call(*arguments, expect=1).stderr.splitlines()
    assert "Ray did not start" in line and late.call_count == ray_start._ATTEMPTS
    in_process.use(monkeypatch)
    toy.call(*arguments)


def test_a_file_that_the_hub_could_not_be_asked_for_is_not_taken_to_be_absent(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    revision = "a" * 40
    with pytest.raises(taxotune.InputError, match=r"modules.json .* cannot be reached"):
        encoder_file("some/encoder", revision, "modules.json")
    (known_absent := tmp_path / f"models--some--encoder/.no_exist/{revision}").mkdir(parents=True)
    (known_absent / "modules.json").touch()
    assert encoder_file("some/encoder", revision, "modules.json") is None


def test_settings_state_todays_format():
    assert SweepSettings().format == FORMAT


def test_a_mirror_that_answers_a_bare_404_has_no_such_file(tmp_path, monkeypatch):
    class Mirror(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(404)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        assert encoder_file("some/encoder", "a" * 40, "tokenizer.json") is None
        server.shutdown()
