"""The settings of a sweep. Each is declared here alone: its flag, keyword and key follow from it.

`--help` imports this, so whatever is slow to import, pydantic too, waits until it is needed.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

from annotated_types import Ge, Interval

from taxotune.datasets.options import FOR_LEARNERS, INHERITED, PATH, DataOptions, Flag, names_with
from taxotune.errors import InputError

DEFAULT_BUDGET = 600.0
VECTOR_FILES = ("word_vectors", "metadata_vectors")
_UNITS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_SIZE_UNITS = {None: 1, "k": 1e3, "m": 1e6, "g": 1e9, "ki": 2**10, "mi": 2**20, "gi": 2**30}
_AMOUNT = r"(\d+(?:\.\d+)?)\s*(ms|sec|s|min|m|h|d)\s*"


@dataclass(frozen=True)
class Check:
    """Annotates a field with a function that pydantic runs before or after its own checks."""

    function: Callable[..., Any]
    when: Literal["before", "after"] = "after"

    def __get_pydantic_core_schema__(self, *arguments: Any) -> Any:
        from pydantic import AfterValidator, BeforeValidator

        kind = AfterValidator if self.when == "after" else BeforeValidator
        return kind(self.function).__get_pydantic_core_schema__(*arguments)


def parse_duration(given: object) -> float:
    text = f"{given:f}" if isinstance(given, float) else str(given).strip().lower()
    if text.replace(".", "", 1).isdigit():
        text += "s"
    parts = re.findall(_AMOUNT, text) if re.fullmatch(f"({_AMOUNT})+", text) else []
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in parts)
    if not seconds:
        raise InputError(f"{given!r} is no length of time. Write it like 90s, 10m or 1h30m.")
    return seconds


def parse_size(given: object) -> int:
    """In bytes."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmg]i?)?b?", str(given).strip().lower())
    size = int(float(found[1]) * _SIZE_UNITS[found[2]]) if found else 0
    if not size:
        raise InputError(f"{given!r} is no size. Write it like 500kB, 50MB or 1.5GB.")
    if isinstance(given, str) and given.strip().isdigit():
        raise InputError(f"The size {given} needs a unit, as in {given}MB.")
    return size


def listed(given: object) -> object:
    return given if isinstance(given, list | tuple) else [given]


def _comma_separated(given: object) -> object:
    return [part.strip() for part in given.split(",")] if isinstance(given, str) else given


def _cluster_address(address: str | None) -> str | None:
    """Inside `ray job submit`, the job's own cluster is meant."""
    if address and address.startswith(("ray://", "http://", "https://")):
        raise InputError(
            "a sweep runs on a node of its cluster. Start it there, with `ray exec` or "
            "`ray job submit`, and give --address auto."
        )
    return address or ("auto" if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ else None)


def _system_name(name: str) -> str:
    from taxotune.storage.records import BASELINE, ENSEMBLE

    # It names files, also where letter case does not tell them apart.
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name) or name in (BASELINE, ENSEMBLE):
        raise InputError(
            f"{name!r} cannot name a system. Use up to 40 lower-case letters, digits and dashes, "
            f"other than {BASELINE} and {ENSEMBLE}."
        )
    return name


def known_metric(given: Any) -> str:
    from taxotune.metrics.functions import name_of_function
    from taxotune.metrics.scores import Metric

    if callable(given):
        return name_of_function(given)
    name = str(given) if ":" in str(given) else str(given).casefold()
    Metric.parse(name)
    return name


Duration = Annotated[float, Check(parse_duration, "before")]
Size = Annotated[int, Check(parse_size, "before")]
LowerCase = Check(lambda given: given.casefold() if isinstance(given, str) else given, "before")
Repeatable = Annotated[tuple[str, ...], Check(listed, "before")]
FamilyName = Annotated[str, Check(lambda name: name.casefold())]
Count = Annotated[int, Ge(1)]


_search = partial(Flag, panel="The search")
_judging = partial(Flag, panel="Judging and shipping")
_learning = partial(Flag, panel="More to learn from")
_hardware = partial(Flag, panel="Hardware")


@dataclass(frozen=True, kw_only=True)
class SharedSettings(DataOptions):
    """What sweeps and configs share: the data, how to read it, and how to judge a model."""

    __pydantic_config__: ClassVar = {
        "extra": "forbid",
        "coerce_numbers_to_str": True,
        "validate_default": True,
    }

    format: int = 3
    data: Annotated[str | None, PATH] = None
    unlabelled: Annotated[str | None, _learning("FILE", "Texts without labels."), PATH] = None
    descriptions: Annotated[
        str | None, _learning("FILE", "A table with the columns label and description."), PATH
    ] = None
    word_vectors: Annotated[
        str | None,
        _learning("FILE", "A fastText or GloVe text file."),
        INHERITED,
        PATH,
        FOR_LEARNERS,
    ] = None
    metadata_vectors: Annotated[
        str | None,
        _learning("FILE", "Vectors for the names in --metadata columns."),
        INHERITED,
        PATH,
        FOR_LEARNERS,
    ] = None
    metric: Annotated[
        str,
        Check(known_metric, "before"),
        _judging(
            "NAME",
            "micro_f1 (default), macro_f1, weighted_f1, accuracy, balanced_accuracy, macro_recall, "
            "mcc, level1.micro_f1, ndcg@5, precision@1, recall@5, or MODULE:FUNCTION.",
        ),
        INHERITED,
    ] = "micro_f1"
    folds: Annotated[
        int | None,
        Interval(ge=2, le=100),
        _judging("N", "Cross-validate in this many folds."),
        INHERITED,
    ] = None
    seed: Annotated[
        int, Interval(ge=0, lt=2**31), _search("N", "Default: 0."), INHERITED, FOR_LEARNERS
    ] = 0

    @property
    def options(self) -> DataOptions:
        return DataOptions(**{f.name: getattr(self, f.name) for f in fields(DataOptions)})


