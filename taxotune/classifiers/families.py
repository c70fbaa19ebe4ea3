"""The families. Learners are named, not imported, so that planning needs no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from pkgutil import resolve_name
from typing import Any, Literal

from taxotune.classifiers import plugins
from taxotune.classifiers.learner import Context, Learner
from taxotune.datasets.limits import MAX_DENSE_CELLS
from taxotune.datasets.task import Task
from taxotune.errors import InputError, naming_missing_packages, unknown_name
from taxotune.search_spaces import baselines, bert, extreme, germeval, kernel
from taxotune.search_spaces.ranges import Params
from taxotune.search_spaces.space import Cost, Profile, Space

LearnerClass = Callable[[Params, Context], Learner]


@dataclass(frozen=True)
class Family:
    learner: str | LearnerClass
    """A string is `module:name`."""
    space: Callable[[Profile], Space]
    cost: Callable[[Params, Profile], Cost]
    trains_in_steps: bool = False
    """Whether a rung is a share of the updates, and not of the rows."""
    pretrained: Literal["encoder", "word vectors"] | None = None
    slow: bool = False
    """Its trials may take a large share of the budget, and have rungs even on small data."""
    searched_by_default: bool = True
    seeded: bool = True
    """Whether another seed gives another model."""
    explains_by: tuple[str, ...] = ("occlusion",)
    """The methods of explanation that its models support, the default first."""
    wide: bool = False
    """Whether it is made for wide tasks. Only such families are searched there by default."""
    has_rungs: bool = True
    embeds: bool = False
    """Whether it runs an encoder's layers without training in steps. That too wants a GPU."""
    only_embeds: bool = False
    """Whether a GPU does nothing for it but make the vectors that its trials share."""
    reads_descriptions: bool = False
    """Whether it can predict a label that has a description and no row."""
    exports: bool = False
    """Whether its models can be made to run without torch and scikit-learn."""
    exported_learner: str | None = None
    """The `ExportedNetwork` that then stands in, where its own learner needs torch."""
    is_own: bool = False
    """Whether it is a class of the user's program, which no package offers to the workers."""
    student: bool = False
    """Whether it is quick enough, in training and in use, for `distill` to try it."""

    def skip_reason(self, task: Task, rows: int, *, named: bool) -> str | None:
        """Why it steps aside on this data, if it does."""
        if not self.wide and rows * len(task.tree) > MAX_DENSE_CELLS:
            return (
                f"{rows:,} rows times {len(task.tree):,} labels is over the limit of "
                f"{MAX_DENSE_CELLS:,} for a family that scores every label"
            )
        if task.wide and not (self.wide or named):
            return f"scoring all {len(task.tree):,} labels is slow. --families runs them anyway"
        return None

    def learner_class(self, *, exported: bool = False) -> LearnerClass:
        learner = self.exported_learner if exported and self.exported_learner else self.learner
        with naming_missing_packages():
            return resolve_name(learner) if isinstance(learner, str) else learner

    def needs_encoder(self, word_vectors_file: str | None) -> bool:
        return self.pretrained == "encoder" or bool(self.pretrained and not word_vectors_file)

    @property
    def vector_files(self) -> list[str]:
        """The settings whose files it reads, where the user gives them."""
        words = ["word_vectors"] if self.pretrained == "word vectors" else []
        return [*words, "metadata_vectors"] if self.trains_in_steps else words

    @property
    def has_attention(self) -> bool:
        """Whether it has the attention layer to which the percentile n belongs."""
        return "attention" in self.explains_by

    @property
    def wants_gpu(self) -> bool:
        return self.embeds or (self.trains_in_steps and self.pretrained is not None)


_BASELINES = "taxotune.classifiers.baselines"
_BERT = "taxotune.classifiers.bert"
_GERMEVAL = "taxotune.classifiers.germeval"
_SLOW_NETWORK: dict[str, Any] = {"trains_in_steps": True, "slow": True}
_FINE_TUNED: dict[str, Any] = _SLOW_NETWORK | {"pretrained": "encoder"}
_ON_WORDS: dict[str, Any] = {"pretrained": "word vectors", "searched_by_default": False}
_KERNEL = "taxotune.classifiers.kernel.learner"
_ON_A_KERNEL: dict[str, Any] = {
    "pretrained": "encoder",
    "reads_descriptions": True,
    "exports": True,
}
_WORD_NETWORK = _SLOW_NETWORK | _ON_WORDS


def _exported_as(learner: str) -> dict[str, Any]:
    return {"exports": True, "exported_learner": f"taxotune.inference.export.networks:{learner}"}


def _linear(loss: str, space: Callable[[Profile], Space]) -> Family:
    learner = f"{_BASELINES}.linear:{loss.title()}"
    cost = partial(baselines.linear_cost, loss)
    return Family(learner, space, cost, exports=True, student=True, seeded=False)


