"""Many trials, and work that is shared out, as they are on a cluster."""

import threading
from dataclasses import replace

import numpy as np
import pytest
import toy
from scipy.spatial.distance import pdist

import taxotune
from taxotune.search_spaces.ranges import Interval
from taxotune.search_spaces.space import Space
from taxotune.storage.records import Trial
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.trainables import shared_cache
from taxotune.tuning.budget import planner
from taxotune.tuning.sampler import Study


def test_tpe_still_finds_the_best_region_once_it_is_told_only_some_of_the_trials():
    study = Study(Space({"x": Interval(0, 1)}, {"x": 0}), seed=0, random_trials=2)
    for number, x in enumerate(np.random.default_rng(0).random(2000).tolist()):
        trial = Trial(trial=number, family="a", params={"x": x}, curve=[-abs(x - 0.8)])
        study.record(replace(trial, status="complete"))
    _, *proposed = (study.propose()["x"] for _ in range(10))
    assert np.median(np.abs(np.subtract(proposed, 0.8))) < 0.05


@pytest.mark.slow
def test_on_ray_workers_share_out_their_work(shared_ray, tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "_MANY_WORKERS", 2)
    texts, made = [str(n) for n in range(1100)], []
    everyone_has_a_piece = threading.Barrier(4, timeout=60)

    def numbers(own):
        made.extend(own)
        everyone_has_a_piece.wait()
        return (
            np.array([[float(text)] * 2 for text in own])
            if "0" not in own
            else np.zeros((len(own), 1))
        )

    def want(cache):
        cache.begin_job(pooled=True)
        found.append(cache.get_by_rows("key", texts, numbers))

    import ray

    actor, found = (
        ray.remote(shared_cache.SharedCacheActor).options(num_cpus=0).remote([], 2**20),
        [],
    )
    threads = [
        threading.Thread(target=want, args=[shared_cache.SharedCache(actor)]) for _ in range(5)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(made) == sorted(texts)
    assert [matrix.tolist() for matrix in found] == 5 * [
        [[n * (n >= 275)] * 2 for n in range(1100)]
    ]
    toy.write_csv(tmp_path / "d.csv", toy.rows(600, noise=0.3))
    taxotune.sweep(
        tmp_path / "d.csv",
        tmp_path / "run",
        families="ridge",
        trials=30,
        folds=2,
        cpus_per_trial=1,
    )
    sweep = SweepFolder.open(tmp_path / "run")
    assert sum(trial.counts for trial in sweep.trials()) == 30
    assert "pruned" in {trial.status for trial in sweep.trials()}


def test_trials_that_run_at_once_are_spread_out():
    def spread(seed, is_taken):
        space = Space({"x": Interval(0, 1), "y": Interval(0, 1)}, {"x": 0, "y": 0})
        study, proposed = Study(space, seed=seed, random_trials=2), []
        for x, y in np.random.default_rng(seed).random((20, 2)).tolist():
            trial = Trial(trial=0, family="a", params={"x": x, "y": y}, curve=[-abs(x - y) - x])
            study.record(replace(trial, status="complete"))
        study.starts.clear()
        for _ in range(12):
            proposed.append(study.propose())
            if is_taken:
                study.take(proposed[-1])
        for params in proposed:
            study.record(Trial(trial=0, family="a", params=params, status="interrupted"))
        assert study.propose()
        return pdist([list(params.values()) for params in proposed]).mean()

    running, unseen = (np.mean([spread(seed, on) for seed in range(4)]) for on in (True, False))
    assert running > 1.15 * unseen
