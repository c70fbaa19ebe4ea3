"""The planner on a simulated clock, with made-up families and no training."""

import heapq
import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import toy

from taxotune.classifiers.families import Family
from taxotune.experiment.dataset import profile_of
from taxotune.search_spaces.ranges import Choice, Interval
from taxotune.search_spaces.space import Cost, Space
from taxotune.storage.records import FinalizeRecord, Trial
from taxotune.trainables.gpu_memory import trials_a_card
from taxotune.tuning.asha import FamilyAsha
from taxotune.tuning.budget.family_state import CostContext, FamilyState
from taxotune.tuning.budget.planner import Planner
from taxotune.tuning.budget.schedule import Schedule
from taxotune.tuning.prepared import SearchedFamily
from taxotune.tuning.sampler import Study

DATA = toy.dataset(toy.rows(60), folds=2)
SPACE = Space(
    {"x": Interval(0, 1), "size": Choice((1.0, 0.25))},
    {"x": 0.5, "size": 1.0},
    [],
    [{"size": 0.25}],
)


def arm_of(name, family, costs, space=SPACE, **details):
    study = Study(space, seed=0, random_trials=1000)
    return FamilyState(SearchedFamily(name, name, family, space, **details), study, costs)


def simulate(
    families, deadline, *, slower=1.0, asked_for=(), trials=None, space=SPACE, scoring=0, workers=2,
    ends_early=False, test_rows=0, rows=30,
):  # fmt: skip
    """`families` gives each one's score, seconds for a run, and any seconds of shared work.

    That is what the planner is told. A job really takes `slower` times as long, give or take a
    tenth, whatever the planner estimated. Returns (end, job with its real seconds), and notes.
    """
    now, events, done, notes, states, set_up = 0.0, [], [], [], {}, set()
    profile = replace(profile_of(DATA, [], gpu=False, threads=1), rows=rows)
    costs, random = CostContext(profile, DATA.split, test_rows), np.random.default_rng(0)
    costs.validation_rows = 1000
    for name, (_, seconds, *setup) in families.items():
        cost = Cost(seconds, sum(setup), "key" * len(setup), scoring=scoring * (seconds > 20))
        family = Family(
            "",
            None,
            lambda p, on, cost=cost: replace(
                cost, run=cost.run * p["size"] * min(1, on.rows / rows)
            ),
            True,
            slow=seconds > 20,
            pretrained="encoder" if seconds > 20 and name != "large" else None,
            scout="scout" if name == "dear" else None,
        )
        states[name] = arm_of(name, family, costs, space, asked_for=name in asked_for)
    planner = Planner(Schedule(states, lambda: now, deadline), trials, notes.append, 1, ends_early)

    def real_seconds(job):
        _, run, *setup = families[job.family]
        run, a_text = run * job.params["size"], scoring * (run > 20)
        if job.kind == "trial":
            seconds = 0.3 + 2 * (
                run * job.params.get("row_share", 1) + sum(setup) * (job.family not in set_up)
            )
            set_up.add(job.family)
        else:
            by_step = {"refit": run + sum(setup), "speed": 0.5 + 200 * a_text}
            by_step |= {"test": test_rows * a_text, "seeds": 4 * run, "learning curve": 2 * run}
            seconds = sum(by_step.get(step, 0) for step in job.steps)
        return slower * seconds * random.uniform(0.9, 1.1)

    while True:
        while job := planner.next_job({False: workers, True: 0}):
            seconds = real_seconds(job)
            if job.kind == "trial" and now + seconds > deadline - job.reserve_seconds:
                # It finds that out from its pace, and gives up.
                seconds, job = min(seconds, 2), replace(job, steps={"gave up": seconds})
            heapq.heappush(events, (now + seconds, job.trial, job.kind, seconds, job))
        if not events:
            return done, notes + [planner.ending()] * ends_early
        now, *_, seconds, job = heapq.heappop(events)
        planner.table.ended(job)
        done.append((now, replace(job, estimate=seconds)))
        state, score = states[job.family], families[job.family][0] + 0.01 * job.params["x"]
        if job.kind == "final":
            state.final = FinalizeRecord(
                trial=job.trial, refitted="refit" in job.steps, texts_per_second=1
            )
        else:
            trial = Trial(trial=job.trial, family=job.family, params=job.params, curve=[score])
            trial = replace(trial, status="complete", seconds=seconds)
            if short := job.steps.get("gave up"):
                trial = replace(trial, status="interrupted", curve=[], seconds_short=short)
            state.record(replace(trial, estimate=state.work(job.params)))


