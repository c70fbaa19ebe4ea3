"""A family's space, and the facts about data and hardware that shape it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from taxotune.datasets.task import Task
from taxotune.errors import unknown_name
from taxotune.metrics.decoding import RULES
from taxotune.search_spaces.encoders import Encoder
from taxotune.search_spaces.ranges import Choice, Interval, Params, Range, overridden, searched_if
from taxotune.search_spaces.tokens import token_counts

if TYPE_CHECKING:
    import optuna


@dataclass(frozen=True)
class Profile:
    task: Task
    rows: int
    """Rows that one run trains on."""
    characters: np.ndarray
    """The length of each text of a sample."""
    has_metadata: bool
    texts: tuple[str, ...] = ()
    """That sample."""
    unlabelled: int = 0
    test_rows: int = 0
    """Scoring them is part of the budget."""
    encoders: tuple[Encoder, ...] = ()
    word_vector_bytes: int = 0
    """The size of the user's file of them, if there is one."""
    gpu: bool = False
    threads: int = 1

    @property
    def labels(self) -> int:
        return len(self.task.tree)

    @property
    def hierarchical(self) -> bool:
        return len(self.task.tree.levels) > 1

    def encoder(self, name: str) -> Encoder:
        return next(encoder for encoder in self.encoders if encoder.name == name)

    def tokens(self, encoder: str | None) -> np.ndarray:
        """The length of sampled texts to this encoder's tokenizer or, without one, in words."""
        return token_counts(self.encoder(encoder) if encoder else None, self.texts)


@dataclass(frozen=True)
class Cost:
    """Rough seconds on a core of 80 GFLOP/s. A sweep corrects them by what it measures."""

    run: float
    setup: float = 0.0
    """Shared work, paid only by the first trial with this `setup_key`."""
    setup_key: str = ""
    setup_is_per_fold: bool = True
    scoring: float = 0.0
    """For one text."""
    shared_setup: Mapping[str, float] = field(default_factory=dict)
    """More shared work, in pieces that a sweep pays for once each. The rows' vectors are first."""


@dataclass(frozen=True)
class Space:
    """What may be tried of one family: a range for each parameter, and configs to start from."""

    ranges: dict[str, Range]
    default: Params
    """It takes a range's first or lowest value where this is silent."""
    variations: list[Params] = field(default_factory=list)
    """Further starting configs, as changes to `default`."""
    cheaper_variants: list[Params] = field(default_factory=list)
    """Changes that make a config cheaper, mildest first, for when it does not fit the budget."""

    @property
    def starts(self) -> list[Params]:
        """The configs to try first, the most promising first."""
        starts = [self.nearest(change) for change in [{}, *self.variations]]
        return list({tuple(start.values()): start for start in starts}.values())

    def to_tune(self) -> dict[str, Any]:
        """As the `param_space` of a Ray Tune `Tuner`."""
        from taxotune.search_spaces.adapters import tune_domain

        return {name: tune_domain(values) for name, values in self.ranges.items()}

    def suggest(self, trial: "optuna.Trial") -> Params:
        """A config, drawn by an Optuna trial."""
        from taxotune.search_spaces.adapters import suggested

        return {name: suggested(trial, name, values) for name, values in self.ranges.items()}

    def allowed_cheaper_variants(self) -> Iterator[Params]:
        for change in self.cheaper_variants:
            if all(value in self.ranges[name] for name, value in change.items()):
                yield change

    def described(self) -> dict[str, dict[str, Any]]:
        return {name: values.described() for name, values in self.ranges.items()}

    def overridden(self, overrides: Mapping[str, Any], place: str) -> "Space":
        changed = {
            name: overridden(self._range(name, place), given, f"{place}.{name}")
            for name, given in overrides.items()
        }
        return replace(self, ranges=self.ranges | changed)

    def starting_at(self, given: Mapping[str, Any], place: str) -> "Space":
        """Try `given` first, and widen the ranges to hold it. The usual starts follow."""
        first = {n: self._range(n, place).checked(v, f"{place}.{n}") for n, v in given.items()}
        ranges = self.ranges | {name: self.ranges[name].with_value(first[name]) for name in first}
        return replace(self, ranges=ranges, default=self.default | first, variations=self.starts)

    def completed(self, given: Mapping[str, Any], place: str) -> Params:
        """A user's config, checked, with the first starting config for whatever it leaves out."""
        return self.starts[0] | self.checked(given, place)

    def checked(self, given: Mapping[str, Any], place: str) -> Params:
        return {
            name: self._range(name, place).checked(value, f"{place}.{name}")
            for name, value in given.items()
        }

    def _range(self, name: str, place: str) -> Range:
        if name not in self.ranges:
            raise unknown_name(f"parameter under {place}:", str(name), self.ranges)
        return self.ranges[name]

    def nearest(self, given: Params) -> Params:
        """A config, perhaps from other data or another release, as the ranges allow it."""
        params = self.default | given
        return {name: r.nearest(params.get(name, -math.inf)) for name, r in self.ranges.items()}


COMMON_DEFAULTS = {"decoding": "level", "metadata_weight": 1.0}


def common_ranges(profile: Profile) -> dict[str, Range]:
    searched_rules = Choice(("level", "global", "label"), RULES)
    weights = Interval(0.1, 3, log=True, zero_turns_off=True)
    return {
        "decoding": Choice(("level",), RULES) if profile.task.single_path else searched_rules,
        "metadata_weight": searched_if(profile.has_metadata, weights, 1.0),
    }
