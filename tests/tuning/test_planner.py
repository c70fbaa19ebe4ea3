"""The planner on a simulated clock, with made-up families and no training."""

import heapq
import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import toy

from taxotune.classifiers.families import Family
from taxotune.search_spaces.ranges import Choice, Interval
from taxotune.search_spaces.space import Cost, Space
from taxotune.storage.records import FinalizeRecord, Trial
from taxotune.trainables.gpu_memory import trials_a_card
from taxotune.trainables.jobs import FinalizeJob, JobResult, TrialJob
from taxotune.tuning.asha import FamilyAsha
from taxotune.tuning.budget.costs import CostContext
from taxotune.tuning.budget.family_state import FamilyState
from taxotune.tuning.budget.planner import Planner
from taxotune.tuning.budget.schedule import Schedule, Slots
from taxotune.tuning.sampler import Study
from taxotune.tuning.searched_families import SearchedFamily

DATA = toy.dataset(toy.rows(60), folds=2)
SPACE = Space(
    {"x": Interval(0, 1), "size": Choice((1.0, 0.25))},
    {"x": 0.5, "size": 1.0},
    [],
    [{"size": 0.25}],
)


def state_of(name, family, context, space=SPACE, **details):
    study = Study(space, seed=0, random_trials=1000)
    return FamilyState(SearchedFamily(name, family, space, **details), study, context)


def context_of(rows=30, test_rows=0, gpu=False, **settings):
    experiment = toy.experiment(replace(DATA, test_rows=DATA.rows[:1] * test_rows), **settings)
    experiment = experiment.changed(gpu=gpu)
    vars(experiment)["profile"] = replace(experiment.profile, rows=rows)
    context = CostContext(experiment)
    context.validation_rows = 1000
    return context


def simulate(
    families, deadline, *, slower=1.0, asked_for=(), trials=None, space=SPACE, scoring=0, workers=2,
    ends_early=False, test_rows=0, rows=30, limit=None, systems=False,
):  # fmt: skip
    """`families` gives each one's score, seconds for a run, and any seconds of shared work.

    That is what the planner is told. A job really takes `slower` times as long, give or take a
    tenth, whatever the planner estimated. Returns (end, job with its real seconds), and notes.
    """
    now, events, done, notes, states, set_up = 0.0, [], [], [], {}, set()
    context = context_of(rows, test_rows, max_predict_time=limit)
    random = np.random.default_rng(0)
    for name, (_, seconds, *setup) in families.items():
        cost = Cost(seconds, sum(setup), "key" * len(setup), scoring=scoring * (seconds > 20))

        def cost_of(params, profile, cost=cost):
            run = cost.run * params["size"] * min(1, profile.rows / rows)
            return replace(cost, run=run, scoring=cost.scoring * (params["size"] if limit else 1))

        pretrained = "encoder" if seconds > 20 and name != "large" else None
        family = Family("", None, cost_of, True, slow=seconds > 20, pretrained=pretrained)
        details = {"asked_for": name in asked_for, "is_system": systems}
        states[name] = state_of(name, family, context, space, **details)
    planner = Planner(Schedule(states, lambda: now, deadline), trials, notes.append, 1, ends_early)

    def real_seconds(job):
        _, run, *setup = families[job.family]
        run, a_text = run * job.params["size"], scoring * (run > 20)
        if isinstance(job, TrialJob):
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
        while job := planner.next_job(Slots(workers)):
            seconds, short = real_seconds(job), 0
            if isinstance(job, TrialJob) and now + seconds > deadline - job.reserve_seconds:
                # It finds that out from its pace, and gives up.
                seconds, short = min(seconds, 2), seconds
            heapq.heappush(events, (now + seconds, job.trial, job.name, seconds, short, job))
        if not events:
            return done, notes + [planner.ending()] * ends_early
        now, *_, seconds, short, job = heapq.heappop(events)
        planner.schedule.ended(job)
        done.append((now, replace(job, estimate=seconds)))
        state, score = states[job.family], families[job.family][0] + 0.01 * job.params["x"]
        if isinstance(job, FinalizeJob):
            refitted = "refit" in job.steps
            state.finalized = FinalizeRecord(trial=job.trial, refitted=refitted, texts_per_second=1)
            continue
        trial = Trial(trial=job.trial, family=job.family, params=job.params, curve=[score])
        trial = replace(trial, status="complete", seconds=seconds)
        if limit:
            trial = replace(trial, seconds_per_text=slower * state.costs.cost(job.params).scoring)
        if short:
            trial = replace(trial, status="interrupted", curve=[], seconds_short=short)
        state.record(replace(trial, estimate=state.costs.work(job.params)), has_model=not short)


