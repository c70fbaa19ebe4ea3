"""Our ranges as those of Ray Tune and Optuna. Each is imported only if it is asked for."""

from typing import Any

from taxotune.search_spaces.ranges import Choice, Range


def tune_domain(values: Range) -> Any:
    from ray import tune

    # Tune's own steps are multiples of the step, whatever the lowest value.
    if isinstance(values, Choice) or values.step:
        return tune.choice(list(values.values))
    if values.whole:
        # Its upper end is excluded.
        draw = tune.lograndint if values.log else tune.randint
        return draw(int(values.low), int(values.high) + 1)
    return (tune.loguniform if values.log else tune.uniform)(values.low, values.high)


def optuna_distribution(values: Range) -> Any:
    from optuna import distributions

    if isinstance(values, Choice):
        return distributions.CategoricalDistribution(values.values)
    if values.whole:
        step = int(values.step or 1)
        return distributions.IntDistribution(int(values.low), int(values.high), values.log, step)
    return distributions.FloatDistribution(values.low, values.high, values.log, values.step)


def suggested(trial: Any, name: str, values: Range) -> Any:
    if isinstance(values, Choice):
        return trial.suggest_categorical(name, values.values)
    if values.whole:
        step = int(values.step or 1)
        return trial.suggest_int(name, int(values.low), int(values.high), step=step, log=values.log)
    drawn = trial.suggest_float(name, values.low, values.high, step=values.step, log=values.log)
    return values.nearest(drawn)
