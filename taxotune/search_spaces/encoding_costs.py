"""What an encoder reads of a text, and what that costs, for every family that has one."""

import math

import numpy as np

from taxotune.search_spaces.encoders import Encoder
from taxotune.search_spaces.processor import gains_by_bfloat16, gains_by_onednn
from taxotune.search_spaces.ranges import Choice, Interval, Params, Range, whole
from taxotune.search_spaces.space import Cost, Profile

CHEAPER_VARIANTS: list[Params] = [
    *({"windows": count} for count in (8, 4, 2, 1)),
    *({"max_length": length} for length in (256, 128, 64, 32)),
]
_MOST_WINDOWS = (2, 4, 8, 16)
_TOKENS_A_NAME = 8
_BFLOAT16_SPEED = 3.0
_ONEDNN_SPEED = 1.5
_INT8_SPEED = 2.5
_SECONDS_TO_CONVERT_A_LAYER = 1.6
# It may cost half a point, so on middling data it is only a way to fit the budget.
_TOKENS_TO_ALLOW_INT8 = 40_000
_TOKENS_TO_PREFER_INT8 = 100_000


def flops_per_second(profile: Profile) -> float:
    return 2e13 if profile.gpu else 6e10 * profile.threads**0.8


def seconds_a_token(encoder: Encoder, profile: Profile) -> float:
    """Forwards through all layers, in plain float32."""
    return 2 * encoder.layers * encoder.layer_weights / flops_per_second(profile)


def predicting_speed(encoder: Encoder, profile: Profile) -> float:
    """How many times as fast a finished model runs it."""
    return _ONEDNN_SPEED if gains_by_onednn(encoder.width) and not profile.gpu else 1.0


def bfloat16_speed(encoder: Encoder, profile: Profile) -> float:
    """How many times as fast training runs it. A wider one spends more of its time in products."""
    if profile.gpu or not gains_by_bfloat16(encoder.width):
        return 1.0
    return min(_BFLOAT16_SPEED, (encoder.width / 96) ** 0.5)


def likeliest_encoders(profile: Profile) -> list[Encoder]:
    """The first encoder, and the second if it is larger. A smaller one is for another language."""
    first, *others = profile.encoders[:2]
    size = first.layers * first.layer_weights
    return [first, *(other for other in others if other.layers * other.layer_weights > size)]


def encoder_ranges(profile: Profile) -> dict[str, Range]:
    positions = min(encoder.positions for encoder in profile.encoders)
    longest = _longest(profile)
    typical = np.quantile(_tokens(profile), 0.75)
    shorter = [length for length in (256, 128, 64, 32) if length < min(typical, longest)]
    return {
        "encoder": Choice(tuple(encoder.name for encoder in profile.encoders)),
        "max_length": Choice(
            (longest, *shorter), Interval(8, 8, whole=True, limits=(8, positions))
        ),
    }


def window_counts(profile: Profile, *, frozen: bool = True) -> tuple[int, ...]:
    """Doubling, for as long as more than a tenth of the texts would go on past the last."""
    length = _longest(profile)
    if frozen:
        length = min(length, profile.encoders[0].sentence_length or length)
    needed = np.quantile(_tokens(profile), 0.9) / length
    return (1, *(count for count in _MOST_WINDOWS if count / 2 < needed))


def vector_ranges(profile: Profile) -> dict[str, Range]:
    """For a frozen encoder."""
    a_text = np.minimum(_tokens(profile), _longest(profile)).mean()
    tokens = (profile.rows + profile.unlabelled) * a_text
    int8: tuple[bool, ...] = (False,)
    if tokens + profile.test_rows * a_text > _TOKENS_TO_ALLOW_INT8 and not profile.gpu:
        int8 = (True,) if tokens > _TOKENS_TO_PREFER_INT8 else (False, True)
    return encoder_ranges(profile) | {
        "windows": Choice(window_counts(profile), whole(1, 1)),
        "int8": Choice(int8, (False, True)),
    }


def vector_cost(params: Params, profile: Profile, unlabelled: int = 0) -> Cost:
    """Embedding every row, and so many unlabelled texts, once for all folds and families."""
    encoder = profile.encoder(params["encoder"])
    int8 = params.get("int8", False)
    plain = seconds_a_token(encoder, profile)
    a_token = plain / (_INT8_SPEED if int8 else predicting_speed(encoder, profile))
    in_training = min(a_token, math.inf if int8 else plain / bfloat16_speed(encoder, profile))
    name = f"{encoder.name} in int8" if int8 else encoder.name
    length = min(params["max_length"], encoder.sentence_length or params["max_length"])
    shared_setup = {}
    a_text = 0.0
    for window in range(params.get("windows", 1)):
        tokens = float((profile.tokens(encoder.name) - window * length).clip(0, length).mean())
        key = f"vectors of {name}, window {window} of {length} tokens"
        shared_setup[key] = 1.25 * profile.rows * tokens * in_training
        a_text += tokens * a_token
        if unlabelled:
            shared_setup[f"{unlabelled} unlabelled {key}"] = unlabelled * tokens * in_training
    converting = _SECONDS_TO_CONVERT_A_LAYER * encoder.layers if int8 else 0
    shared_setup[f"loading {name}"] = 2 + converting + _TOKENS_A_NAME * profile.labels * in_training
    return Cost(0, scoring=a_text, shared_setup=shared_setup)


def _tokens(profile: Profile) -> np.ndarray:
    return profile.tokens(profile.encoders[0].name)


def _longest(profile: Profile) -> int:
    return min(512 if profile.gpu else 256, *(encoder.positions for encoder in profile.encoders))