def trials_of(done):
    return [job for _, job in done if isinstance(job, TrialJob)]


def refits_of(done, family):
    """When each ended, and of which trial."""
    jobs = [(end, job) for end, job in done if isinstance(job, FinalizeJob)]
    return [(end, job.trial) for end, job in jobs if job.family == family and "refit" in job.steps]


def time_spent(done, family):
    return sum(job.estimate for _, job in done if job.family == family)


@pytest.mark.parametrize("slower", [0.5, 1, 2.5])
def test_the_budget_is_used_and_kept_and_the_leader_is_refitted(slower):
    done, _ = simulate(
        {"weak": (0.6, 1), "strong": (0.8, 2), "slow": (0.7, 30)}, 600, slower=slower
    )
    assert 540 < done[-1][0] <= 600
    last = next(
        job for _, job in reversed(done) if job.family == "strong" and isinstance(job, FinalizeJob)
    )
    assert "refit" in last.steps
    assert time_spent(done, "strong") > 8 * time_spent(done, "weak")


def test_a_long_last_job_of_a_weak_family_runs_and_idles_nobody():
    families = {"a": (0.8, 2), "b": (0.79, 2), "c": (0.78, 2), "weak": (0.4, 25)}
    done, _ = simulate(families, 600, scoring=0.5)
    assert {job.family for _, job in done if isinstance(job, FinalizeJob)} == set(families)
    assert sum(time_spent(done, family) for family in families) > 0.95 * 2 * 600


def test_a_lone_worker_refits_the_leader_before_a_first_trial_that_may_overrun():
    families = {"quick": (0.9, 1), "slow": (0.6, 60), "slower": (0.6, 62)}
    done, _ = simulate(families, 300, slower=1.25, workers=1)
    assert {job.family for _, job in done if isinstance(job, TrialJob)} == set(families)
    assert refits_of(done, "quick")[0][0] < 300


@pytest.mark.parametrize("deadline", [160, 180, 200])
def test_a_refitted_model_is_not_given_up_for_a_trial_that_leaves_no_time_for_another(deadline):
    done, _ = simulate({"quick": (0.9, 0.5, 30), "slow": (0.6, 35)}, deadline, workers=1)
    assert [
        "refit" in job.steps
        for _, job in done
        if job.family == "quick" and isinstance(job, FinalizeJob)
    ][-1]


def test_the_cheapest_family_starts_first_and_every_family_starts():
    done, _ = simulate({"slow": (0.5, 30), "mid": (0.5, 3), "quick": (0.9, 1)}, 400)
    in_order = sorted(trials_of(done), key=lambda job: job.trial)
    assert list(dict.fromkeys(job.family for job in in_order)) == ["quick", "mid", "slow"]
    assert [job.family for job in in_order[:2]] == ["quick", "mid"]


def test_a_trial_that_cannot_fit_is_cut_down_or_skipped_with_a_reason():
    done, notes = simulate({"quick": (0.6, 1), "slow": (0.9, 100), "huge": (0.9, 300)}, 300)
    assert {job.params["size"] for _, job in done if job.family == "slow"} == {0.25}
    assert time_spent(done, "huge") == 0
    assert [note.partition(":")[0] for note in notes] == ["Skipped huge"]
    assert time_spent(simulate({"huge": (0.9, 300)}, 300, asked_for=["huge"])[0], "huge") > 0


def test_a_family_on_its_own_may_take_more_of_the_budget():
    done, _ = simulate({"alone": (0.6, 20)}, 200)
    assert done[0][1].params["size"] == 1
    assert done[-1][0] > 170


def test_trials_are_counted_exactly_and_a_small_space_runs_out():
    def configs(done):
        return [(job.family, *job.params.values()) for _, job in done if isinstance(job, TrialJob)]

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


def scored(state, score, **params):
    trial = Trial(trial=len(state.name), family=state.name, params=SPACE.default | params)
    state.study.take(trial.params)
    state.record(replace(trial, status="complete", curve=[score]), has_model=True)
    return state


