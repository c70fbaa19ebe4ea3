"""A family of an experiment as an Optuna objective. It needs no Ray."""

from collections.abc import Callable

import optuna

from taxotune.classifiers.families import name_of_family
from taxotune.classifiers.threads import limited_threads
from taxotune.experiment.experiment import Experiment
from taxotune.search_spaces.space import Space
from taxotune.trainables.trial_run import TrialRun


def objective(
    experiment: Experiment, family: str | type, space: Space | None = None
) -> Callable[[optuna.Trial], float]:
    """A function for `study.optimize`, to be maximized, over `space` or the family's own.

    It reports the score of each rung at the steps 1, 3 and 9, for the study's pruner. A complete
    trial has the user attributes `predict_ms` and `megabytes`.
    """
    name = name_of_family(family)
    searched = space or experiment.space(name)

    def score(trial: optuna.Trial) -> float:
        run = TrialRun(experiment, name, experiment.completed(name, searched.suggest(trial)))
        while True:
            with limited_threads(experiment.threads):
                result = run.run_next_rung()
            metrics = result.metrics
            # Optuna takes no reports in a study with several objectives.
            if len(trial.study.directions) == 1:
                trial.report(metrics["score"], int(metrics["rung"]))
            if result.status == "complete":
                for key in ("predict_ms", "megabytes"):
                    trial.set_user_attr(key, metrics[key])
                return metrics["score"]
            if len(trial.study.directions) == 1 and trial.should_prune():
                raise optuna.TrialPruned

    return score
