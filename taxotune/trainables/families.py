"""The families. Learners are named, not imported, so that planning needs no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name

from taxotune.errors import unknown_name
from taxotune.search_spaces import neural, sparse
from taxotune.search_spaces.ranges import Params
from taxotune.search_spaces.space import Cost, Profile, Space
from taxotune.trainables.learner import Learner


@dataclass(frozen=True)
class Family:
    learner: str
    """The `Learner` class, as `module:name`."""
    space: Callable[[Profile], Space]
    cost: Callable[[Params, Profile], Cost]
    trains_in_steps: bool = False
    """Whether a rung is a share of the updates, and not of the rows."""
    uses_encoder: bool = False
    """Such a family also asks for a GPU, where there is one."""
    slow: bool = False
    """Its trials may take a large share of the budget, and have rungs even on small data."""
    searched_by_default: bool = True

    def learner_class(self) -> type[Learner]:
        return resolve_name(self.learner)


_SPARSE, _NEURAL = "taxotune.trainables.sparse", "taxotune.trainables.neural"
_FINE_TUNED = {"trains_in_steps": True, "uses_encoder": True, "slow": True}

BUILT_IN = {
    "svm": Family(f"{_SPARSE}.linear:Svm", sparse.svm_space, sparse.linear_cost),
    "ridge": Family(f"{_SPARSE}.linear:Ridge", sparse.ridge_space, sparse.linear_cost),
    "logistic": Family(f"{_SPARSE}.linear:Logistic", sparse.logistic_space, sparse.linear_cost),
    "knn": Family(f"{_SPARSE}.neighbours:Neighbours", sparse.knn_space, sparse.knn_cost),
    "forest": Family(f"{_SPARSE}.forest:Forest", sparse.forest_space, sparse.forest_cost),
    "mlp": Family(f"{_NEURAL}.mlp:Mlp", neural.mlp_space, neural.mlp_cost, trains_in_steps=True),
    "embedding": Family(
        f"{_NEURAL}.embedding:Embedding",
        neural.embedding_space,
        neural.embedding_cost,
        trains_in_steps=True,
        uses_encoder=True,
    ),
    "bert": Family(f"{_NEURAL}.bert:Bert", neural.bert_space, neural.bert_cost, **_FINE_TUNED),
    "bert-attention": Family(
        f"{_NEURAL}.bert:BertAttention",
        neural.bert_attention_space,
        neural.bert_cost,
        **_FINE_TUNED,
    ),
}


@cache
def all_families() -> dict[str, Family]:
    """The built-in ones, and those that installed packages list under `taxotune.families`."""
    return BUILT_IN | {
        point.name: point.load() for point in entry_points(group="taxotune.families")
    }


def family_named(name: str) -> Family:
    if name not in all_families():
        raise unknown_name("family", name, all_families())
    return all_families()[name]
