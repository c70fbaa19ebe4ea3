"""Spaces and costs of the families on word vectors."""

import numpy as np

from taxotune.search_spaces import bert, encoding_costs
from taxotune.search_spaces.ranges import Choice, Interval, Params, Range, searched_if, share, whole
from taxotune.search_spaces.space import COMMON_DEFAULTS, Cost, Profile, Space, common_ranges

CNN_WINDOWS = (1, 3, 5)
MOST_CHAIN_ROWS = 8000
_CHEAPER_VARIANTS: list[Params] = [{"filters": 64}, {"epochs": 10}, {"epochs": 6}, {"epochs": 3}]


def _word_ranges(profile: Profile) -> dict[str, Range]:
    first = None if profile.word_vector_bytes else profile.encoders[0].name
    needed = np.quantile(profile.tokens(first), 0.95)
    longest = next((length for length in (16, 32, 64) if length >= needed), 128)
    encoders = Choice(tuple(encoder.name for encoder in profile.encoders))
    source: dict[str, Range] = {} if profile.word_vector_bytes else {"encoder": encoders}
    return source | {
        "max_length": Choice((longest,), whole(8, 8, least=8)),
        "min_count": Choice((2 if profile.rows > 1000 else 1,), whole(1, 1)),
        "dimensions": Choice((128,), whole(1, 1)),
    }


def _network_space(profile: Profile, ranges: dict[str, Range], default: Params) -> Space:
    shared: dict[str, Range] = {
        "filters": Choice((64, 128, 256), whole(1, 1)),
        "epochs": whole(3, 30, log=True),
        "learning_rate": Interval(5e-4, 1e-2, log=True),
        "weight_decay": Interval(1e-2, 1, log=True),
        "dropout": share(0, 0.6),
    }
    everything = bert.training_ranges(profile, (16, 32, 64)) | _word_ranges(profile) | shared
    usual = {"filters": 128, "batch_size": 32, "learning_rate": 3e-3, "weight_decay": 0.1}
    usual |= {"dropout": 0.3, "epochs": max(3, bert.epochs_for(1000, 32, profile))}
    return Space(
        everything | ranges, bert.DEFAULTS | usual | default, cheaper_variants=_CHEAPER_VARIANTS
    )


def cnn_space(profile: Profile) -> Space:
    ranges = {
        "head": bert.head_range(profile),
        "strategy": searched_if(profile.hierarchical, Choice(("flat", "local")), "flat"),
    }
    return _network_space(profile, ranges, {"strategy": "flat"})


def capsule_space(profile: Profile) -> Space:
    """It starts at Table 3 of Remus, Aly and Biemann (2019)."""
    default = {"primary_capsules": 100, "window": 50, "primary_size": 8, "class_size": 8}
    ranges: dict[str, Range] = {
        name: Choice((value,), whole(1, 1)) for name, value in default.items()
    }
    ranges |= {"primary_capsules": Choice((100, 32), whole(1, 1)), "routing_rounds": whole(1, 3)}
    training = {"routing_rounds": 3, "learning_rate": 0.002, "epochs": 10}
    return _network_space(profile, ranges, default | training)


def seq2seq_space(profile: Profile) -> Space:
    return _network_space(profile, {"layers": whole(1, 4)}, {"layers": 2})


def chain_space(profile: Profile) -> Space:
    ranges: dict[str, Range] = {
        "C": Interval(0.3, 100, log=True),
        "gamma": Interval(0.05, 3, log=True),
        "link_weight": Interval(0.01, 2, log=True),
        "dimensions": Choice((512,), whole(1, 1)),
    }
    default = COMMON_DEFAULTS | {"C": 3.0, "gamma": 0.7, "link_weight": 0.1}
    return Space(common_ranges(profile) | _word_ranges(profile) | ranges, default)


def _cost(params: Params, profile: Profile, run: float, scoring: float) -> Cost:
    key = f"words of {params.get('encoder')}"
    setup = 3 + profile.rows * 5e-4 + profile.word_vector_bytes * 2e-8
    return Cost(run, setup, key, setup_is_per_fold=False, scoring=scoring)


def _network_cost(params: Params, profile: Profile, flops: float, scored: float = 1) -> Cost:
    """`flops` is for one text forwards in training, and `scored` times that in scoring."""
    seconds = 1.5 * flops / encoding_costs.flops_per_second(profile)
    run = 3 * params["epochs"] * profile.rows * seconds + 8e-3 * bert.updates(params, profile)
    return _cost(params, profile, run + profile.rows / 4 * scored * seconds, scored * seconds)


def _convolution_flops(params: Params, taps: int) -> float:
    return 2 * params["max_length"] * params["dimensions"] * params["filters"] * taps


def cnn_cost(params: Params, profile: Profile) -> Cost:
    flops = _convolution_flops(params, sum(CNN_WINDOWS))
    if params["strategy"] == "flat":
        return _network_cost(params, profile, flops)
    # Small batches under each parent make poor use of a core.
    return _network_cost(params, profile, 2 * len(profile.task.tree.levels) * flops, scored=2)


def capsule_cost(params: Params, profile: Profile) -> Cost:
    votes = profile.labels * params["primary_capsules"] * params["primary_size"]
    routing = 60 * votes * params["routing_rounds"]
    return _network_cost(params, profile, _convolution_flops(params, 3) + routing)


def seq2seq_cost(params: Params, profile: Profile) -> Cost:
    taps = 4 + 7 * params["layers"] * params["filters"] / params["dimensions"]
    return _network_cost(params, profile, _convolution_flops(params, taps), scored=2)


def chain_cost(params: Params, profile: Profile) -> Cost:
    rows = min(profile.rows, MOST_CHAIN_ROWS)
    top = len(profile.task.tree.levels[0])
    run = profile.labels * 2e-3 + rows**2 * (2 + 2 * top) * 2e-8
    return _cost(params, profile, run, 5e-4 + rows * top * 1e-8)
