"""Ray counts Apple's GPU, and cards that torch cannot use. Neither may be planned for."""

import pytest
import ray
import yaml

from taxotune.classifiers.threads import usable_cpus
from taxotune.errors import InputError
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
    monkeypatch.setattr("taxotune.trainables.gpu_memory.cuda_fault", lambda: "no kernel image")
    assert "(no kernel image), so it runs on the CPU" in take_card()[0]


def test_device_cuda_refuses_a_ray_with_no_card_and_device_cpu_takes_none(monkeypatch):
    resources = {"CPU": 4}
    monkeypatch.setattr(ray, "nodes", lambda: [{"Resources": resources}])
    monkeypatch.setattr(ray, "cluster_resources", lambda: resources)
    monkeypatch.setenv("TAXOTUNE_DEVICE", "cuda")
    with pytest.raises(InputError, match="--device cuda"):
        Hardware.of_running_ray(SweepSettings(), print)
    resources["GPU"] = 1
    monkeypatch.setenv("TAXOTUNE_DEVICE", "cpu")
    assert Hardware.of_running_ray(SweepSettings(), print).slots(1) == Slots(4, on_gpus=0)


@pytest.mark.parametrize(("most", "cards"), [(None, 1 + 8 + 3), (3, 1 + 8 + 1), (0, 1)])
def test_the_clusters_own_limit_on_workers_limits_its_cards(tmp_path, most, cards):
    kinds = {
        name: {"resources": {"GPU": gpus}, "max_workers": workers}
        for name, gpus, workers in [("head", 1, 0), ("small", 1, 3), ("large", 4, 2)]
    }
    config = {"head_node_type": "head", "max_workers": most, "available_node_types": kinds}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
    assert hardware._gpus_in_cluster_config(tmp_path / "c.yaml") == cards


def test_a_job_counts_only_the_cores_that_it_was_given(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 5, 9})
    assert usable_cpus() == 3
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    assert usable_cpus() == 2
