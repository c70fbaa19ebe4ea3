"""The public parts, as a researcher's own script uses them."""

import os
from typing import ClassVar

import numpy as np
import optuna
import pytest
import toy
from ray import tune
from ray.tune.search.optuna import OptunaSearch

import taxotune
from taxotune import search_spaces, trainables
from taxotune.classifiers.families import BUILT_IN
from taxotune.storage.folder import Folder
from taxotune.trainables.family_trainable import FamilyTrainable
from taxotune.trainables.own_code import packed

pytestmark = pytest.mark.filterwarnings("ignore::taxotune.errors.Note")
QUICK = {"epochs": 2, "trees": 5}


class Centroids(taxotune.Classifier):
    space: ClassVar = {"power": {"low": 1, "high": 3}}

    def fit(self, texts, labels):
        self.table = labels.T @ self.words(texts)

    def score(self, texts):
        shares = self.table / self.table.sum(axis=0).clip(min=1) * 2
        found = self.words(texts) @ (shares ** self.params["power"]).T
        return found / (1 + found)

    def words(self, texts):
        cues = toy.VOCABULARY[len(toy.FILLER) :]
        return np.array([[cue in text.split() for cue in cues] for text in texts], dtype=float)

    def save(self):
        return {"table": self.table.tobytes()}

    def restore(self, files):
        self.table = np.frombuffer(files["table"]).reshape(
            -1, len(toy.VOCABULARY) - len(toy.FILLER)
        )


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """With 200 rows in a fold, every family has several rungs."""
    return toy.write_csv(tmp_path_factory.mktemp("scripting") / "d.csv", toy.rows(420, noise=0.2))


@pytest.fixture(scope="module")
def experiment(file, encoder):
    return taxotune.Experiment(file, folds=2, encoder=encoder, cpus_per_trial=1)


def test_a_model_is_what_train_makes_and_is_saved_by_the_one_rule(experiment, file, tmp_path):
    model = experiment.fit("ridge", {"C": np.float64(2)})
    config = {"family": "ridge", "params": {"C": 2}, "folds": 2, "threads": 1}
    trained = taxotune.train(config, tmp_path / "trained", data=file)
    model.save(tmp_path / "saved")
    texts = [row.text for row in toy.rows(30, seed=4)]
    for same in (model, taxotune.load(tmp_path / "saved")):
        assert same.predict(texts, precision=0.7) == trained.predict(texts, precision=0.7)
    with pytest.raises(taxotune.InputError, match="not empty"):
        model.save(tmp_path / "trained")
    with pytest.raises(taxotune.InputError, match="Did you mean 'C'"):
        experiment.cross_validate("ridge", {"c": 1})


def test_an_encoder_is_looked_for_only_when_a_family_needs_one(file, encoder):
    experiment = taxotune.Experiment(file, folds=2, encoder="no/such-encoder")
    assert experiment.cross_validate("svm").estimate("micro_f1").value > 0.7
    with pytest.raises(taxotune.InputError, match="no/such-encoder"):
        experiment.space("kernel")


@pytest.mark.parametrize("family", BUILT_IN)
def test_both_libraries_draw_configs_that_lie_in_the_space(experiment, family):
    space = experiment.space(family)
    assert isinstance(space, search_spaces.Space)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for _ in range(5):
        trial = study.ask()
        by_optuna = space.suggest(trial)
        by_tune = {name: domain.sample() for name, domain in space.to_tune().items()}
        assert by_optuna == trial.params
        for params in (by_optuna, by_tune):
            assert all(params[name] in values for name, values in space.ranges.items())
            assert experiment.completed(family, params) == params


@pytest.mark.parametrize("family", BUILT_IN)
def test_every_family_goes_on_from_a_checkpoint_at_each_rung(family, encoder, tmp_path):
    experiment = toy.experiment(toy.dataset(toy.rows(36), folds=2), encoder)
    config = {name: QUICK[name] for name in experiment.space(family).ranges if name in QUICK}

    def started():
        # As in an actor, without the folders that Tune's own constructor makes.
        made = FamilyTrainable.__new__(FamilyTrainable)
        made._trial_info = None
        made.setup(config, experiment=experiment, family=family, own_code=packed(experiment, []))
        return made

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(os, "environ", dict(os.environ))
        whole, results = started(), []
        scores = [whole.step()["score"] for _ in whole._run.validation.rungs]
        paused = started()
        while not (results and results[-1]["done"]):
            results.append(paused.step())
            paused.save_checkpoint(checkpoint := str(tmp_path / str(len(results))))
            (paused := started()).load_checkpoint(checkpoint)
    assert [one["score"] for one in results] == scores and paused.step() == results[-1]
    assert [one["rung"] for one in results] == [3**index for index in range(len(results))]
    assert results[-1]["predict_ms"] > 0 and results[-1]["megabytes"] > 0
    assert Folder.at(checkpoint).names() == ["last_result.json"]


def test_an_optuna_pruner_stops_poor_trials(experiment):
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.RandomSampler(0),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=1),
    )
    study.enqueue_trial(experiment.space("mlp").starts[0])
    study.enqueue_trial({"epochs": 2, "learning_rate": 2e-3, "batch_size": 64})
    study.optimize(trainables.objective(experiment, "mlp"), n_trials=2)
    good, poor = study.trials
    assert (good.state.name, list(good.intermediate_values)) == ("COMPLETE", [1, 3, 9])
    assert poor.state.name == "PRUNED" and 9 not in poor.intermediate_values
    assert good.value == experiment.cross_validate("mlp", good.params).score("micro_f1")


