"""A benchmark's suite: the settings of a sweep for each data set, and the seeds."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from taxotune.errors import InputError
from taxotune.experiment.settings_files import read_settings, with_paths_from
from taxotune.storage.folder import FORMAT, Folder, Location, check_format
from taxotune.storage.keywords import overruled
from taxotune.storage.settings import SweepSettings, listed
from taxotune.tuning.preparing import sweep_settings

SUITE = "suite.json"
_OF_ONE_RUN = ("address", "cpus", "gpus")
_MOST_SEEDS = 100


@dataclass(frozen=True)
class Suite:
    settings: dict[str, SweepSettings]
    sources: dict[str, list[Any]]
    """These two are by data set."""
    seeds: list[int]

    @classmethod
    def read(cls, given: Location | Mapping[str, Any]) -> "Suite":
        origin = "The suite" if isinstance(given, Mapping) else str(given)
        if isinstance(given, Mapping):
            beside = Path.cwd()
            common = with_paths_from(beside, given)
        else:
            # Absolute, so that a rerun from another folder is the same suite.
            beside = Path(os.path.abspath(os.path.expanduser(given))).parent
            common = read_settings(beside / Path(given).name)
        datasets = common.pop("datasets", None)
        if not (isinstance(datasets, Mapping) and datasets):
            raise InputError(
                f"{origin} needs `datasets`, as in datasets: {{trec: {{data: FILE}}}}."
            )
        count = common.pop("seeds", 1)
        settings: dict[str, SweepSettings] = {}
        sources = {}
        for name, options in datasets.items():
            place = f"{origin}: datasets.{name}"
            if not re.fullmatch(r"\w[\w .+-]{0,59}", str(name)):
                raise InputError(f"{place} names a folder, so use letters, digits and dashes.")
            if str(name).casefold() in map(str.casefold, settings):
                raise InputError(f"{place} differs from another name only in letter case.")
            own = with_paths_from(
                beside, options if isinstance(options, Mapping) else {"data": options}
            )
            settings[str(name)], sources[str(name)] = _of_one_set(common, own, place)
        first = next(iter(settings.values())).seed
        return cls(settings, sources, _seeds(count, first, origin))

    def of(self, dataset: str, seed: int) -> SweepSettings:
        return replace(self.settings[dataset], seed=seed)

    def store(self, folder: Folder) -> None:
        """A rerun may add sets and seeds. A set that has begun keeps its settings."""
        described = {name: _described(settings) for name, settings in self.settings.items()}
        earlier: dict[str, Any] = (
            folder.read_json(SUITE) if folder.has(SUITE) else {"format": FORMAT, "datasets": {}}
        )
        check_format(earlier["format"], f"The benchmark {folder}")
        for name in described.keys() & earlier["datasets"].keys():
            before = _described(SweepSettings.from_json(earlier["datasets"][name]))
            changed = [key for key in before if before[key] != described[name][key]]
            if changed and (folder / "sweeps").has(name):
                raise InputError(
                    f"{folder} holds sweeps of {name} with another {changed[0]}, "
                    f"{before[changed[0]]!r}. Set it back, or give --out a new folder."
                )
        folder.write_json(SUITE, {"format": FORMAT, "datasets": earlier["datasets"] | described})


def _of_one_set(
    common: dict[str, Any], own: dict[str, Any], place: str
) -> tuple[SweepSettings, list[Any]]:
    if misplaced := [key for key in ("seed", "seeds", *_OF_ONE_RUN) if key in own]:
        raise InputError(f"{place}: {misplaced[0]} is for all sets, so put it beside `datasets`.")
    # A benchmark compares families, and an ensemble is none.
    keywords = overruled({"ensemble": False} | common, own)
    if keywords.get("data") is None:
        raise InputError(f"{place} names no data. Add `data: FILE`.")
    try:
        return sweep_settings(keywords.pop("data"), keywords)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _seeds(given: Any, first: int, origin: str) -> list[int]:
    written: Any = listed(given)
    numbers = [int(one) if str(one).isdecimal() else one for one in written]
    is_a_list = isinstance(given, list | tuple)
    if numbers and all(type(number) is int and 0 <= number < 2**31 for number in numbers):
        if is_a_list:
            return list(dict.fromkeys(numbers))
        if 1 <= numbers[0] <= _MOST_SEEDS:
            return list(range(first, first + numbers[0]))
    raise InputError(
        f"{origin}: seeds is {given!r}, but must be a count from 1 to {_MOST_SEEDS}, or a list."
    )


def _described(settings: SweepSettings) -> dict[str, Any]:
    described = json.loads(json.dumps(asdict(settings)))
    return {
        key: one for key, one in described.items() if key not in ("seed", "format", *_OF_ONE_RUN)
    }
