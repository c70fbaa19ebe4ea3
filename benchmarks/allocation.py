"""Replays table.csv: the planner beside two simple policies, without each rule, on many workers.

Usage: python -m benchmarks.allocation [DRIVER_SECONDS_A_JOB DRIVER_SECONDS_A_TRIAL]

Nothing is trained. A set's starting configs and edges are learnt on the other sets, and one worker
has half of its recorded time. Every policy draws from the same configs, so none gains from TPE.
Last fits are left out. The peers are told which trials would end too late, and the planner is not.
"""

import heapq
import itertools
import random
import sys
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from benchmarks.starts import LEARNT, edge, portfolio, without
from benchmarks.table import CONFIGS, problem_and_profile, read_table
from taxotune.classifiers.families import family_named
from taxotune.search_spaces.space import Space
from taxotune.storage.records import Trial
from taxotune.trainables.tune_trainable import REDUCTION
from taxotune.tuning.asha import FamilyAsha
from taxotune.tuning.budget import bandit
from taxotune.tuning.budget.family_state import CostContext, FamilyState
from taxotune.tuning.budget.planner import Planner
from taxotune.tuning.budget.schedule import Schedule
from taxotune.tuning.prepared import SearchedFamily

SEEDS, MOMENTS = 8, np.linspace(0.01, 1, 100)
OTHER_STARTS = {"kernel": [0, 3]}
ABLATIONS = {
    "how far behind a family is": lambda: patch.object(bandit, "_chance", lambda *_: 1.0),
    "scouts": lambda: patch.object(bandit, "scout_of", lambda *_: None),
    "the families' edges over their scouts": lambda: patch(f"{__name__}.edge", lambda *_: 0.0),
    "less hope after trials without gain": lambda: patch.object(
        bandit, "_TRIALS_THAT_HALVE_IT", np.inf
    ),
    "learnt starts": lambda: patch(f"{__name__}.LEARNT", ()),
}


class Recorded:
    """Stands in for a family's study. A config is the number of its record, and a serial number."""

    def __init__(self, count, starts, chance, *, endless):
        self.count, self.chance, self.serial = count, chance, itertools.count(1)
        self.starts = [{"record": index, "serial": 0} for index in starts]
        others = [index for index in chance.sample(range(count), count) if index not in starts]
        self.others = itertools.cycle(others or starts) if endless else iter(others)

    def propose(self):
        if self.starts:
            return self.starts.pop(0)
        index = next(self.others, None)
        return None if index is None else {"record": index, "serial": next(self.serial)}

    def varied(self, params):
        return params | {"serial": next(self.serial)}

    def is_new(self, _):
        return True

    def take(self, _):
        pass

    record = take


class RecordedArm(FamilyState):
    def on_fewer_rows(self, params, _):
        return params


class WithoutLastFits(Schedule):
    def leaves_time_for_finals(self, state, params, seconds, slots):
        return seconds <= self.left

    def held_back(self, *_):
        return 0.0

    def next_final(self, *_):
        return None


class EqualShares(Planner):
    """The same starting configs, ASHA, and the next trial to the family that has had least time."""

    def candidates(self):
        def spent(state):
            return state.seconds_spent + sum(job.estimate for job in self.table.jobs(state))

        return sorted(self.states.values(), key=spent)

    def next_job(self, slots):
        for state in self.candidates() if self.table.has_room(False, slots) else []:
            while params := state.study.propose():
                job = state.job("trial", self.next_number, params, first=self.is_safe(state))
                if (seconds := self.real_seconds(job)[-1]) <= self.table.left:
                    self.next_number += 1
                    return self.table.start(replace(job, estimate=seconds), slots)
        return None

    def is_safe(self, state):
        return self._is_unstarted(state)


class RandomSearch(EqualShares):
    """Any family, any of its configs, run to the end."""

    def candidates(self):
        states = list(self.states.values())
        return states[0].study.chance.sample(states, len(states))

    def is_safe(self, _):
        return True