def tuned(trainable, param_space, home, **how):
    config = tune.TuneConfig(metric="score", mode="max", reuse_actors=True, **how)
    run = tune.RunConfig(storage_path=str(home), verbose=0)
    results = tune.Tuner(
        trainable, param_space=param_space, tune_config=config, run_config=run
    ).fit()
    assert not results.errors
    return list(results)


@pytest.mark.slow
def test_a_class_and_a_metric_of_a_script_run_under_asha_and_optuna_search(
    file, shared_ray, tmp_path
):
    experiment = taxotune.Experiment(
        file, folds=2, metric=lambda gold, predicted: -(gold != predicted).mean()
    )
    space = experiment.space(Centroids)
    results = tuned(
        trainables.trainable(experiment, Centroids),
        space.to_tune(),
        tmp_path,
        num_samples=3,
        max_concurrent_trials=1,
        search_alg=OptunaSearch(points_to_evaluate=space.starts, seed=0),
        scheduler=tune.schedulers.ASHAScheduler(time_attr="rung", reduction_factor=3),
    )
    first = results[0]
    assert first.config == space.starts[0] and first.metrics["complete"]
    here = experiment.cross_validate(Centroids, first.config).score(experiment.settings.metric)
    assert first.metrics["score"] == here < 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", [tune.schedulers.HyperBandScheduler, tune.schedulers.ASHAScheduler]
)
def test_a_scheduler_stops_some_and_the_rest_score_as_if_never_paused(
    kind, experiment, shared_ray, tmp_path
):
    rates = tune.grid_search([4e-3, 3e-3, 1e-6, 2e-6, 3e-6, 4e-6])
    results = tuned(
        trainables.trainable(experiment, "bert-attention"),
        {"epochs": 3, "learning_rate": rates, "head_learning_rate": 1e-3},
        tmp_path,
        scheduler=kind(time_attr="training_iteration", max_t=4, reduction_factor=2),
    )
    complete = [one for one in results if one.metrics["complete"]]
    assert 0 < len(complete) < len(results)
    for one in complete:
        here = experiment.cross_validate("bert-attention", one.config).score("micro_f1")
        assert one.metrics["score"] == pytest.approx(here, abs=0.01)


@pytest.mark.slow
def test_a_sweep_takes_a_class_a_function_a_sampler_and_callbacks(file, shared_ray, tmp_path):
    class Noting(tune.Callback):
        scores: ClassVar = []

        def on_trial_result(self, iteration, trials, trial, result, **_):
            if trial.config.get("family") == "centroids" and result["done"]:
                self.scores.append(result["score"])

    class Highest(optuna.samplers.RandomSampler):
        def sample_independent(self, study, trial, name, distribution):
            return 3

    def sharpness(gold, scores):
        return float(scores[gold].mean())

    settings = {"metric": sharpness, "trials": 2, "folds": 2, "cpus": 1, "scheduler": "none"}
    result = taxotune.sweep(
        file,
        tmp_path / "run",
        families=[Centroids],
        sampler=Highest(),
        callbacks=[Noting()],
        **settings,
    )
    trials = taxotune.analysis.trials(result.folder)
    assert trials["power"].tolist() == [1, 3]
    assert trials["score"].tolist() == Noting.scores
    assert taxotune.predict(tmp_path / "run/models/centroids", ["crash bug"])[0]["labels"][0] == [
        "tech"
    ]


def refusal(file, tmp_path, monkeypatch, **settings):
    monkeypatch.setattr("taxotune.tuning.sweep.running_ray", lambda *_: pytest.fail("It began"))
    with pytest.raises(taxotune.InputError) as raised:
        taxotune.sweep(file, tmp_path / "run", **{"families": "svm"} | settings)
    assert not (tmp_path / "run").exists()
    return str(raised.value)


class Raises(Centroids):
    def fit(self, texts, labels):
        raise KeyError("oops")


class GivesNan(Centroids):
    def score(self, texts):
        return super().score(texts) * np.nan


class Svm(Centroids):
    pass


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"families": [Raises]}, "KeyError: 'oops'"),
        ({"families": GivesNan}, "score returned NaN"),
        ({"families": [Svm]}, "another family's name"),
        ({"families": [dict]}, "must be a taxotune.Classifier"),
        ({"metric": lambda gold: 1 / 0}, "ZeroDivisionError"),
        ({"metric": lambda gold: np.nan}, "returned nan"),
        ({"metric": lambda y_true, y_pred: 1}, "called with the keywords gold"),
        ({"metric": "no_such_module:f"}, "cannot be imported"),
        ({"sampler": optuna.samplers.GridSampler({"C": [1]})}, "sampler='grid'"),
        ({"sampler": optuna.samplers.TPESampler}, "an Optuna sampler"),
        ({"callbacks": [print]}, "ray.tune.Callback"),
    ],
)
def test_faulty_code_is_refused_before_the_search(file, tmp_path, monkeypatch, settings, cause):
    assert cause in refusal(file, tmp_path, monkeypatch, **settings)
