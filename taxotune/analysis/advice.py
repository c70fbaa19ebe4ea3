"""What to try next, from what the sweep has shown about time and encoders."""

from taxotune.analysis.search_review import Ranges
from taxotune.store.records import Progress, Trial

_FEW_TRIALS = 5
_MOST_OF_THE_BUDGET = 0.85
_A_CLEAR_GAIN = 0.01


def on_time(trials: list[Trial], progress: Progress, leader: Trial) -> list[str]:
    if progress.state != "finished":
        cut_short = progress.state == "interrupted"
        return ["The sweep was cut short. Finish it with taxotune resume."] * cut_short
    if not progress.trials and progress.elapsed < _MOST_OF_THE_BUDGET * (progress.budget or 0):
        return ["The search ended before its budget, so more trials are unlikely to help."]
    more = "Add time with taxotune resume --budget."
    tried = sum(trial.counts and trial.family == leader.family for trial in trials)
    if 0 < tried < _FEW_TRIALS:
        return [f"{leader.family} leads after {tried} trial{'s' * (tried != 1)}. {more}"]
    halfway = max(trial.ended for trial in trials) / 2
    early = [t.score for t in trials if t.status == "complete" and t.ended <= halfway]
    if (gain := leader.score - max(early, default=0)) >= _A_CLEAR_GAIN and early:
        return [f"The second half of the search gained {100 * gain:.1f} points. {more}"]
    return ["The second half of the search gained under a point, so more trials may not help."]


def on_encoders(
    trials: list[Trial], ranges: Ranges, sizes: dict[str, int], leader: Trial
) -> list[str]:
    """`sizes` gives the weights in each encoder's layers."""
    if (used := leader.params.get("encoder")) not in sizes:
        return []
    own = [t for t in trials if t.family == leader.family and t.status == "complete"]
    best = {t.params["encoder"]: t.score for t in sorted(own, key=lambda trial: trial.score)}
    offered = ranges.get(leader.family, {}).get("encoder", {}).get("values", [])
    untried = [name for name in offered if name not in best and sizes.get(name, 0) > sizes[used]]
    if untried:
        largest = max(untried, key=sizes.__getitem__)
        return [f"The larger encoder {largest} never ran to its end. A larger budget brings it in."]
    smaller = {name: score for name, score in best.items() if sizes.get(name, 0) < sizes[used]}
    gain = leader.score - max(smaller.values(), default=leader.score)
    if gain >= _A_CLEAR_GAIN and sizes[used] == max(sizes.values()):
        return [
            f"The largest encoder, {used}, gained {100 * gain:.1f} points over the smaller ones. "
            "Try a still larger one with --encoder."
        ]
    return []
