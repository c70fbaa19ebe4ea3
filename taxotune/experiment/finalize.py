"""Finishing a family's best trial: a list of steps, each with a cost and a result."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from taxotune.analysis.attention_percentile import measure_model
from taxotune.classifiers.families import Family
from taxotune.classifiers.learner import Context
from taxotune.experiment.cross_validation import ROW_SHARE, CrossValidation, Problem
from taxotune.experiment.learning_curve import learning_curve
from taxotune.inference.predictor import Predictor, save_member
from taxotune.inference.timing import FEWEST_TEXTS_TIMED, SECONDS_TIMED, TEXTS_TIMED, seconds_a_text
from taxotune.search_spaces.ranges import Params
from taxotune.storage.folder import Folder
from taxotune.storage.model_folder import Manifest, Member
from taxotune.storage.records import Dataset, FinalizeRecord
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.tuning.budget.family_state import FamilyState

# Even the smallest study of highlights scores about this many variants of texts.
_FEWEST_VARIANTS = 600
_FRESH_SEEDS = 2


@dataclass
class LastFit:
    """What the steps work on, in a worker."""

    sweep: SweepFolder
    models: Folder
    """The family's."""
    data: Dataset
    problem: Problem
    family: Family
    context: Context
    refit_as: Member
    predictor: Predictor
    final: FinalizeRecord

    @property
    def manifest(self) -> Manifest:
        return self.predictor.manifest

    @property
    def member(self) -> Member:
        return self.manifest.members[0]

    def found(self, **results: Any) -> None:
        self.final = replace(self.final, **results)


@dataclass(frozen=True, kw_only=True)
class Step:
    name: str
    lack: str
    """What the user is told of a shipped model that went without it."""
    run: Callable[[LastFit, float], None]
    """It is given the seconds that were planned for it."""
    cost: Callable[[FamilyState, Params], float]
    """The least seconds that it takes; 0 where it does not apply."""
    rank: int
    """Where time is short, the steps of lower rank get it."""
    shares: tuple[float, float, float]
    """The most of the budget that it gets: for the leader, a family near it, and any other."""
    most_seconds: float = 0.0
    """A step that does better with more time gets up to this much."""
    always_tried: bool = False
    """The leader tries it even if it seems not to fit, since no later step is worth more."""
    needs_budget: bool = False
    """Without a budget there is no saying what time it is worth, so it is left out."""
    only_once: bool = False
    """It is about the data and not the model, so only the best family that affords it gets it."""
    for_any_member: bool = False
    """No trial joins the ensemble without it."""


def _percentile(fit: LastFit, seconds: float) -> None:
    if fit.final.highlights is None:
        fit.predictor, highlights = measure_model(fit.predictor, fit.data, seconds)
        fit.found(highlights=highlights)


def _refit(fit: LastFit, _: float) -> None:
    if fit.member.held_out_fold is not None:
        params = {name: value for name, value in fit.member.params.items() if name != ROW_SHARE}
        learner = fit.family.learner_class()(params, fit.context)
        fit.problem.train(learner, held_out_fold=None)
        unsaved = replace(fit.refit_as, params=params, highlights=fit.member.highlights)
        member = save_member(learner, unsaved, fit.models)
        fit.predictor = Predictor(replace(fit.manifest, members=[member]), [learner])
    fit.found(refitted=True)


def _speed(fit: LastFit, _: float) -> None:
    fit.found(texts_per_second=1 / seconds_a_text(fit.predictor, fit.data.rows))


def _speed_seconds(state: FamilyState, params: Params) -> float:
    many = min(SECONDS_TIMED, 3 * TEXTS_TIMED * state.seconds_per_text(params))
    return state.scoring_seconds(params, FEWEST_TEXTS_TIMED) + many


def _test(fit: LastFit, _: float) -> None:
    scores = fit.predictor.raw_scores(fit.data.test_rows, fit.problem.texts.cache)
    fit.sweep.put_test_scores(fit.final.trial, scores)


def _learning_curve(fit: LastFit, seconds: float) -> None:
    scores, params = fit.sweep.validation(fit.final.trial)[0], fit.member.params
    curve = learning_curve(fit.problem, fit.family, params, fit.context, scores, seconds)
    fit.found(learning_curve=curve)


def _learning_curve_seconds(state: FamilyState, params: Params) -> float:
    """For one fold. Fewer rows would give a network fewer updates too, and too steep a curve."""
    return 0 if state.family.slow or ROW_SHARE in params else 1.5 * state.refit_seconds(params)


def _seeds(fit: LastFit, _: float) -> None:
    seeds = (fit.context.seed + offset for offset in range(1, _FRESH_SEEDS + 1))
    contexts = (replace(fit.context, seed=seed) for seed in seeds)
    reruns = (CrossValidation(fit.problem, fit.family, fit.member.params, c) for c in contexts)
    fit.found(seed_scores=[rerun.run() for rerun in reruns])


# In the order in which they run. n is measured first, while the model has rows that it never saw.
STEPS = [
    Step(
        name="percentile",
        lack="its attention percentile was not measured",
        run=_percentile,
        cost=lambda state, p: (
            state.family.has_attention * state.scoring_seconds(p, _FEWEST_VARIANTS)
        ),
        rank=3,
        shares=(0.1, 0.1, 0.1),
        most_seconds=120,
    ),
    Step(
        name="refit",
        lack="it was not refitted on all rows",
        run=_refit,
        cost=FamilyState.refit_seconds,
        rank=1,
        shares=(0.6, 0.2, 0.06),
        for_any_member=True,
    ),
    Step(
        name="speed",
        lack="its speed was not measured",
        run=_speed,
        cost=_speed_seconds,
        rank=0,
        shares=(1, 1, 0.06),
        for_any_member=True,
    ),
    Step(
        name="test",
        lack="it has no test score; `taxotune evaluate` gives one",
        run=_test,
        cost=FamilyState.test_seconds,
        rank=2,
        shares=(1, 0.3, 0.06),
        for_any_member=True,
        always_tried=True,
    ),
    Step(
        name="learning curve",
        lack="its learning curve was not measured",
        run=_learning_curve,
        cost=_learning_curve_seconds,
        rank=5,
        shares=(0.05, 0.05, 0.05),
        most_seconds=5,
        only_once=True,
    ),
    Step(
        name="seeds",
        lack="it was not rerun on other seeds",
        run=_seeds,
        cost=lambda state, params: state.family.seeded * _FRESH_SEEDS * state.seconds(params),
        rank=9,
        shares=(0.02, 0.02, 0),
        needs_budget=True,
    ),
]
