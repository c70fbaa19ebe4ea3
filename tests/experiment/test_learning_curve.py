import json
import time

import numpy as np
import pytest
import toy
from scipy.sparse import csr_array
from scipy.special import expit

from taxotune.classifiers.baselines.linear import Ridge
from taxotune.classifiers.families import family_named
from taxotune.experiment import learning_curve as curves
from taxotune.metrics.bootstrap import Estimate
from taxotune.metrics.scores import Metric


def validated(multi=False, metric="micro_f1"):
    experiment = toy.experiment(toy.dataset(toy.rows(120, multi=multi, length=12)), metric=metric)
    params = family_named("ridge").space(experiment.profile).starts[0]
    return experiment, params, experiment.cross_validate("ridge", params)


def curve_of(run, seconds=600):
    experiment, params, predictions = run
    deadline = time.monotonic() + seconds
    return curves.learning_curve(experiment, "ridge", params, predictions.scores, deadline)


@pytest.mark.parametrize(("multi", "metric"), [(False, "macro_f1"), (True, "ndcg@3")])
def test_the_curve_rises_to_the_trials_own_score(multi, metric):
    run = validated(multi, metric)
    curve = json.loads(json.dumps(curve_of(run)))
    points, forecast = curve["points"], curve["forecast"]
    assert [point["rows"] for point in points] == [10, 20, 40, 80]
    assert (
        points[0]["score"] + 0.1
        < points[-1]["score"]
        == pytest.approx(run[-1].score(Metric.parse(metric)))
    )
    assert all(point["low"] <= point["score"] <= point["high"] for point in points)
    assert forecast["rows"] == 240 and forecast["score"] <= 1
    assert 0 <= forecast["gain_low"] <= forecast["gain"] <= forecast["gain_high"]


def test_it_stops_at_its_time_with_the_folds_that_are_done(monkeypatch):
    run, now = validated(), [0.0]

    def slow_fit(*arguments, fit=Ridge.fit):
        now[0] += 1
        fit(*arguments)

    monkeypatch.setattr(Ridge, "fit", slow_fit)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    assert curve_of(run, 7)["judged_on"] == 80
    assert now[0] == 6
    assert curve_of(run, 1.5) is None


@pytest.mark.parametrize(("slope", "gain"), [(0.5, expit(2) - expit(1.5)), (-0.2, 0)])
def test_the_forecast_goes_on_along_the_curve_and_never_down(slope, gain):
    scores = expit(1 + slope * np.arange(-3, 1))
    estimates = [Estimate(score, np.full((1, 10), score), 100) for score in scores]
    forecast = curves._forecast(np.array([50, 100, 200, 400]), estimates, 800)
    assert forecast["gain"] == pytest.approx(gain)


def test_a_part_of_the_rows_has_its_share_of_each_label():
    targets = np.eye(3, dtype=bool)[[0] * 80 + [1] * 16 + [2] * 8]
    assert targets[curves._even_order(csr_array(targets), 0)[:26]].sum(0).tolist() == [20, 4, 2]