class Replay:
    def __init__(self, table, name, driver):
        self.others, self.records, self.driver = without(table, name), table[name], driver
        self.problem, self.profile = problem_and_profile(name)
        everything = [record for records in self.records.values() for record in records]
        self.shared = {key: s for record in everything for key, s in record["shared"].items()}
        self.budget = (sum(r["seconds"][-1] for r in everything) + sum(self.shared.values())) / 2
        # The planner sees a family's own rough estimates, and never the recorded times.
        self.costs = {}
        for family in self.records:
            space, cost = family_named(family).space(self.profile), family_named(family).cost
            configs = (space.completed(change, family) for change in CONFIGS[family])
            self.costs[family] = [cost(params, self.profile) for params in configs]

    def state(self, name, costs, chance, *, by_chance, endless):
        starts = portfolio(self.others, name) if name in LEARNT else OTHER_STARTS.get(name, [0])
        study = Recorded(len(self.records[name]), starts * (not by_chance), chance, endless=endless)
        family = replace(family_named(name), cost=lambda p, _: self.costs[name][p["record"]])
        state = RecordedArm(SearchedFamily(name, name, family, Space({}, {})), study, costs)
        state.edge = edge(self.others, name)
        return state

    def run(self, kind, seed, workers=1, budget=None, *, ends_early=False):
        """The best score at each of `MOMENTS`, how busy the workers were, and the last moment."""
        now, events, asha, budget = 0.0, [], FamilyAsha([]), budget or self.budget
        costs, chance = CostContext(self.profile, self.problem.split), random.Random(seed)
        details = {"by_chance": kind is RandomSearch, "endless": workers > 2}
        states = {name: self.state(name, costs, chance, **details) for name in self.records}
        planner = kind(WithoutLastFits(states, lambda: now, budget), None, lambda _: None)

        def real_seconds(job):
            setup = sum(self.shared.get(key, 0) for key in states[job.family].uncached(job.params))
            return [setup + s for s in self.records[job.family][job.params["record"]]["seconds"]]

        def outcome(job):
            """ASHA judges all rungs at once here, which is a little early for the later ones."""
            scores, rungs = self.records[job.family][job.params["record"]]["scores"], 1
            while rungs < len(scores):
                result = {"rung": REDUCTION ** (rungs - 1), "score": scores[rungs - 1]}
                if asha.judge(job.family, job.trial, result) == asha.STOP and not job.first:
                    break
                rungs += 1
            trial = Trial(trial=job.trial, family=job.family, params=job.params)
            return replace(
                trial,
                curve=scores[:rungs],
                status="complete" if rungs == len(scores) else "pruned",
                seconds=real_seconds(job)[rungs - 1],
                estimate=states[job.family].work(job.params, rungs),
            )

        planner.real_seconds, planner.ends_early = real_seconds, ends_early
        best, busy = np.zeros(len(MOMENTS)), 0.0
        while now < budget:
            while job := planner.next_job({False: workers, True: 0}):
                trials, seconds = [], 0.0
                for one in job.trials:
                    trials.append(outcome(one))
                    if (seconds := seconds + trials[-1].seconds) >= job.estimate:
                        break
                # The driver does one thing at a time, and the worker waits for it.
                steps = 1 if job.companions else len(trials[0].curve)
                now += steps * self.driver[0] + len(trials) * self.driver[1]
                heapq.heappush(events, (now + seconds, job.trial, job, trials))
                busy += max(0, min(seconds, budget - now))
            if not events:
                break
            end, _, job, trials = heapq.heappop(events)
            now = max(now, end)
            planner.table.ended(job)
            for trial in trials:
                states[job.family].record(trial)
            best[now <= MOMENTS * budget] = bandit.leading_score(states)
        return best, busy / (workers * budget), now / budget

    def curve(self, kind):
        return np.mean([self.run(kind, seed)[0] for seed in range(SEEDS)], axis=0)


def moment_of(curve, score):
    return next(iter(MOMENTS[curve >= score - 1e-9]), np.inf)


def main(*driver):
    table = read_table()
    replays = {name: Replay(table, name, [*map(float, driver)] or (0.06, 0.002)) for name in table}
    shares = []
    for name, replay in replays.items():
        ours, equal, blind = map(replay.curve, (Planner, EqualShares, RandomSearch))
        shares.append([moment_of(ours, blind[-1]), moment_of(ours, equal[-1])])
        finalize_records = f"{ours[-1]:.3f}, equal shares {equal[-1]:.3f}, random {blind[-1]:.3f}"
        print(
            f"{name}, {replay.budget:.0f} s: {finalize_records}; theirs by {np.round(shares[-1], 2)}"
        )
    print("Median share of the time to random search's, and equal shares':", np.median(shares, 0))
    for rule, removed in ({"nothing": nullcontext} | ABLATIONS).items():
        with removed():
            curves = np.mean([replay.curve(Planner) for replay in replays.values()], axis=0)
        print(f"Without {rule}: {curves.mean():.4f} over the time, {curves[-1]:.4f} at the end")
    for early in (False, True):
        runs = [r.run(Planner, 0, budget=4 * r.budget, ends_early=early) for r in replays.values()]
        score, time = np.mean([(best[-1], end) for best, _, end in runs], axis=0)
        print(f"Four times the budget, ending early {early}: {score:.4f} in {time:.0%} of it")
    for name, workers in itertools.product(("trec", "germeval"), (64, 256)):
        busy = replays[name].run(Planner, 0, workers, 600)[1]
        print(f"{name}, 600 s on {workers} workers: {busy:.0%} busy", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
