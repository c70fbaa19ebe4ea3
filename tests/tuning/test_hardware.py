"""Ray counts Apple's GPU, and cards that torch cannot use. Neither may be planned for."""

import pytest
import ray

from taxotune.storage.settings import SweepSettings
from taxotune.trainables.gpu_memory import take_card
from taxotune.tuning.budget.schedule import Slots
from taxotune.tuning.executors import hardware
from taxotune.tuning.executors.hardware import Hardware


@pytest.mark.parametrize("usable", [True, False])
def test_a_gpu_that_ray_reports_counts_only_if_torch_can_use_it(monkeypatch, usable):
    resources, notes = {"CPU": 4, "GPU": 1}, []
    monkeypatch.setattr(ray, "nodes", lambda: [{"Resources": resources}])
    monkeypatch.setattr(ray, "cluster_resources", lambda: resources)
    monkeypatch.setattr(hardware, "_torch_has_a_card", lambda: usable)
    found = Hardware.of_running_ray(SweepSettings(), notes.append)
    assert found.slots(1) == (Slots(3, on_gpus=1) if usable else Slots(4, on_gpus=0))
    assert ["torch cannot use" in note for note in notes] == [True] * (not usable)


def test_a_gpu_job_that_lands_on_a_cpu_says_so(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert "run on the CPU" in take_card()[0]
