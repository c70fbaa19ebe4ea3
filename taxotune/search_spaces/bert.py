"""Spaces and costs of the families that train in steps."""

import math
from dataclasses import replace

from taxotune.search_spaces import baselines, encoding_costs
from taxotune.search_spaces.ranges import Choice, Interval, Params, Range, searched_if, share, whole
from taxotune.search_spaces.space import COMMON_DEFAULTS, Cost, Profile, Space, common_ranges

MLP_FEATURES_PER_BLOCK = 10_000
HEAD_NAMES = ("flat", "level", "conditional", "max")
_MOST_FROZEN_STATE_BYTES = 2**29
_NARROW = 384
TEXTS_FOR_CENTRES = 1000
DEFAULTS: Params = COMMON_DEFAULTS | {"head": "conditional", "rare_labels": "none"}
LUO_ET_AL: Params = {"epochs": 5, "batch_size": 16, "learning_rate": 2e-5, "trained_layers": 1.0}


def head_range(profile: Profile) -> Range:
    return searched_if(profile.hierarchical, Choice(HEAD_NAMES), "flat")


def training_ranges(profile: Profile, batch_sizes: tuple[int, ...]) -> dict[str, Range]:
    return common_ranges(profile) | {
        "rare_labels": Choice(("none", "weights", "oversample")),
        "batch_size": Choice(batch_sizes, whole(1, 4096)),
    }


def epochs_for(wanted_updates: int, batch_size: int, profile: Profile) -> int:
    return math.ceil(wanted_updates / math.ceil(profile.rows / batch_size))


def _head_variations(profile: Profile) -> list[Params]:
    return [{"head": head} for head in HEAD_NAMES] if profile.hierarchical else []


def mlp_space(profile: Profile) -> Space:
    ranges: dict[str, Range] = {
        "head": head_range(profile),
        "hidden": Choice((128, 256, 512), whole(1, 4096)),
        "epochs": whole(2, 30, log=True),
        "learning_rate": Interval(2e-3, 2e-2, log=True),
        "weight_decay": Interval(1e-3, 1, log=True),
        "dropout": share(0, 0.7),
    }
    default = {"hidden": 256, "batch_size": 64, "learning_rate": 4e-3, "weight_decay": 0.1}
    default |= {"dropout": 0.3, "epochs": min(12, max(2, epochs_for(400, 64, profile)))}
    return Space(
        baselines.feature_ranges(profile) | training_ranges(profile, (32, 64, 128)) | ranges,
        baselines.FEATURE_DEFAULTS | DEFAULTS | default,
        # One hidden layer of 512 is Luo et al.'s DNN.
        [{"hidden": 512}, *_head_variations(profile)],
        [{"hidden": 128}, {"batch_size": 128}, {"epochs": 4}, {"epochs": 2}],
    )


def embedding_space(profile: Profile) -> Space:
    ranges: dict[str, Range] = {
        "head": head_range(profile),
        "windows": Choice(encoding_costs.window_counts(profile), whole(1, 1)),
        "hidden": Choice((0, 256, 768), whole(0, 4096, least=0)),
        "epochs": whole(3, 80, log=True),
        "learning_rate": Interval(2e-4, 2e-2, log=True),
        "weight_decay": Interval(1e-2, 10, log=True),
        "dropout": share(0, 0.6),
    }
    default = {"hidden": 0, "batch_size": 64, "learning_rate": 2e-3, "weight_decay": 0.3}
    default |= {"dropout": 0.2, "epochs": min(30, epochs_for(1500, 64, profile))}
    return Space(
        training_ranges(profile, (32, 64, 128)) | encoding_costs.encoder_ranges(profile) | ranges,
        DEFAULTS | default,
        [
            *({"encoder": encoder.name} for encoder in profile.encoders),
            *({"windows": count} for count in encoding_costs.window_counts(profile)),
            {"hidden": 768},
            *_head_variations(profile),
        ],
        encoding_costs.CHEAPER_VARIANTS,
    )


def bert_attention_space(profile: Profile) -> Space:
    starting = encoding_costs.likeliest_encoders(profile)
    if profile.gpu:
        # A card fine-tunes the larger of the two in good time, and then the rest.
        starting = list(dict.fromkeys([*reversed(starting), *profile.encoders]))
    # Wider encoders need a lower rate, and more rows allow a higher one.
    has_few_rows = profile.rows < 2000
    narrow_rate = 2e-4 if has_few_rows else 3e-4
    rates = {e.name: narrow_rate * min(1.5, (_NARROW / e.width) ** 1.5) for e in profile.encoders}
    ranges: dict[str, Range] = {
        "head": head_range(profile),
        "head_start": Choice(("centres",), ("centres", "zero", "random")),
        "windows": Choice(encoding_costs.window_counts(profile, frozen=False)[::-1], whole(1, 1)),
        "epochs": whole(1, 10),
        "learning_rate": Interval(min(rates.values()) / 6, 2.5 * max(rates.values()), log=True),
        "head_learning_rate": Interval(3e-4, 4e-3, log=True),
        "trained_layers": Choice((1.0, 0.5, 0.25), Interval(0.01, 1, log=True, limits=(0, 1))),
        "train_word_vectors": Choice((False, True)),
        "weight_decay": Choice((0.01,), Interval(0, 1)),
        "dropout": share(0, 0.3),
    }
    default: Params = {"batch_size": 16 if has_few_rows else 32, "epochs": 3}
    default |= {"head_learning_rate": 1e-3, "weight_decay": 0.01, "dropout": 0.1}
    # The narrowest encoders have little capacity outside their word vectors.
    by_encoder: list[Params] = [
        {
            "encoder": encoder.name,
            "learning_rate": rates[encoder.name],
            "train_word_vectors": encoder.width <= 256 or profile.gpu,
            "trained_layers": 1.0 if profile.gpu else 0.5,
        }
        for encoder in starting
    ]
    longer = [one | {"epochs": 6, "trained_layers": 1.0} for one in by_encoder]
    published = [] if starting[0].width <= _NARROW else [LUO_ET_AL]
    smallest = min(profile.encoders, key=lambda encoder: encoder.layers * encoder.layer_weights)
    cheaper_variants: list[Params] = [
        {"train_word_vectors": False},
        {"trained_layers": 0.5},
        {"epochs": 3},
        {"epochs": 2},
        {"trained_layers": 0.25},
        {"encoder": smallest.name, "learning_rate": rates[smallest.name]},
        {"encoder": smallest.name},
        *({"windows": count} for count in (8, 4, 2, 1)),
        {"max_length": 128},
        {"max_length": 64},
    ]
    if profile.rows > 3000:
        cheaper_variants.append({"epochs": 1})
    return Space(
        training_ranges(profile, (16, 32, 64)) | encoding_costs.encoder_ranges(profile) | ranges,
        DEFAULTS | default | by_encoder[0],
        by_encoder + published + longer,
        cheaper_variants,
    )


