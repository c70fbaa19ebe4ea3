"""Replays the curves that `curves` recorded, under three ways to spend time, and on more workers.

Usage: python -m benchmarks.allocation germeval|trec CURVES.jsonl DRIVER_SECONDS_A_RESULT

Nothing is trained. Every policy draws from the same configs, so none gains from TPE. Last fits are
left out, and the two peers are told beforehand which trials would end too late.
"""

import heapq
import itertools
import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.curves import DRAWS, prepared
from taxotune.search_spaces.space import Space
from taxotune.store.records import Trial
from taxotune.trainables.families import family_named
from taxotune.tuning.planning.arm import Arm, Ground
from taxotune.tuning.planning.planner import Planner
from taxotune.tuning.planning.timetable import Timetable
from taxotune.tuning.prepared import Entry
from taxotune.tuning.running.scheduler import FamilyAsha
from taxotune.tuning.running.trainable import REDUCTION

SEEDS = 40
BUDGETS = (30, 60, 120, 300, 600)


class Recorded:
    """Stands in for a family's study. A config is the number of its record, and a serial number."""

    def __init__(self, records, random):
        self.records, self.random, self.serial = records, random, itertools.count()
        self.queue = self.of_kind("start")
        self.starts = []

    def of_kind(self, kind):
        return [number for number, record in enumerate(self.records) if record["kind"] == kind]

    def propose(self):
        self.queue = self.queue or list(self.random.permutation(self.of_kind("random")))
        return {"record": self.queue.pop(0), "serial": next(self.serial)}

    def is_new(self, _):
        return True

    def take(self, _):
        pass

    record = take


class RecordedArm(Arm):
    def on_fewer_rows(self, params, _):
        return params

    def economised(self, params, allowance):
        """Only a family's first config has its cut-down forms on record."""
        for cut in self.study.of_kind("cut") if params["record"] == 0 else []:
            if self.seconds(params) > allowance:
                params = params | {"record": cut}
        return params


class WithoutLastFits(Timetable):
    def leaves_time_for_finals(self, *_):
        return True

    def next_final(self, *_):
        return None

    refit_at_risk = next_final


class Taxotune(Planner):
    stops_early = True


class EqualShares(Planner):
    """Known-good configs first, ASHA, and the next trial to the family that has had least time."""

    stops_early = True

    def candidates(self):
        def spent(arm):
            return arm.seconds_spent + sum(job.estimate for job in self.table.jobs(arm))

        return sorted(self.arms.values(), key=spent)

    def next_job(self, slots):
        for arm in self.candidates() * 3 if self.table.has_room(False, slots) else []:
            params = arm.study.propose()
            if (seconds := arm.study.records[params["record"]]["passed"][-1]) <= self.table.left:
                self.next_number += 1
                job = arm.job("trial", self.next_number, params, estimate=seconds)
                return self.table.start(job, slots)
        return None


class RandomSearch(EqualShares):
    """Any family, any of its random configs, run to the end."""

    stops_early = False

    def candidates(self):
        arms = list(self.arms.values())
        for arm in arms:
            arm.study.queue = []
        return [arms[index] for index in arms[0].study.random.permutation(len(arms))]


class Replay:
    def __init__(self, name, curves, driver_seconds):
        (self.problem, self.profile), self.driver_seconds = prepared(name), driver_seconds
        records = list(map(json.loads, Path(curves).read_text().splitlines()))
        self.records = {f: [r for r in records if r["family"] == f] for f in DRAWS[name]}

    def arm(self, name, random, ground):
        family, records = family_named(name), self.records[name]
        # The planner sees the family's own rough estimates, and never the recorded times.
        costs = [family.cost(record["params"], self.profile) for record in records]
        family = replace(family, cost=lambda params, _: costs[params["record"]])
        entry = Entry(name, name, family, Space({}, {}))
        return RecordedArm(entry, Recorded(records, random), ground)

    def run(self, policy, budget, workers, seed):
        """The best score, the trials that ended, and the share of time that workers were busy."""
        random, now, events, asha = np.random.default_rng(seed), 0.0, [], FamilyAsha([])
        ground = Ground(self.profile, self.problem.split)
        arms = {name: self.arm(name, random, ground) for name in self.records}
        planner = policy(WithoutLastFits(arms, lambda: now, budget), None, lambda _: None)

        def climb(job, rungs):
            record = self.records[job.family][job.params["record"]]
            passed, curve = [0, *record["passed"]], record["curve"][:rungs]
            trial = Trial(trial=job.trial, family=job.family, params=job.params, curve=curve)
            end = now + passed[rungs] - passed[rungs - 1]
            heapq.heappush(events, (end, job.trial, job, replace(trial, seconds=passed[rungs])))

        while True:
            while job := planner.next_job({False: workers, True: 0}):
                climb(job, 1)
            if not events or max(now, events[0][0]) > budget:
                break
            end, _, job, trial = heapq.heappop(events)
            # The driver takes one result at a time, and the worker waits for its answer.
            now = max(now, end) + self.driver_seconds
            arm, rungs = arms[job.family], len(trial.curve)
            result = {"rung": REDUCTION ** (rungs - 1), "score": trial.score}
            judged = policy.stops_early and rungs < len(arm.rungs)
            stopped = judged and asha.judge(job.family, job.trial, result) == asha.STOP
            if rungs < len(arm.rungs) and (job.first or not stopped):
                climb(job, rungs + 1)
                continue
            status = "complete" if rungs == len(arm.rungs) else "pruned"
            planner.table.ended(job)
            arm.record(replace(trial, status=status, estimate=arm.work(job.params, rungs)))
        ended = [trial for arm in arms.values() for trial in arm.trials]
        best = max((arm.best.score for arm in arms.values() if arm.best), default=0)
        return best, len(ended), sum(trial.seconds for trial in ended) / (workers * budget)


def main(name, curves, driver_seconds):
    replay = Replay(name, curves, float(driver_seconds))
    for budget in BUDGETS:
        figures = []
        for policy in (Taxotune, EqualShares, RandomSearch):
            scores = np.array([replay.run(policy, budget, 2, seed)[0] for seed in range(SEEDS)])
            figures.append(
                f"{policy.__name__} {scores.mean():.4f} ± {scores.std() / SEEDS**0.5:.4f}"
            )
        print(f"{budget} s on 2 workers: {', '.join(figures)}", flush=True)
    for workers in (2, 8, 64):
        best, trials, busy = replay.run(Taxotune, 120, workers, 0)
        print(f"120 s on {workers}: {best:.4f}, {trials:.0f} trials, {busy:.0%} busy")


if __name__ == "__main__":
    main(*sys.argv[1:])
