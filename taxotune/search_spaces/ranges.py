"""Ranges as plain data, which can be stored, overridden and sent to workers."""

import math
from dataclasses import dataclass, replace
from typing import Any

from taxotune.errors import InputError

Params = dict[str, Any]
# Sums of steps are rounded, so that 0.1 + 0.2 is 0.3.
_DIGITS = 12
_MOST_STEPS = 10_000


@dataclass(frozen=True)
class Choice:
    """One of some values."""

    values: tuple[Any, ...]
    others: "tuple[Any, ...] | Interval" = ()
    """What a user may ask for beyond `values`."""

    def __contains__(self, value: object) -> bool:
        return value in self.values

    def nearest(self, value: Any) -> Any:
        return value if value in self.values else self.values[0]

    def with_value(self, value: Any) -> "Choice":
        return self if value in self else replace(self, values=(*self.values, value))

    def described(self) -> dict[str, Any]:
        return {"values": self.values}

    def checked(self, value: Any, name: str) -> Any:
        if isinstance(value, str) and value in self.values:
            return value
        if isinstance(self.others, Interval):
            return self.others.checked(value, name)
        allowed = tuple(dict.fromkeys(self.values + self.others))
        if value not in allowed:
            raise InputError(f"{name} is {value!r}, but must be one of {list(allowed)}.")
        return allowed[allowed.index(value)]


@dataclass(frozen=True)
class Interval:
    """A number from `low` to `high`, both included."""

    low: float
    high: float
    log: bool = False
    whole: bool = False
    limits: tuple[float, float] = (0, math.inf)
    """How far a user may move `low` and `high`."""
    zero_turns_off: bool = False
    """Then 0 may be given even on a log scale."""
    step: float | None = None
    """If given, only `low`, `low + step` and so on, of which `high` is the last."""

    @property
    def values(self) -> tuple[Any, ...]:
        """Of one that has a step, or whole numbers."""
        step = self.step or 1
        points = (self.low + step * i for i in range(round((self.high - self.low) / step) + 1))
        return tuple(int(point) if self.whole else round(point, _DIGITS) for point in points)

    def __contains__(self, value: Any) -> bool:
        return value in self.values if self.step else self.low <= value <= self.high

    def nearest(self, value: Any) -> Any:
        within = min(max(value, self.low), self.high)
        return min(self.values, key=lambda point: abs(point - within)) if self.step else within

    def with_value(self, value: Any) -> "Interval | Choice":
        if self.step and value not in self:
            return Choice((*self.values, value), replace(self, step=None))
        if self.log and not value:
            return Choice((value,), self)
        return replace(self, low=min(self.low, value), high=max(self.high, value))

    def described(self) -> dict[str, Any]:
        """For JSON, which has no infinity."""
        return vars(self) | {"limits": [end if math.isfinite(end) else None for end in self.limits]}

    def checked(self, value: Any, name: str) -> float:
        try:
            # YAML reads 2e-5 as text, and that is how people write a learning rate.
            number = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError):
            number = math.nan
        least, most = self.limits
        positive = self.log and not self.zero_turns_off
        fits = least <= number <= most and math.isfinite(number) and (number > 0 or not positive)
        if not fits or (self.whole and not number.is_integer()):
            kind = "a whole number" if self.whole else "a number"
            floor = "above 0" if positive and not least else f"from {least:g}"
            ceiling = f" to {most:g}" if most < math.inf else ""
            raise InputError(f"{name} is {value!r}, but must be {kind} {floor}{ceiling}.")
        return int(number) if self.whole else number


Range = Choice | Interval


def whole(low: int, high: int, *, log: bool = False, least: int = 1) -> Interval:
    return Interval(low, high, log=log, whole=True, limits=(least, math.inf))


def share(low: float, high: float) -> Interval:
    return Interval(low, high, limits=(0, 1))


def searched_if(relevant: bool, values: Range, otherwise: Any) -> Range:
    """Hold a parameter still where it would change nothing. Users may still set it."""
    if relevant:
        return values
    return Choice((otherwise,), values.values if isinstance(values, Choice) else values)


def given_range(given: Any, name: str) -> Range:
    """The range of a parameter that has no default, written as for `overridden`."""
    if not isinstance(given, dict):
        values = tuple(given) if isinstance(given, list | tuple) else (given,)
        # Anything else would come back changed from a saved model.
        if not values or not all(isinstance(v, str | int | float | None) for v in values):
            raise InputError(f"{name} must list strings, numbers, booleans or None.")
        return Choice(values)
    is_whole = all(isinstance(given.get(end), int) for end in ("low", "high"))
    is_whole &= isinstance(given.get("step", 1), int)
    return overridden(Interval(0, 0, whole=is_whole, limits=(-math.inf, math.inf)), given, name)


def overridden(default: Range, given: Any, name: str) -> Range:
    """Read a sweep file's range: one value, a list of values, or `{low, high, log, step}`."""
    if not isinstance(given, dict):
        values = given if isinstance(given, list) else [given]
        if not values:
            raise InputError(f"{name} is an empty list. Give it at least one value.")
        return Choice(tuple(dict.fromkeys(default.checked(value, name) for value in values)))
    if isinstance(default, Choice):
        raise InputError(f"{name} takes a value or a list, such as {list(default.values)}.")
    if not {"low", "high"} <= set(given) <= {"low", "high", "log", "step"}:
        raise InputError(f"{name} takes the keys low, high, log and step, not {list(given)}.")
    low = default.checked(given["low"], f"{name}.low")
    high = default.checked(given["high"], f"{name}.high")
    log = given.get("log", default.log and "step" not in given)
    if low > high or not isinstance(log, bool) or (log and low <= 0):
        raise InputError(f"{name} needs low <= high, log true or false, and low > 0 with log.")
    found = replace(default, low=low, high=high, log=log, step=None)
    return _with_step(found, given["step"], name) if "step" in given else found


def _with_step(interval: Interval, given: Any, name: str) -> Interval:
    step = Interval(0, 0, log=True, whole=interval.whole).checked(given, f"{name}.step")
    if interval.log:
        raise InputError(f"{name} cannot have both step and log. List the values instead.")
    steps = math.floor(round((interval.high - interval.low) / step, 9))
    if steps >= _MOST_STEPS:
        raise InputError(f"{name} has over {_MOST_STEPS:,} steps. Give a larger step.")
    return replace(interval, high=round(interval.low + steps * step, _DIGITS), step=step)
