"""Batches of cheap trials, and work that is shared out, as they are on a cluster."""

import threading
from dataclasses import replace

import numpy as np
import pytest
import toy
import without_ray

import taxotune
from taxotune.errors import Note
from taxotune.search_spaces.ranges import Interval
from taxotune.search_spaces.space import Space
from taxotune.storage.model_folder import members_in
from taxotune.storage.records import Trial, best_trials
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.trainables import shared_cache
from taxotune.trainables.jobs import Job, JobResult
from taxotune.tuning.asha import FamilyAsha
from taxotune.tuning.batches import batch_report
from taxotune.tuning.budget import batching
from taxotune.tuning.sampler import Study


@pytest.fixture(autouse=True)
def batches_of_five(monkeypatch):
    """Their size follows from the time of a trial, which is the machine's and not the test's."""
    monkeypatch.setattr(batching, "_SECONDS_FOR_EACH_WORKER", 1000)
    monkeypatch.setattr(batching, "_MOST_TRIALS", 4)


def batches_in(sweep):
    return [name for name in (sweep.folder / "trials").names() if "-" in name]


def batch_of(curves, **details):
    """Its report, and the score that each trial was told to beat."""
    told = []

    def reports(job):
        told.append(job.to_beat)
        *early, last = curve = job.params["curve"]
        yield from (JobResult(curve=curve[: rung + 1]) for rung in range(len(early)))
        yield (
            JobResult(status=last, curve=early)
            if isinstance(last, str)
            else JobResult(status="complete", curve=curve)
        )

    first, *others = ({"curve": curve} for curve in curves)
    job = Job(
        kind="trial", trial=1, family="a", params=first, companions=tuple(others), estimate=60
    )
    return batch_report(replace(job, **details), reports), told


def test_a_batch_stops_poor_trials_at_the_bar_and_raises_the_score_to_beat():
    report, told = batch_of([[0.6, 0.7], [0.4, 0.9], [0.5, 0.6]], bars=(0.5,), to_beat=0.65)
    assert [one.curve for one in report.batch] == [[0.6, 0.7], [0.4], [0.5, 0.6]]
    assert [one.status for one in report.batch] == ["complete", "running", "complete"]
    assert told == [0.65, 0.7, 0.7]


@pytest.mark.parametrize(
    ("second", "seconds", "reported"), [("failed", 60, 2), ("interrupted", 60, 1), (0.5, 0, 1)]
)
def test_a_batch_ends_at_a_failure_and_when_its_time_is_up(second, seconds, reported):
    assert len(batch_of([[0.5], [second], [0.5]], estimate=seconds)[0].batch) == reported


def test_the_bars_of_a_batch_are_those_by_which_asha_judges():
    scores = np.random.default_rng(0).random((900, 2)).tolist()
    earlier = [Trial(trial=n, family="a", params={}, curve=curve) for n, curve in enumerate(scores)]
    for rung, bar in enumerate(bars := FamilyAsha(earlier).bars("a")):
        for change, decision in {-1e-6: "STOP", 1e-6: "CONTINUE"}.items():
            result = {"rung": 3**rung, "score": bar + change}
            assert FamilyAsha(earlier).judge("a", 900, result) == decision
    assert bars == pytest.approx(np.percentile(scores[-500:], 200 / 3, axis=0))


def test_tpe_still_finds_the_best_region_once_it_is_told_only_some_of_the_trials():
    study = Study(Space({"x": Interval(0, 1)}, {"x": 0}), seed=0, random_trials=2)
    for number, x in enumerate(np.random.default_rng(0).random(2000).tolist()):
        trial = Trial(trial=number, family="a", params={"x": x}, curve=[-abs(x - 0.8)])
        study.record(replace(trial, status="complete"))
    _, *proposed = (study.propose()["x"] for _ in range(10))
    assert np.median(np.abs(np.subtract(proposed, 0.8))) < 0.05


def test_batches_keep_the_count_of_trials_and_the_best_model_and_outlast_damage(tmp_path):
    toy.write_csv(tmp_path / "d.csv", toy.rows(60, noise=0.3))
    settings = {"families": "ridge", "trials": 40, "folds": 2}
    sweep = without_ray.create(tmp_path / "d.csv", tmp_path / "run", **settings)
    without_ray.run(sweep, workers=8)
    trials, models = sweep.trials(), sweep.family_model("ridge")
    assert len({str(t.params) for t in trials if t.counts}) == 40
    (member,) = members_in(models)
    assert member.trial == best_trials(trials)["ridge"].trial
    assert [name for name in models.names() if name.startswith("ridge")] == [member.folder]
    assert sweep.next_trial_number() == trials[-1].trial + 1
    sweep.folder.write(f"trials/{batches_in(sweep)[0]}", b"")
    with pytest.warns(Note, match="damaged"):
        assert [(t.trial, t.score) for t in sweep.trials()] == [(t.trial, t.score) for t in trials]


@pytest.mark.slow
def test_on_ray_workers_share_out_their_work_and_take_batches(shared_ray, tmp_path, monkeypatch):
    monkeypatch.setattr(batching, "_MANY_WORKERS", 2)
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
    assert batches_in(sweep)
    assert sum(trial.counts for trial in sweep.trials()) == 30
    assert "pruned" in {trial.status for trial in sweep.trials()}
