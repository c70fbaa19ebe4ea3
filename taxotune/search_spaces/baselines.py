"""Spaces and costs of the families on TF-IDF."""

import math
from dataclasses import replace

from taxotune.search_spaces.ranges import Choice, Interval, Params, Range, searched_if, share, whole
from taxotune.search_spaces.space import COMMON_DEFAULTS, Cost, Profile, Space, common_ranges

_LARGEST_GRAM = 8000
_CHEAPER_VARIANTS: list[Params] = [{"char_ngrams": 4}, {"char_weight": 0.0}, {"word_ngrams": 1}]

FEATURE_DEFAULTS: Params = COMMON_DEFAULTS | {
    "tokens": "all",
    "stop_words": 0,
    "idf": True,
    "word_ngrams": 2,
    "char_ngrams": 5,
    "char_weight": 0.5,
    "sublinear_tf": True,
    "min_df": 1,
    "blend": 0.0,
}

UNTUNED: Params = FEATURE_DEFAULTS | {
    "tokens": "words",
    "word_ngrams": 1,
    "char_weight": 0.0,
    "sublinear_tf": False,
    "metadata_weight": 0.0,
    "C": 1.0,
    "balance": 0.0,
    "strategy": "flat",
    "decoding": "fixed",
}
"""The baseline: an `svm` with the defaults of scikit-learn's TfidfVectorizer and LinearSVC."""


def feature_ranges(profile: Profile) -> dict[str, Range]:
    # Few distinct feature settings are searched, so that most trials find theirs in the cache.
    return common_ranges(profile) | {
        "tokens": Choice(("all",), ("words", "pieces")),
        "stop_words": Choice((0,), whole(0, 0, least=0)),
        "idf": Choice((True,), (False,)),
        "word_ngrams": whole(1, 3),
        "char_ngrams": whole(4, 6, least=2),
        "char_weight": share(0, 0.9),
        "sublinear_tf": Choice((True,), (False,)),
        "min_df": Choice((1,), whole(1, 5)),
    }


def _ranges(profile: Profile) -> dict[str, Range]:
    return feature_ranges(profile) | {"blend": searched_if(profile.hierarchical, share(0, 1), 0.0)}


def _linear_space(profile: Profile, c: float, ranges: dict[str, Range]) -> Space:
    strategy = searched_if(profile.hierarchical, Choice(("flat", "local")), "flat")
    default = FEATURE_DEFAULTS | {"C": c, "balance": 0.0, "strategy": "flat"}
    return Space(
        _ranges(profile) | {"C": Interval(c / 20, c * 30, log=True), "strategy": strategy} | ranges,
        default | {"blend": 0.5 if profile.task.single_path else 0.0},
        [{"C": 3 * c, "balance": 0.3}, {"strategy": "local"}],
        _CHEAPER_VARIANTS,
    )


def svm_space(profile: Profile) -> Space:
    return _linear_space(profile, 1.0, {"balance": share(0, 1)})


def logistic_space(profile: Profile) -> Space:
    ranges: dict[str, Range] = {"balance": share(0, 1), "naive_bayes": Choice((False,), (True,))}
    return _linear_space(profile, 20.0, ranges)


def ridge_space(profile: Profile) -> Space:
    return _linear_space(profile, 1.0, {})


def knn_space(profile: Profile) -> Space:
    ranges = {"neighbours": whole(8, 100, log=True), "sharpness": Interval(1, 6)}
    default = FEATURE_DEFAULTS | {"neighbours": 20, "sharpness": 2.0}
    return Space(_ranges(profile) | ranges, default, cheaper_variants=_CHEAPER_VARIANTS)


def forest_space(profile: Profile) -> Space:
    ranges: dict[str, Range] = {
        "trees": whole(30, 400, log=True),
        "min_leaf": whole(1, 8, log=True),
        "feature_factor": Interval(0.3, 5, log=True),
        # Trees take no notice of a column's scale; 0 leaves the metadata out.
        "metadata_weight": Choice((1.0,), (0.0,)),
    }
    default = FEATURE_DEFAULTS | {"trees": 100, "min_leaf": 2, "feature_factor": 1.0}
    return Space(
        _ranges(profile) | ranges, default, cheaper_variants=[{"trees": 30}, *_CHEAPER_VARIANTS]
    )


def prefers_gram(params: Params, rows: int, labels: int, nonzeros: float) -> bool:
    """One factorisation for all rows, or several passes over blocks of them."""
    if rows > _LARGEST_GRAM or params.get("naive_bayes"):
        return False
    return _gram_seconds("svm", rows, labels) < _block_seconds("svm", 1, rows, labels, nonzeros)


def block_passes(loss: str, c: float) -> int:
    """Enough to end within a percent or so of the least loss, unless `c` is far too large."""
    return min(12, round(3 + 3 * math.sqrt(c / 8 if loss == "logistic" else c)))


def _gram_seconds(loss: str, rows: int, labels: int) -> float:
    iterations = {"ridge": 1, "svm": 8, "logistic": 45}[loss]
    return rows**3 / 8e10 + rows**2 * 1e-8 + iterations * rows * labels * (rows / 5e10 + 1e-8)


def _block_seconds(loss: str, c: float, rows: int, labels: int, nonzeros: float) -> float:
    a_pass = labels * (nonzeros * 2.5e-9 + rows * (1e-7 if loss == "ridge" else 3e-7))
    return nonzeros * 2e-7 + rows * 2e-5 + block_passes(loss, c) * a_pass


def nonzeros(params: Params, profile: Profile) -> float:
    per_character = params["word_ngrams"] / 6
    if params["char_weight"]:
        per_character += 0.6 * (params["char_ngrams"] - 1)
    return per_character * float(profile.characters.mean()) * profile.rows


def feature_cost(params: Params, profile: Profile, run: float, *, gram: bool = False) -> Cost:
    count = nonzeros(params, profile)
    products = profile.rows * 1.5e-10 if gram else 0
    setup = count * (4e-7 + products)
    characters = params["char_ngrams"] if params["char_weight"] > 0 else False
    key = [params["word_ngrams"], characters, gram]
    return Cost(run, setup, f"tfidf{key}", scoring=2 * setup / profile.rows)


def linear_cost(loss: str, params: Params, profile: Profile) -> Cost:
    rows = profile.rows
    labels = profile.labels
    count = nonzeros(params, profile)
    if not prefers_gram(params, rows, labels, count):
        return feature_cost(params, profile, _block_seconds(loss, params["C"], rows, labels, count))
    # Below the top, each parent's rows and labels are few.
    solved = len(profile.task.tree.levels[0]) if params["strategy"] == "local" else labels
    return feature_cost(params, profile, _gram_seconds(loss, rows, solved), gram=True)


def knn_cost(params: Params, profile: Profile) -> Cost:
    # It needs the products of the validation rows alone, so it saves the linear families little.
    alone = feature_cost(params, profile, profile.rows**2 * 1e-8, gram=True)
    return replace(alone, setup=0.7 * alone.setup, setup_key=f"neighbours by {alone.setup_key}")


def forest_cost(params: Params, profile: Profile) -> Cost:
    work = nonzeros(params, profile) * math.log(profile.rows + 1) * params["feature_factor"]
    return feature_cost(params, profile, params["trees"] * (2e-3 + work * 1e-8))