@pytest.mark.parametrize(("left", "has_seeds"), [(200, True), (25, False)])
def test_when_time_is_short_the_best_go_first_and_none_gets_seeds(left, has_seeds):
    context, family = context_of(), Family("", None, lambda *_: Cost(4), True, slow=True)
    scores = {"far": 0.3, "best": 0.8, "close": 0.8}
    states = {name: scored(state_of(name, family, context), s) for name, s in scores.items()}
    schedule = Schedule(states, lambda: 1000 - left, 1000)
    job = schedule.next_finalize_job(list(states.values()), Slots(1))
    assert (job.family, "refit" in job.steps, "seeds" in job.steps) == ("best", True, has_seeds)


def test_a_start_whose_test_would_take_too_long_runs_in_its_mildest_variant():
    space = replace(SPACE, variations=[{"x": 1}])

    def cost(params, _):
        return Cost(1, scoring=0.1 * params["x"] * params["size"])

    def second_trial(deadline):
        family = Family("", None, cost, True, slow=True, seeded=False)
        state = scored(state_of("own", family, context_of(test_rows=1000), space), 0.8)
        planner = Planner(Schedule({"own": state}, lambda: 0, deadline), None, print, 4)
        return planner.next_job(Slots(1)).params

    assert [second_trial(200), second_trial(90)] == [{"x": 1, "size": s} for s in (1.0, 0.25)]


def test_data_too_large_for_the_budget_gives_a_model_on_some_rows_and_says_what_all_would_take():
    one_config = SPACE.overridden({"size": 1.0, "x": 0}, "")
    done, notes = simulate({"large": (0.9, 200)}, 100, space=one_config, rows=100_000)
    (end, job), *_ = done
    assert end < 60
    assert 0.05 < job.params["row_share"] < 0.12
    assert "For all of them, give --budget 18m" in notes[0]


def test_it_ends_early_and_says_why_once_every_family_has_converged():
    families = {"near": (0.8, 1), "far": (0.4, 1)}
    done, (ending,) = simulate(families, 1200, ends_early=True)
    trials = Counter(job.family for _, job in done if isinstance(job, TrialJob))
    assert done[-1][0] < 300
    assert trials["near"] > 40 and trials["far"] < 8
    assert "stopped improving" in ending and "--use-whole-budget" in ending
    assert "no further trial fits" in simulate(families, 30, ends_early=True)[1][-1]
    assert "limit of trials, 5" in simulate(families, 1200, trials=5, ends_early=True)[1][-1]


def test_a_family_waits_for_the_vectors_that_another_is_making():
    context, notes, states = context_of(), [], {}
    for name in ("first", "other"):
        cost = Cost(1, shared_setup={"vectors": 200})
        family = Family("", None, lambda *_, cost=cost: cost, pretrained="encoder")
        states[name] = state_of(name, family, context)
    planner = Planner(Schedule(states, lambda: 0, 600), None, notes.append)

    (job,) = iter(lambda: planner.next_job(Slots(4)), None)
    assert (job.family, job.pooled, states["other"].retired, notes) == ("first", False, False, [])
    helpers = list(iter(lambda: planner.next_job(Slots(8)), None))
    assert [job.pooled for job in helpers] == [True] * 7


def test_rungs_are_kept_by_family_and_remember_earlier_runs():
    earlier = [Trial(trial=1, family="svm", params={}, status="complete", curve=[0.8, 0.9])]
    scheduler, poor = FamilyAsha(earlier), JobResult(curve=[0.3])
    assert scheduler.stops(TrialJob(family="svm", trial=2, params={}), poor)
    assert not scheduler.stops(TrialJob(family="bert", trial=3, params={}), poor)


def test_a_family_that_waits_for_a_gpu_keeps_its_trial():
    states = {}
    for name, pretrained in {"quick": None, "a": "encoder", "b": "encoder"}.items():
        family = Family("", None, lambda *_: Cost(1), True, pretrained)
        states[name] = state_of(name, family, context_of(gpu=True))
    planner = Planner(Schedule(states, lambda: 0, math.inf), 3, print)
    started = list(iter(lambda: planner.next_job(Slots(8, on_gpus=1)), None))
    assert [(job.family, job.first) for job in started] == [("quick", True), ("a", True)]