def time_spent(done, family):
    return sum(job.estimate for _, job in done if job.family == family)


@pytest.mark.parametrize("slower", [0.5, 1, 2.5])
def test_the_budget_is_used_and_kept_and_the_leader_is_refitted(slower):
    done, _ = simulate(
        {"weak": (0.6, 1), "strong": (0.8, 2), "slow": (0.7, 30)}, 600, slower=slower
    )
    assert 540 < done[-1][0] <= 600
    last = next(job for _, job in reversed(done) if job.family == "strong" and job.kind == "final")
    assert "refit" in last.steps
    assert time_spent(done, "strong") > 8 * time_spent(done, "weak")


def test_a_long_last_job_of_a_weak_family_runs_and_idles_nobody():
    families = {"a": (0.8, 2), "b": (0.79, 2), "c": (0.78, 2), "weak": (0.4, 25)}
    done, _ = simulate(families, 600, scoring=0.5)
    assert {job.family for _, job in done if job.kind == "final"} == set(families)
    assert sum(time_spent(done, family) for family in families) > 0.95 * 2 * 600


def test_a_lone_worker_refits_the_leader_before_a_first_trial_that_may_overrun():
    families = {"quick": (0.9, 1), "slow": (0.6, 60), "slower": (0.6, 62)}
    done, _ = simulate(families, 300, slower=1.25, workers=1)
    assert {job.family for _, job in done if job.kind == "trial"} == set(families)
    assert any("refit" in job.steps and job.family == "quick" and end < 300 for end, job in done)


@pytest.mark.parametrize("deadline", [160, 180, 200])
def test_a_refitted_model_is_not_given_up_for_a_trial_that_leaves_no_time_for_another(deadline):
    done, _ = simulate({"quick": (0.9, 0.5, 30), "slow": (0.6, 35)}, deadline, workers=1)
    assert [
        "refit" in job.steps for _, job in done if (job.family, job.kind) == ("quick", "final")
    ][-1]


def test_the_cheapest_family_starts_first_and_every_family_starts():
    done, _ = simulate({"slow": (0.5, 30), "mid": (0.5, 3), "quick": (0.9, 1)}, 400)
    first = {job.trial: job.family for _, job in done if job.trial <= 3}
    assert first == {1: "quick", 2: "mid", 3: "slow"}


def test_a_trial_that_cannot_fit_is_cut_down_or_skipped_with_a_reason():
    done, notes = simulate({"quick": (0.6, 1), "slow": (0.9, 100), "huge": (0.9, 300)}, 300)
    assert {job.params["size"] for _, job in done if job.family == "slow"} == {0.25}
    assert time_spent(done, "huge") == 0
    assert [note.partition(":")[0] for note in notes] == ["Skipped huge"]
    assert time_spent(simulate({"huge": (0.9, 300)}, 300, asked_for=["huge"])[0], "huge") > 0


def test_a_dear_family_gets_its_trial_only_where_its_scout_comes_near_or_the_user_asks():
    def run(scout, **keywords):
        families = {"quick": (0.6, 1), "scout": (scout, 5), "dear": (0.7, 100)}
        done, notes = simulate(families, 600, **keywords)
        return time_spent(done, "dear"), notes

    assert run(0.55)[0] > 300
    assert run(0.3, asked_for=["dear"])[0] > 300
    spent, (note,) = run(0.3)
    assert spent == 0
    assert "Skipped dear" in note and "scout trails by 30 points" in note


@pytest.mark.parametrize(("edge", "runs"), [(0.1, True), (-0.04, False)])
def test_a_family_is_expected_to_score_its_usual_edge_over_its_scout(edge, runs, monkeypatch):
    monkeypatch.setattr("taxotune.tuning.budget.family_state.edge_over_scout", lambda _: edge)
    done, notes = simulate({"quick": (0.6, 1), "scout": (0.48, 5), "dear": (0.7, 100)}, 600)
    assert (time_spent(done, "dear") > 0) == runs
    assert any("scout trails" in note for note in notes) != runs


def test_a_family_on_its_own_may_take_more_of_the_budget():
    done, _ = simulate({"alone": (0.6, 20)}, 200)
    assert done[0][1].params["size"] == 1
    assert done[-1][0] > 170


