"""Among models that tie within noise, the smallest and quickest. It may be an ensemble."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from taxotune.datasets.formats.table import rounded
from taxotune.experiment.ensemble import Candidate, Ensemble, fit_ensemble, is_surely_closer
from taxotune.experiment.experiment import Experiment
from taxotune.inference.timing import seconds_together
from taxotune.metrics.bootstrap import Estimate
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.scores import Metric

_FEWEST_ROWS_FOR_AN_ENSEMBLE = 30
# About what the program around a model takes. Far less than that is not worth any score.
_SLIGHT_BYTES = 250e6
_SLIGHT_SECONDS = 0.025
# Timings differ by about this factor from run to run.
_AS_HEAVY = 1.2
# What each doubling of size and time must gain, unless the gain is beyond noise.
_PRICE_OF_DOUBLING = 0.01


@dataclass(frozen=True)
class Option:
    members: list[Candidate]
    score: Estimate
    ensemble: Ensemble | None = None

    @property
    def name(self) -> str:
        names = [member.name for member in self.members]
        return f"The ensemble of {' + '.join(names)}" if self.ensemble else names[0]

    @property
    def seconds(self) -> float:
        members = self.members
        return seconds_together([one.member for one in members], [one.cost for one in members])

    @property
    def size(self) -> int:
        """At most: an encoder that members share is counted for each."""
        return sum(member.size for member in self.members)

    @property
    def burden(self) -> float:
        return math.sqrt((self.size + _SLIGHT_BYTES) * (self.seconds + _SLIGHT_SECONDS))

    def pays_beside(self, other: "Option") -> bool:
        """Whether what it gains is worth its size and its time."""
        gain = self.score.minus(other.score)
        ratio = self.burden / other.burden
        price = _PRICE_OF_DOUBLING * math.log2(ratio) if ratio > _AS_HEAVY else 0
        return gain.value > price or gain.interval[0] > 0

    def forgone_for(self, other: "Option") -> str:
        gain = self.score.minus(other.score)
        low, high = gain.interval
        return (
            f"{self.name} scores {100 * gain.value:+.1f} points ({100 * low:+.1f} to "
            f"{100 * high:+.1f}), a tie, and would take {self._needs} against {other._needs}."
        )

    @property
    def _needs(self) -> str:
        return f"{self.size / 1e6:.0f} MB and {rounded(1000 * self.seconds)} ms a text"


def lightest_that_ties(
    leader: Candidate,
    candidates: Sequence[Candidate],
    predictions_of: Callable[[Candidate], Predictions],
    experiment: Experiment,
) -> tuple[Option, list[str]]:
    """What to ship, and the reasons. `candidates` are timed, best first, and may hold `leader`."""
    metric = Metric.parse(experiment.settings.metric)
    data = experiment.data
    best = single = Option([leader], predictions_of(leader).estimate(metric))
    for candidate in candidates if leader.cost else []:
        lighter = Option([candidate], best.score)
        if _AS_HEAVY * lighter.burden < single.burden:
            lighter = Option([candidate], predictions_of(candidate).estimate(metric))
            # The metric alone would often tie a better encoder with a worse one on few rows.
            is_worse = lighter.score.value < best.score.value and is_surely_closer(
                leader, candidate, data.validation_gold, data.validation_task
            )
            if not (is_worse or best.pays_beside(lighter)):
                single = lighter
    reasons = [] if single is best else [best.forgone_for(single)]
    has_rows = len(data.validation_rows) >= _FEWEST_ROWS_FOR_AN_ENSEMBLE
    if not (experiment.settings.ensemble and has_rows and len(candidates) > 1):
        return single, reasons

    found = _ensemble(candidates, experiment)
    if not found.ensemble:
        return single, [*reasons, f"No other family adds enough to {leader.name} for an ensemble."]
    if found.score.value <= best.score.value:
        return single, [*reasons, f"An ensemble did no better ({found.score.value:.3f})."]
    # A leader whose last steps were cut has no time by which to call it lighter.
    if not leader.cost or found.pays_beside(single):
        trimmed = _without_dearest(found, candidates, experiment)
        if trimmed and trimmed.score.value > best.score.value and trimmed.pays_beside(single):
            return trimmed, [_gain_of(trimmed, best), found.forgone_for(trimmed)]
        return found, [_gain_of(found, best)]
    heavy = found
    seconds = _AS_HEAVY * (single.seconds + _SLIGHT_SECONDS) - _SLIGHT_SECONDS
    size = _AS_HEAVY * (single.size + _SLIGHT_BYTES) - _SLIGHT_BYTES
    single_first = sorted(candidates, key=lambda one: one.name != single.name)
    found = _ensemble(single_first, experiment, seconds, size)
    if found.ensemble and found.pays_beside(single):
        return found, [_gain_of(found, single), heavy.forgone_for(found)]
    return single, [*reasons, heavy.forgone_for(single)]


def _without_dearest(
    heavy: Option, candidates: Sequence[Candidate], experiment: Experiment
) -> Option | None:
    """A lighter ensemble that ties, without the member that costs most for its weight.

    There is one attempt, since with many labels each takes a share of the budget.
    """
    if len(heavy.members) < 3:
        return None

    def saving(member: Candidate) -> float:
        rest = [other for other in heavy.members if other is not member]
        return heavy.burden / replace(heavy, members=rest).burden

    dear = [member for member in heavy.members if saving(member) > _AS_HEAVY]
    if not dear:
        return None
    dearest = max(dear, key=lambda one: math.log(saving(one)) / one.member.weight)
    found = _ensemble([one for one in candidates if one.name != dearest.name], experiment)
    is_lighter = _AS_HEAVY * found.burden < heavy.burden
    return found if found.ensemble and is_lighter and not heavy.pays_beside(found) else None


def _ensemble(
    candidates: Sequence[Candidate],
    experiment: Experiment,
    seconds: float = math.inf,
    size: float = math.inf,
) -> Option:
    """It may come to a single member."""
    data = experiment.data
    metric = Metric.parse(experiment.settings.metric)
    limits = min(seconds, experiment.time_limit), min(size, experiment.size_limit)
    found = fit_ensemble(candidates, data.validation_gold, data.validation_task, metric, *limits)
    score = found.predictions.estimate(metric)
    return Option(found.candidates, score, found if len(found.candidates) > 1 else None)


def _gain_of(ensemble: Option, single: Option) -> str:
    return (
        f"On rows that did not choose it, the ensemble scores {ensemble.score.value:.3f}, "
        f"and {single.name} alone {single.score.value:.3f}."
    )