@dataclass(frozen=True, kw_only=True)
class System:
    """A family under a name of its own: `space` says what it is, and `start` how it was set."""

    family: FamilyName
    space: dict[str, Any] = field(default_factory=dict)
    start: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class SweepSettings(SharedSettings):
    budget: Annotated[Duration | None, _search("TIME", "Wall time in all. Default: 10m.")] = None
    trials: Annotated[Count | None, _search("N", "Stop after this many trials.")] = None
    trials_per_family: Annotated[Count | None, _search("N", "Give each family this many.")] = None
    sampler: Annotated[
        Literal["tpe", "random", "grid"],
        LowerCase,
        _search("NAME", "tpe (default), random or grid."),
    ] = "tpe"
    scheduler: Annotated[
        Literal["asha", "none"],
        LowerCase,
        _search("NAME", "asha (default), or none to stop no trial."),
    ] = "asha"
    seeds: Annotated[
        int | None, Interval(ge=1, le=100), _search("N", "Run each best config on this many seeds.")
    ] = None
    use_whole_budget: Annotated[bool, _search("", "Go on when nothing seems left to gain.")] = False
    from_: Annotated[str | None, _search("DIR", "Start from this sweep's best configs."), PATH] = (
        None
    )
    systems: Annotated[dict[Annotated[str, Check(_system_name)], System], INHERITED] = field(
        default_factory=dict
    )
    families: Annotated[
        tuple[FamilyName, ...],
        Check(_comma_separated, "before"),
        _search("A,B", "Such as svm,embedding,bert."),
        INHERITED,
    ] = ()
    encoder: Annotated[
        Repeatable, _search("NAME", "A hub name or a folder; repeat for more.", True), INHERITED
    ] = ()
    space: Annotated[dict[FamilyName, dict[str, Any]], INHERITED] = field(default_factory=dict)
    validation: Annotated[str | None, _judging("FILE", "Compare trials on this file."), PATH] = None
    test: Annotated[str | None, _judging("FILE", "A labelled file that chooses nothing."), PATH] = (
        None
    )
    test_share: Annotated[float, Interval(ge=0.05, le=0.5)] | None = None
    ensemble: Annotated[bool, _judging("", "Ship a single model."), INHERITED] = True
    max_predict_time: Annotated[
        Duration | None, _judging("TIME", "For one text, as 5ms."), INHERITED
    ] = None
    max_size: Annotated[Size | None, _judging("SIZE", "Of the model, as 50MB."), INHERITED] = None
    address: Annotated[
        str | None,
        Check(_cluster_address),
        _hardware("ADDRESS", "A Ray cluster, such as auto. Default: this machine."),
    ] = None
    cpus: Annotated[Count | None, _hardware("N", "CPUs to use. Default: all.")] = None
    gpus: Annotated[int | None, Ge(0), _hardware("N", "GPUs to use. Default: all.")] = None
    cpus_per_trial: Count | None = None
    trials_per_gpu: Count | None = None
    checkpoint_every: Duration = 60.0
    trial_timeout: Duration | None = None
    worker_timeout: Duration = 1800.0
    loggers: Annotated[tuple[Literal["tensorboard", "mlflow"], ...], Check(listed, "before")] = ()

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        systems = {name: System(**one) for name, one in saved.get("systems", {}).items()}
        return super().from_json(saved | {"systems": systems})

    @property
    def hardware(self) -> "SweepSettings":
        """Only where to run, which each run of a sweep says anew."""
        return SweepSettings(address=self.address, cpus=self.cpus, gpus=self.gpus)

    @property
    def has_limits(self) -> bool:
        """On what may ship."""
        return bool(self.max_predict_time or self.max_size)

    @property
    def named(self) -> tuple[str, ...]:
        """The families or systems that the user asked for."""
        of_the_grid = self.space if self.sampler == "grid" else ()
        return tuple(dict.fromkeys(self.families or self.systems or of_the_grid))

    def system(self, name: str) -> System:
        return self.systems.get(name) or System(family=name)

    @property
    def files(self) -> list[str]:
        """The inputs that it names."""
        given = (getattr(self, name) for name in names_with(PATH, SweepSettings))
        return [path for path in given if path]