BUILT_IN = {
    "svm": _linear("svm", baselines.svm_space),
    "ridge": _linear("ridge", baselines.ridge_space),
    "logistic": _linear("logistic", baselines.logistic_space),
    "knn": Family(
        f"{_BASELINES}.neighbours:Neighbours",
        baselines.knn_space,
        baselines.knn_cost,
        exports=True,
        seeded=False,
        searched_by_default=False,
    ),
    "forest": Family(
        f"{_BASELINES}.forest:Forest",
        baselines.forest_space,
        baselines.forest_cost,
        exports=True,
        searched_by_default=False,
    ),
    "shortlist": Family(
        "taxotune.classifiers.extreme.shortlist:Shortlist",
        extreme.shortlist_space,
        extreme.shortlist_cost,
        exports=True,
        searched_by_default=False,
        seeded=False,
        wide=True,
        reads_descriptions=True,
        has_rungs=False,
    ),
    "kernel": Family(
        f"{_KERNEL}:Kernel",
        kernel.kernel_space,
        kernel.kernel_cost,
        seeded=False,
        embeds=True,
        only_embeds=True,
        **_ON_A_KERNEL,
    ),
    "prototype": Family(
        f"{_KERNEL}:Prototype",
        kernel.prototype_space,
        kernel.prototype_cost,
        slow=True,
        embeds=True,
        **_ON_A_KERNEL,
    ),
    "static": Family(
        f"{_KERNEL}:Static",
        kernel.static_space,
        kernel.static_cost,
        seeded=False,
        student=True,
        **_ON_A_KERNEL,
    ),
    "mlp": Family(
        f"{_BERT}.mlp:Mlp",
        bert.mlp_space,
        bert.mlp_cost,
        trains_in_steps=True,
        searched_by_default=False,
        **_exported_as("ExportedMlp"),
    ),
    "embedding": Family(
        f"{_BERT}.embedding:Embedding",
        bert.embedding_space,
        bert.embedding_cost,
        searched_by_default=False,
        trains_in_steps=True,
        pretrained="encoder",
        **_exported_as("ExportedEmbedding"),
    ),
    # It goes before `bert`, which scores alike, for where only one of them fits the budget.
    "bert-attention": Family(
        f"{_BERT}.fine_tuned:BertAttention",
        bert.bert_attention_space,
        bert.bert_cost,
        explains_by=("attention", "self-attention", "combined", "occlusion"),
        **_FINE_TUNED,
        **_exported_as("ExportedBert"),
    ),
    "bert": Family(
        f"{_BERT}.fine_tuned:Bert",
        bert.bert_space,
        bert.bert_cost,
        explains_by=("occlusion", "self-attention"),
        **_FINE_TUNED,
        **_exported_as("ExportedBert"),
    ),
    "cnn": Family(f"{_GERMEVAL}.cnn:Cnn", germeval.cnn_space, germeval.cnn_cost, **_WORD_NETWORK),
    "capsule": Family(
        f"{_GERMEVAL}.capsule:Capsule",
        germeval.capsule_space,
        germeval.capsule_cost,
        **_WORD_NETWORK,
    ),
    "conv-seq2seq": Family(
        f"{_GERMEVAL}.seq2seq:ConvSeq2Seq",
        germeval.seq2seq_space,
        germeval.seq2seq_cost,
        **_WORD_NETWORK,
    ),
    "svm-chain": Family(
        f"{_GERMEVAL}.chain:SvmChain",
        germeval.chain_space,
        germeval.chain_cost,
        seeded=False,
        **_ON_WORDS,
    ),
}


def baseline_of(task: Task) -> tuple[str, Params]:
    """The family and the parameters of the untuned model that a sweep starts with."""
    return ("shortlist", extreme.UNTUNED) if task.wide else ("svm", baselines.UNTUNED)


def family_named(name: str) -> Family:
    """A built-in one, a class that this process has defined, or one of an installed package."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    try:
        kind = plugins.checked(_own_class(name))
    except InputError:
        raise
    except Exception as error:
        point = installed_families().get(name)
        origin = f" ({point.value})" if point else ""
        raise InputError(f"The family {name}{origin} cannot be used: {error}") from error
    space = partial(plugins.space_of, kind)
    cost = partial(plugins.cost_of, kind)
    return Family(
        partial(plugins.Adapter, kind),
        space,
        cost,
        searched_by_default=False,
        embeds=kind.uses_gpu,
        is_own=name not in installed_families(),
    )


@cache
def installed_families() -> dict[str, EntryPoint]:
    return {point.name.casefold(): point for point in entry_points(group="taxotune.families")}


def _own_class(name: str) -> Any:
    if name not in (*installed_families(), *plugins.defined_classes):
        # A notebook may have installed its package since the last look.
        installed_families.cache_clear()
    if name in installed_families():
        return installed_families()[name].load()
    if name not in plugins.defined_classes:
        raise unknown_name("family", name, [*BUILT_IN, *installed_families()])
    return plugins.defined_classes[name]


def name_of_family(family: str | type) -> str:
    """A class goes by its name in lower case."""
    if isinstance(family, str):
        return family.casefold()
    try:
        name = plugins.checked(family).__name__.casefold()
    except TypeError as error:
        raise InputError(f"{family!r} cannot be a family: {error}") from None
    is_of_a_package = name in installed_families() and _own_class(name) is not family
    if is_of_a_package or name in (*BUILT_IN, "baseline", "ensemble"):
        raise InputError(f"The class {family.__name__} has another family's name. Rename it.")
    plugins.defined_classes[name] = family
    return name
