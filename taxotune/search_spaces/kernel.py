"""Spaces and costs of the families that put a kernel over sentence vectors and TF-IDF."""

from dataclasses import replace

from taxotune.search_spaces import baselines, bert, encoding_costs
from taxotune.search_spaces.ranges import Choice, Interval, Params, Range, searched_if, share, whole
from taxotune.search_spaces.space import Cost, Profile, Space

AUTO = "auto"
"""Each fit chooses such a setting for itself, by leave-one-out scores."""
ROWS_TO_CHOOSE_ON = 1200
USUAL_KERNELS_TRIED = 8
_LANDMARKS = (4000, 2000, 1000)
_PSEUDO_LABEL_WEIGHT = 0.2


def exact_rows(params: Params) -> int:
    """Up to this many, a weight for every row costs no more than landmarks would."""
    return 2 * params["landmarks"]


def unlabelled_rows(params: Params, labelled: int, offered: int) -> int:
    """They fill the room that the exact form has left."""
    return max(0, min(offered, exact_rows(params) - labelled)) if params["unlabelled_weight"] else 0


def _has_room(profile: Profile) -> bool:
    """For some unlabelled texts."""
    return profile.unlabelled > 0 and 1.25 * profile.rows < 2 * _LANDMARKS[0]


def static_space(profile: Profile) -> Space:
    """Few settings are searched: on little data, choosing among many would fit the noise."""
    large = profile.rows > 2 * _LANDMARKS[-1]
    ranges: dict[str, Range] = {
        "encoder": Choice(tuple(encoder.name for encoder in profile.encoders)),
        "word_ngrams": Choice((2,), whole(1, 1)),
        "char_ngrams": Choice((5,), whole(2, 2, least=2)),
        "char_weight": Choice((0.5, 0.0), share(0, 1)),
        "gamma": Choice((AUTO,), Interval(1, 1, log=True)),
        "tfidf_share": Choice((AUTO,), share(0, 1)),
        "penalty": Choice((AUTO,), Interval(1, 1, limits=(0.003, 1000))),
        "landmarks": Choice(_LANDMARKS if large else _LANDMARKS[:1], whole(8, 8, least=8)),
        "label_names": Choice((True, False)),
        "unlabelled_weight": Choice(
            (0.0, _PSEUDO_LABEL_WEIGHT) if _has_room(profile) else (0.0,), others=share(0, 1)
        ),
        "blend": searched_if(profile.hierarchical, Choice((0.0, 0.3), share(0, 1)), 0.0),
    }
    return Space(
        baselines.feature_ranges(profile) | ranges,
        baselines.FEATURE_DEFAULTS,
        [{"unlabelled_weight": _PSEUDO_LABEL_WEIGHT}, {"blend": 0.3}, {"label_names": False}],
        [{"landmarks": 2000}, {"char_weight": 0.0}, {"landmarks": 1000}],
    )


def kernel_space(profile: Profile) -> Space:
    space = static_space(profile)
    ranges = space.ranges | encoding_costs.vector_ranges(profile)
    likeliest: list[Params] = [
        {"encoder": encoder.name} for encoder in encoding_costs.likeliest_encoders(profile)
    ]
    propagating = [one | {"unlabelled_weight": _PSEUDO_LABEL_WEIGHT} for one in likeliest]
    # A larger encoder seldom has the time for thousands more texts at full precision.
    propagating[1:] = [one | {"int8": True} for one in propagating[1:] if _has_room(profile)]
    variations: list[Params] = [
        *({"windows": count} for count in encoding_costs.window_counts(profile)),
        *likeliest,
        *propagating,
        *space.variations,
        *({"encoder": encoder.name} for encoder in profile.encoders),
    ]
    cheaper_variants = [{"int8": True}, *encoding_costs.CHEAPER_VARIANTS, *space.cheaper_variants]
    return Space(ranges, space.default, variations, cheaper_variants)