def test_trials_are_counted_exactly_and_a_small_space_runs_out():
    def configs(done):
        return [(job.family, *job.params.values()) for _, job in done if job.kind == "trial"]

    families = {"a": (0.6, 1), "b": (0.6, 2)}
    assert len(set(configs(simulate(families, math.inf, trials=17)[0]))) == 17
    small = SPACE.overridden({"x": [0.1, 0.2]}, "")
    found = configs(simulate(families, math.inf, trials=17, space=small)[0])
    assert len(set(found)) == len(found) == 8


@pytest.mark.parametrize("slower", [1, 2])
@pytest.mark.parametrize("workers", [1, 2])
def test_the_leader_gets_its_refit_and_its_test_score(slower, workers):
    families = {"quick": (0.6, 1), "strong": (0.8, 25)}
    done, _ = simulate(families, 600, slower=slower, workers=workers, scoring=0.02, test_rows=2000)
    end, last = [(end, job) for end, job in done if job.family == "strong"][-1]
    assert end <= 600
    assert {"refit", "test"} <= set(last.steps)


def test_data_too_large_for_the_budget_gives_a_model_on_some_rows_and_says_what_all_would_take():
    one_config = SPACE.overridden({"size": 1.0, "x": 0}, "")
    done, notes = simulate({"large": (0.9, 200)}, 100, space=one_config, rows=100_000)
    (end, job), *_ = done
    assert end < 60
    assert 0.05 < job.params["row_share"] < 0.12
    assert "For all of them, give --budget 18m" in notes[0]


def test_it_ends_early_and_says_why_once_every_family_has_settled():
    families = {"near": (0.8, 1), "far": (0.4, 1)}
    done, (ending,) = simulate(families, 1200, ends_early=True)
    trials = Counter(job.family for _, job in done if job.kind == "trial")
    assert done[-1][0] < 300
    assert trials["near"] > 40 and trials["far"] < 8
    assert "stopped improving" in ending and "--use-whole-budget" in ending
    assert "no further trial fits" in simulate(families, 30, ends_early=True)[1][-1]
    assert "limit of trials, 5" in simulate(families, 1200, trials=5, ends_early=True)[1][-1]


def test_a_family_waits_for_the_vectors_that_its_scout_is_making():
    costs, notes = CostContext(profile_of(DATA, [], gpu=False, threads=1), DATA.split), []
    states = {}
    for name, scout in {"scout": None, "other": "scout"}.items():
        cost = Cost(1, shared_setup={"vectors": 200})
        family = Family("", None, lambda *_, cost=cost: cost, pretrained="encoder", scout=scout)
        states[name] = arm_of(name, family, costs)
    planner = Planner(Schedule(states, lambda: 0, 600), None, notes.append)
    (job,) = iter(lambda: planner.next_job({False: 4, True: 0}), None)
    assert (job.family, job.pooled, states["other"].retired, notes) == ("scout", False, False, [])
    helpers = list(iter(lambda: planner.next_job({False: 8, True: 0}), None))
    assert [job.pooled for job in helpers] == [True] * 7


def test_rungs_are_kept_by_family_and_remember_earlier_runs():
    earlier = [Trial(trial=1, family="svm", params={}, status="complete", curve=[0.8, 0.9])]
    scheduler, poor = FamilyAsha(earlier), {"rung": 1, "score": 0.3}
    assert scheduler.judge("svm", 2, poor) == "STOP"
    assert scheduler.judge("bert", 3, poor) == "CONTINUE"


def test_a_family_that_waits_for_a_gpu_keeps_its_trial():
    profile = replace(profile_of(DATA, [], gpu=False, threads=1), gpu=True)
    states = {}
    for name, pretrained in {"quick": None, "a": "encoder", "b": "encoder"}.items():
        family = Family("", None, lambda *_: Cost(1), True, pretrained)
        states[name] = arm_of(name, family, CostContext(profile, DATA.split))
    planner = Planner(Schedule(states, lambda: 0, math.inf), 3, print)
    started = list(iter(lambda: planner.next_job({False: 8, True: 1}), None))
    assert [(job.family, job.first) for job in started] == [("quick", True), ("a", True)]


@pytest.mark.parametrize(
    ("shares", "trials"), [([], 1), ([0.05, 0], 1), ([0.05, 0.2], 2), ([0.01], 3), ([0.9], 1)]
)
def test_trials_share_a_card_once_every_family_is_measured(shares, trials):
    assert trials_a_card(shares) == trials