def bert_space(profile: Profile) -> Space:
    space = bert_attention_space(profile)
    # A decoder's first token has seen no other.
    has_decoder = any(encoder.is_decoder for encoder in profile.encoders)
    poolings = ("mean", "cls")
    ranges = space.ranges | {"pooling": searched_if(not has_decoder, Choice(poolings), "mean")}
    return Space(
        ranges, space.default | {"pooling": "mean"}, space.variations, space.cheaper_variants
    )


def updates(params: Params, profile: Profile) -> int:
    return params["epochs"] * math.ceil(profile.rows / params["batch_size"])


def frozen_layers(params: Params, depth: int) -> int:
    return depth - max(1, round(params["trained_layers"] * depth))


def starts_at_centres(params: Params) -> bool:
    """Models of formats 1 and 2 lack the parameter."""
    return params.get("head_start") == "centres"


def windows_read(params: Params) -> int | None:
    """In predicting: all. Models of formats 1 and 2 lack `windows`, and keep their answers."""
    return None if "windows" in params else 1


def reading_of(params: Params) -> tuple[int, int | None]:
    return params["max_length"], windows_read(params)


def keeps_frozen_states(tokens: float, width: int) -> bool:
    """Whether what frozen layers make of a whole dataset is small enough to be kept."""
    return 2 * tokens * width <= _MOST_FROZEN_STATE_BYTES


def mlp_cost(params: Params, profile: Profile) -> Cost:
    count = baselines.nonzeros(params, profile)
    weights = min(2 * MLP_FEATURES_PER_BLOCK, count / 4) * params["hidden"]
    run = updates(params, profile) * (1e-3 + weights * 3e-9)
    return baselines.feature_cost(
        params, profile, run + params["epochs"] * count * params["hidden"] * 2e-10
    )


def embedding_cost(params: Params, profile: Profile) -> Cost:
    encoder = profile.encoder(params["encoder"])
    weights = (encoder.width + profile.labels) * (params["hidden"] + profile.labels)
    run = updates(params, profile) * (1e-3 + weights * params["batch_size"] * 1e-10)
    return replace(encoding_costs.vector_cost(params, profile), run=run)


def bert_cost(params: Params, profile: Profile) -> Cost:
    encoder = profile.encoder(params["encoder"])
    # One token through one layer, forwards.
    a_token = encoding_costs.seconds_a_token(encoder, profile) / encoder.layers
    in_training = a_token / encoding_costs.bfloat16_speed(encoder, profile)
    in_predicting = a_token / encoding_costs.predicting_speed(encoder, profile)
    length, read = reading_of(params)
    lengths = profile.tokens(encoder.name)
    tokens_trained = float(lengths.clip(max=length * params.get("windows", 1)).mean())
    tokens_read = float(lengths.clip(max=length * (read or math.inf)).mean())
    layer = tokens_trained * in_training
    frozen = frozen_layers(params, encoder.layers)
    word_vectors = params["train_word_vectors"]
    trained = encoder.layers - frozen
    tokens = profile.rows * tokens_trained
    is_kept = not word_vectors and keeps_frozen_states(1.25 * tokens, encoder.width)
    kept = frozen if is_kept else 0
    # Forwards through what is not kept, backwards to the lowest trained part, and once more there.
    layers_run = encoder.layers - kept + (encoder.layers if word_vectors else trained) + trained
    passes = params["epochs"] * profile.rows * 1.25 * layer * layers_run
    used_words = min(encoder.word_weights, 30 * tokens**0.5 * encoder.width)
    weights: float = trained * encoder.layer_weights
    if word_vectors:
        weights += 2 * used_words
    update = 6e-4 * encoder.layers if profile.gpu else 2e-3 * trained + weights * 2e-9
    centres = min(profile.rows, TEXTS_FOR_CENTRES) * (encoder.layers - kept) * layer
    layers_validated = encoder.layers - (kept if tokens_read == tokens_trained else 0)
    validating = profile.rows / 4 * layers_validated * tokens_read * in_training
    return Cost(
        0.5 + centres + passes + updates(params, profile) * update + validating,
        1.25 * profile.rows * kept * layer,
        f"{kept} layers of {encoder.name} on {tokens_trained} tokens of {length}" if kept else "",
        setup_is_per_fold=False,
        scoring=encoder.layers * tokens_read * in_predicting,
    )
