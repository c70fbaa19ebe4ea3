"""Replays a finished sweep's learning curves under other ways to spend time, and on more workers.

Usage: python -m benchmarks.allocation SWEEP DRIVER_SECONDS_A_RESULT

Nothing is trained. A family's trials are drawn from its recorded ones, so no policy gains from
TPE. A pruned trial's curve goes on by its family's mean gains, up to the family's best score.
Last fits are left out, and the two peers are told beforehand which trials would end too late.
"""

import heapq
import itertools
import sys
from dataclasses import replace

import numpy as np

from taxotune.search_spaces.encoders import Encoder
from taxotune.search_spaces.space import Space
from taxotune.store.records import BASELINE, best_trials
from taxotune.store.sweep_folder import SweepFolder
from taxotune.trainables.families import family_named
from taxotune.tuning.arm import Arm
from taxotune.tuning.planner import Planner
from taxotune.tuning.preparation import profile_of
from taxotune.tuning.scheduler import FamilyAsha
from taxotune.tuning.trainable import REDUCTION

SEEDS = 20


class Recorded:
    """Stands in for a family's study. A config's `draw` says which recorded trial it is."""

    def __init__(self, trials, random):
        self.trials, self.random, self.count = trials, random, itertools.count()
        self.order = [0, *(1 + random.permutation(len(trials) - 1))]

    def propose(self):
        index = self.order.pop(0) if self.order else self.random.integers(len(self.trials))
        return self.trials[index].params | {"draw": (index, next(self.count))}

    def is_new(self, _):
        return True

    def take(self, _):
        pass

    record = take


class Taxotune(Planner):
    stops_early = True

    def _leaves_time_for_finals(self, *_):
        return True

    def _next_final(self, *_):
        return None


class EqualShares(Planner):
    """Known-good configs first, ASHA, and the next trial to the family that has had least time."""

    stops_early = True

    def candidates(self):
        def spent(arm):
            return arm.seconds_spent + sum(job.estimate for job in self._jobs(arm))

        return sorted(self.arms.values(), key=spent)

    def next_job(self, slots):
        for arm in self.candidates() * 3 if len(self.running) < slots[False] else []:
            params = arm.study.propose()
            if (seconds := arm.study.trials[params["draw"][0]].seconds) <= self._left:
                self._last_number += 1
                job = arm.job("trial", self._last_number, params, estimate=seconds)
                self.running[job.kind, job.trial] = (job, 0)
                return job
        return None


class RandomSearch(EqualShares):
    """Any family, any of its configs, run to the end."""

    stops_early = False

    def candidates(self):
        arms = list(self.arms.values())
        for arm in arms:
            arm.study.order = []
        return [arms[index] for index in arms[0].study.random.permutation(len(arms))]


def shares_of_time(arm, params):
    """How much of a full trial has passed at each rung."""
    return [arm.work(params, rungs + 1) / arm.work(params) for rungs in range(len(arm.rungs))]


def completed(arm, trials):
    curves = np.array([trial.curve for trial in trials if trial.status == "complete"])
    gains, found = np.diff(curves).mean(axis=0), []
    for trial in trials:
        reached = len(trial.curve)
        rest = np.minimum(trial.score + gains[reached - 1 :].cumsum(), curves[:, -1].max())
        seconds = trial.seconds / shares_of_time(arm, trial.params)[reached - 1]
        found.append(replace(trial, curve=[*trial.curve, *rest], seconds=seconds))
    return found


class Replay:
    def __init__(self, sweep, driver_seconds):
        self.data, self.driver_seconds, trials = sweep.data, driver_seconds, sweep.trials()
        encoders = [Encoder(**encoder) for encoder in sweep.description["encoders"]]
        self.profile = profile_of(sweep.data, encoders, gpu=False, threads=1)
        self.recorded = {
            name: completed(self.arm(name), [t for t in trials if t.family == name and t.counts])
            for name in best_trials(trials)
            if name != BASELINE
        }

    def arm(self, name, study=None):
        family = family_named(name)
        if study:
            # Worked out once, since the planner asks many times for each trial.
            costs = [family.cost(trial.params, self.profile) for trial in study.trials]
            family = replace(family, cost=lambda params, _: costs[params["draw"][0]])
        return Arm(name, name, family, Space({}, {}), study, self.profile, self.data.split, 1.0)

    def run(self, policy, budget, workers, seed):
        """The best score, the trials that ended, and the share of time that workers were busy."""
        random, now, events, asha = np.random.default_rng(seed), 0.0, [], FamilyAsha([])
        arms = {name: self.arm(name, Recorded(own, random)) for name, own in self.recorded.items()}
        rows = len(self.data.split.validation_rows())
        planner = policy(arms, lambda: now, budget, None, rows, 0, frozenset(), lambda _: None)

        def climb(job, rungs):
            arm = arms[job.family]
            trial = arm.study.trials[job.params["draw"][0]]
            passed = [0, *(trial.seconds * share for share in shares_of_time(arm, job.params))]
            reached = replace(
                trial, params=job.params, curve=trial.curve[:rungs], seconds=passed[rungs]
            )
            end = now + passed[rungs] - passed[rungs - 1]
            heapq.heappush(events, (end, job.trial, job, reached))

        while True:
            while job := planner.next_job({False: workers, True: 0}):
                climb(job, 1)
            if not events or max(now, events[0][0]) > budget:
                break
            end, _, job, trial = heapq.heappop(events)
            # The driver takes one result at a time, and the worker waits for its answer.
            now, arm, rungs = (
                max(now, end) + self.driver_seconds,
                arms[job.family],
                len(trial.curve),
            )
            result = {"rung": REDUCTION ** (rungs - 1), "score": trial.score}
            judged = policy.stops_early and rungs < len(arm.rungs)
            stopped = judged and asha.judge(job.family, job.trial, result) == asha.STOP
            if rungs < len(arm.rungs) and (job.first or not stopped):
                climb(job, rungs + 1)
                continue
            status = "complete" if rungs == len(arm.rungs) else "pruned"
            planner.ended(job)
            arm.record(replace(trial, status=status, estimate=arm.work(job.params, rungs)))
        ended = [trial for arm in arms.values() for trial in arm.trials]
        best = max((arm.best.score for arm in arms.values() if arm.best), default=0)
        return best, len(ended), sum(trial.seconds for trial in ended) / (workers * budget)


def main(folder, driver_seconds):
    sweep = SweepFolder.open(folder)
    replay, whole = Replay(sweep, driver_seconds), sweep.progress().budget
    for budget in (whole / 10, whole / 3, whole):
        figures = []
        for policy in (Taxotune, EqualShares, RandomSearch):
            scores = np.array([replay.run(policy, budget, 2, seed)[0] for seed in range(SEEDS)])
            figures.append(
                f"{policy.__name__} {scores.mean():.4f} ± {scores.std() / SEEDS**0.5:.4f}"
            )
        print(f"{budget:.0f} s on 2 workers: {', '.join(figures)}", flush=True)
    for workers in (2, 8, 64):
        best, trials, busy = replay.run(Taxotune, whole / 10, workers, 0)
        print(f"{whole / 10:.0f} s on {workers}: {best:.4f}, {trials:.0f} trials, {busy:.0%} busy")


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
