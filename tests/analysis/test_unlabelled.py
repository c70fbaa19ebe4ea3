from dataclasses import replace

import numpy as np
import pytest
import toy

from taxotune.analysis.unlabelled import unlabelled_verdict
from taxotune.datasets.rows import Row
from taxotune.storage.folder import Folder
from taxotune.storage.records import Progress, Trial
from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import SweepFolder


@pytest.fixture
def sweep(tmp_path):
    rows = [Row(f"text {number}", (("ab"[number % 2],),)) for number in range(100)]
    data = replace(toy.dataset(rows), unlabelled=[Row("one"), Row("two")])
    made = SweepFolder(Folder.at(tmp_path))
    made.create(SweepSettings(metric="accuracy"), [], data, Progress())
    return made


def trial_with(sweep, number, wrong, **params):
    data = sweep.data
    labels = data.task.targets(data.rows)[data.split.validation_rows()]
    labels[:wrong] = ~labels[:wrong]
    sweep.put_validation(number, labels.astype(np.float32), labels)
    params["decoding"] = "level"
    curve = [1 - wrong / 100]
    return Trial(trial=number, family="kernel", params=params, status="complete", curve=curve)


def test_the_gain_is_measured_against_the_same_encoder_without_them(sweep):
    plain = trial_with(sweep, 1, 30, encoder="small", unlabelled_weight=0.0)
    helped = trial_with(sweep, 2, 20, encoder="small", unlabelled_weight=0.2)
    larger = trial_with(sweep, 3, 10, encoder="large", unlabelled_weight=0.0)
    (line,) = unlabelled_verdict(sweep, [plain, helped, larger], [larger])
    assert line.startswith("The 2 unlabelled texts gave kernel +10.0 points on validation (+4")
    assert line.endswith("The shipped model does without them.")
    assert unlabelled_verdict(sweep, [plain, helped], [helped])[0].endswith("uses them.")
    assert "were not tried" in unlabelled_verdict(sweep, [plain], [plain])[0]