@pytest.mark.parametrize(
    ("shares", "trials"), [([], 1), ([0.05, 0], 1), ([0.05, 0.2], 2), ([0.01], 3), ([0.9], 1)]
)
def test_trials_share_a_card_once_every_family_is_measured(shares, trials):
    assert trials_a_card(shares) == trials


@pytest.mark.parametrize("deadline", [300, 450, 600])
@pytest.mark.parametrize("workers", [1, 2])
def test_the_best_trial_of_every_family_near_the_leader_is_refitted_in_time(deadline, workers):
    families = {"quick": (0.8, 1), "near": (0.79, 40), "far": (0.3, 2)}
    done, _ = simulate(families, deadline, workers=workers)
    for family in ("quick", "near"):
        own = [job for job in trials_of(done) if job.family == family]
        end, trial = refits_of(done, family)[-1]
        assert end <= deadline and trial == max(own, key=lambda job: job.params["x"]).trial


def test_a_first_trial_whose_refit_would_not_fit_is_not_started():
    one_config = SPACE.overridden({"size": 1.0, "x": 0}, "")
    done, notes = simulate(
        {"quick": (0.6, 30), "slow": (0.9, 45)}, 220, space=one_config, workers=1
    )
    assert [job.family for job in trials_of(done)] == ["quick"]
    assert "and a refit" in notes[0]


def test_a_slow_family_gets_its_trial_however_the_quick_ones_score():
    done, notes = simulate({"quick": (0.6, 1), "poor": (0.3, 5), "slow": (0.7, 100)}, 600)
    assert time_spent(done, "slow") > 300 and notes == []


def test_under_a_speed_limit_the_budget_goes_to_models_that_may_ship():
    families = {"quick": (0.6, 1), "strong": (0.9, 25)}
    done, notes = simulate(families, 600, scoring=0.02, limit=0.0001)
    assert time_spent(done, "strong") == 0 and "would miss --max-predict-time" in notes[0]

    done, _ = simulate(families, 600, scoring=0.02, limit=0.0001, asked_for=["strong"])
    assert [job.family for job in trials_of(done)].count("strong") == 1
    assert time_spent(done, "quick") > 0.8 * 2 * 600 and refits_of(done, "quick")[-1][0] <= 600

    done, _ = simulate(families, 600, scoring=0.02, limit=0.01)
    sizes = [
        job.params["size"]
        for job in sorted(trials_of(done), key=lambda job: job.trial)
        if job.family == "strong"
    ]
    assert set(sizes[2:]) == {0.25} and refits_of(done, "strong")[-1][0] <= 600


def test_a_system_that_is_behind_gets_as_many_trials_as_the_leader():
    done, _ = simulate({"a": (0.9, 1), "b": (0.4, 1)}, math.inf, trials=12, systems=True)
    assert Counter(job.family for job in trials_of(done)) == {"a": 6, "b": 6}


@pytest.mark.parametrize("size_at_first", [5, 50])
def test_a_trial_over_a_limit_stops_none_that_keeps_to_it(size_at_first):
    scheduler = FamilyAsha([], excess=lambda one: max(0, one.size - 10))

    def stops(number, curve, size):
        job = TrialJob(family="svm", trial=number, params={})
        return scheduler.stops(job, JobResult(curve=curve, size=size))

    assert not stops(1, [0.9], size_at_first) and not stops(1, [0.9, 0.95], 50)
    assert not stops(2, [0.5], 5) and not stops(2, [0.5, 0.6], 5)
    assert stops(3, [0.4], 5) and stops(4, [0.8], 50)


def test_trials_that_find_their_vectors_made_leave_the_card_free():
    def cost(*_):
        return Cost(1, shared_setup={"vectors": 5})

    family = Family("", None, cost, pretrained="encoder", embeds=True, only_embeds=True)
    state = state_of("kernel", family, context_of(gpu=True))
    planner = Planner(Schedule({"kernel": state}, lambda: 0, math.inf), 9, print)
    (first,) = iter(lambda: planner.next_job(Slots(3, on_gpus=1)), None)
    planner.schedule.ended(first)
    ended = Trial(trial=0, family="kernel", params=first.params, status="complete", curve=[0.5])
    state.record(ended, has_model=True)
    later = list(iter(lambda: planner.next_job(Slots(3, on_gpus=1)), None))
    trials = [job for job in [first, *later] if isinstance(job, TrialJob)]
    assert [job.on_gpu for job in trials] == [True, False, False, False]