def prototype_space(profile: Profile) -> Space:
    space = static_space(profile)
    ranges: dict[str, Range] = {
        "windows": Choice((1,), whole(1, 1)),
        "epochs": whole(1, 6),
        "batch_size": Choice((32,), whole(1, 4096)),
        "learning_rate": Interval(5e-5, 8e-4, log=True),
        "trained_layers": Choice((0.5, 0.33, 1.0), Interval(0.01, 1, log=True, limits=(0, 1))),
    }
    # Wider encoders need a lower rate.
    by_encoder = [
        {"encoder": encoder.name, "learning_rate": 3e-4 * min(1, 384 / encoder.width) ** 1.5}
        for encoder in encoding_costs.likeliest_encoders(profile)
    ]
    cheaper_variants: list[Params] = [{"max_length": 128}, {"trained_layers": 0.33}, {"epochs": 2}]
    if profile.rows > 3000:
        cheaper_variants.append({"epochs": 1})
    return Space(
        space.ranges | encoding_costs.encoder_ranges(profile) | ranges,
        space.default | by_encoder[0] | {"epochs": 3},
        [{"unlabelled_weight": _PSEUDO_LABEL_WEIGHT}, *by_encoder],
        cheaper_variants,
    )


def static_cost(params: Params, profile: Profile) -> Cost:
    extra = unlabelled_rows(params, profile.rows, profile.unlabelled)
    fit, scoring = _fitting_seconds(params, profile, extra)
    a_text = 1e-4 + 4e-6 * float(profile.tokens(params["encoder"]).mean())
    shared_setup = {
        f"token vectors of {params['encoder']}": 3 + (1.25 * profile.rows + extra) * a_text
    }
    return Cost(fit, scoring=scoring + a_text, shared_setup=shared_setup)


def kernel_cost(params: Params, profile: Profile) -> Cost:
    extra = unlabelled_rows(params, profile.rows, profile.unlabelled)
    fit, scoring = _fitting_seconds(params, profile, extra)
    vectors = encoding_costs.vector_cost(params, profile, extra)
    return replace(vectors, run=fit, scoring=vectors.scoring + scoring)


def prototype_cost(params: Params, profile: Profile) -> Cost:
    frozen = kernel_cost(params, profile)
    encoder = profile.encoder(params["encoder"])
    depth = encoder.layers
    vectors = encoding_costs.vector_cost(params, profile)
    extra = unlabelled_rows(params, profile.rows, profile.unlabelled)
    # Backwards, a trained layer takes twice as long as forwards.
    passes = params["epochs"] * (1 + 2 * (1 - bert.frozen_layers(params, depth) / depth))
    texts = (profile.rows + profile.labels) * 1.1 * passes + 1.25 * profile.rows + extra
    a_text = vectors.scoring * encoding_costs.predicting_speed(encoder, profile)
    tuning = texts * a_text / encoding_costs.bfloat16_speed(encoder, profile)
    return replace(frozen, run=frozen.run + 1 + tuning, shared_setup=vectors.shared_setup)


def _fitting_seconds(params: Params, profile: Profile, unlabelled: int) -> tuple[float, float]:
    """One fit with its validation, and scoring one text, both apart from the sentence vectors."""
    rows = profile.rows + unlabelled
    labels = profile.labels
    width = profile.encoder(params["encoder"]).width
    exact = rows <= exact_rows(params)
    basis = rows if exact else params["landmarks"]
    sample = min(profile.rows, ROWS_TO_CHOOSE_ON)
    nonzeros = baselines.nonzeros(params, profile) / profile.rows
    choosing = USUAL_KERNELS_TRIED * (
        0.005 + sample**3 / 4e9 + sample * labels * (6e-7 + sample / 4e9)
    )
    pairs = rows * basis * (2e-8 + nonzeros * 1e-10 + width / 6e10)
    solving = basis**3 / 1.2e11 if exact else rows * basis**2 / 3e10 + basis**3 / 6e10
    features = rows * nonzeros * 4e-7 + basis * nonzeros * labels * 5e-10
    scoring = nonzeros * (8e-7 + labels * 1e-9) + basis * (5e-9 + (width + labels) / 3e10)
    return choosing + pairs + solving + features + profile.rows / 4 * scoring, scoring
