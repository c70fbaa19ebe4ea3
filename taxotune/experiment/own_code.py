"""Trying a user's metric or family on a few rows, so that a fault shows before any search."""

import numpy as np

from taxotune.classifiers.families import Family
from taxotune.classifiers.learner import Context
from taxotune.errors import InputError
from taxotune.experiment.problem import Problem
from taxotune.metrics.functions import function_named
from taxotune.search_spaces.ranges import Params

_ROWS_TRIED = 200


def check_metric(problem: Problem) -> None:
    """On the validation rows, with the right answers and with shuffled ones."""
    metric = problem.metric
    if not metric.is_users:
        return
    function_named(metric.name)
    gold = problem.targets[problem.split.validation_rows()]
    for predicted in (gold, np.random.default_rng(0).permutation(gold)):
        try:
            metric.against(gold, problem.task.taxonomy, 0.1 + 0.8 * predicted)(predicted)
        except Exception as error:
            raise InputError(
                f"The metric {metric.name} fails: {type(error).__name__}: {error}. It is called "
                "with the keywords gold, predicted, scores and labels, and must return a number."
            ) from error


def check_family(name: str, family: Family, params: Params, problem: Problem) -> None:
    """It must fit, score, save and restore."""
    shuffled = np.random.default_rng(0).permutation(len(problem.rows))
    # A row of every label too, as a fold of the real run would have.
    of_each_label = np.ravel(problem.targets.argmax(axis=0))[:_ROWS_TRIED]
    rows = np.union1d(shuffled[:_ROWS_TRIED], of_each_label)
    trained, restored = (family.learner_class()(params, Context(problem.task)) for _ in range(2))
    try:
        problem.train_on(trained, rows, problem.targets[rows])
        restored.restore(trained.save())
        if not np.isfinite(restored.score(problem.texts.take(rows)).sum()):
            raise FloatingPointError("score returned NaN")
    except Exception as error:
        raise InputError(
            f"The family {name} fails on {len(rows)} rows with its first config: "
            f"{type(error).__name__}: {error}"
        ) from error
