"""What to try next, from what the sweep has shown about time, encoders and labels."""

from typing import Any

from taxotune.analysis.search_review import Ranges
from taxotune.datasets.formats.table import counted
from taxotune.storage.records import Progress, Trial

_FEW_TRIALS = 5
_MOST_OF_THE_BUDGET = 0.85
_A_CLEAR_GAIN = 0.01
_POINTS_WORTH_LABELLING = 1


def on_time(trials: list[Trial], progress: Progress, leader: Trial) -> list[str]:
    if progress.state == "interrupted":
        return ["The sweep was cut short. Finish it with taxotune resume."]
    if progress.state == "running":
        return []
    more = "Add time with taxotune resume --budget."
    searched = sorted((trial for trial in trials if trial.counts), key=lambda trial: trial.ended)
    if leader.is_baseline and len(searched) < _FEW_TRIALS:
        return [f"The baseline leads after only {counted(len(searched), 'trial')}. {more}"]
    tried = sum(trial.family == leader.family for trial in searched)
    if 0 < tried < _FEW_TRIALS:
        return [f"{leader.family} leads after {counted(tried, 'trial')}. {more}"]
    # By time and by count, since one slow trial can fill half of the time.
    halfway = min(searched[-1].ended / 2, searched[(len(searched) - 1) // 2].ended)
    complete = [trial for trial in trials if trial.status == "complete"]
    early = [trial.score for trial in complete if trial.ended <= halfway]
    early = early or [min(complete, key=lambda trial: trial.ended).score]
    gain = max(trial.score for trial in complete) - max(early)
    if gain >= _A_CLEAR_GAIN:
        return [f"The second half of the search gained {100 * gain:.1f} points. {more}"]
    if not progress.trials and progress.elapsed < _MOST_OF_THE_BUDGET * (progress.budget or 0):
        return ["The search ended before its budget, so more trials are unlikely to help."]
    return ["The second half of the search gained under a point, so more trials may not help."]


def on_encoders(
    trials: list[Trial], ranges: Ranges, sizes: dict[str, int], leader: Trial
) -> list[str]:
    """`sizes` gives the weights in each encoder's layers."""
    used = leader.params.get("encoder")
    if used not in sizes:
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


def on_more_labels(curve: dict[str, Any], metric: str) -> str:
    forecast = curve["forecast"]
    gain, low, high = (100 * forecast[name] for name in ("gain", "gain_low", "gain_high"))
    what_next = (
        "taxotune suggest picks the texts to label."
        if gain >= _POINTS_WORTH_LABELLING
        else "Better labels may gain more: taxotune audit finds wrong ones."
    )
    return (
        f"Twice the labelled rows ({forecast['rows']:,}) would add about {gain:.1f} points of "
        f"{metric}, likely {low:.1f} to {high:.1f}. {what_next}"
    )
