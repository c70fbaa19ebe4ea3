"""A sweep folder. Beside the files that docs/results.md lists, it holds these.

sweep.json           the format version, the settings, the inputs' paths, and the versions of
                     encoders and libraries
data.json.gz         the parsed rows, the label tree and map, the folds, the test rows that
                     training has, the descriptions and the unlabelled texts
trials/N.json        a trial's record; 0 is the baseline. Format 2's N-M.json may list several
scores/N.npz         its validation scores and labels, and in N-test.npz those of the test rows
finals/FAMILY.json   what finalizing found for a family's best trial. Format 2's FAMILY.N.json is
                     for a further member of the ensemble
progress.json        the clock and the limits
lease.json           the running process
unfinished.json      what to clear away if the command does not get far enough
checkpoints/N.zip    a trial under way
baseline/, audit/    the baseline's model, and the scores that `audit` made
"""

import gzip
import io
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any, TypeVar
from zipfile import ZipFile

import numpy as np

from taxotune.datasets.label_map import LabelMap
from taxotune.datasets.rows import Row
from taxotune.datasets.splits import Split
from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import LabelMatrix, Taxonomy
from taxotune.errors import InputError
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.ranking import Top
from taxotune.metrics.tree_scores import Scores
from taxotune.storage import migrations
from taxotune.storage.files import Files, checksum, flatten_arrays, pack_arrays, unflatten_arrays
from taxotune.storage.folder import FORMAT, Folder, Location, check_format, folder_and_name
from taxotune.storage.lease import is_held, leased
from taxotune.storage.model_folder import (
    MANIFEST,
    Manifest,
    manifest_in,
    members_in,
    replace_model,
)
from taxotune.storage.records import (
    BASELINE,
    ENSEMBLE,
    Dataset,
    FinalizeRecord,
    Progress,
    Shipment,
    Trial,
)
from taxotune.storage.settings import SweepSettings
from taxotune.storage.trials_table import TrialsFile, trials_in_table

T = TypeVar("T")
SWEEP = "sweep.json"
_DATA = "data.json.gz"
_PROGRESS = "progress.json"
FIRST_FILES = (SWEEP, _DATA, _PROGRESS, "trials.csv")
"""Those that `create` writes."""
AUDIT_LABELS = "audit/labels.safetensors"
_RECORD = re.compile(r"(trials|finals|scores)/.*|(model|baseline|models/[^/]+)/model\.json")
_READS_AT_ONCE = 32
_LIBRARIES = ("taxotune", "ray", "optuna", "torch", "transformers", "scikit-learn", "numpy")


class SweepFolder:
    settings: SweepSettings
    encoders: list[dict[str, Any]]
    """The fields of each `Encoder`. `open` and `create` set these two."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._trials_file = TrialsFile()

    @classmethod
    def open(cls, location: Location) -> "SweepFolder":
        sweep = cls(Folder.at(location))
        if not sweep.folder.has(SWEEP):
            if sweep.folder.has(MANIFEST):
                raise InputError(
                    f"{location} is a model, and this needs the rows and trials of a sweep. Give a "
                    "sweep's --out. To score a model, run `taxotune evaluate MODEL FILE`."
                )
            raise InputError(f"{location} holds no sweep: it has no {SWEEP}. Give a sweep's --out.")
        with sweep.folder.reading(SWEEP):
            check_format(sweep.description["format"], f"The sweep {location}")
            sweep.settings = SweepSettings.from_json(sweep.description["spec"])
            sweep.encoders = sweep.description["encoders"]
        return sweep

    @classmethod
    def around(cls, model: Location) -> "SweepFolder | None":
        """The sweep in whose `model`, `baseline` or `models` a model lies."""
        folder = Folder.at(model)
        place = str(folder) if folder.is_remote else os.path.realpath(str(folder))
        for _ in range(2):
            parent = folder_and_name(place)[0]
            place = str(parent)
            # In a bucket, whoever is handed the model may be allowed no look above it.
            if cls(parent).is_reachable() and parent.has(_DATA):
                return cls.open(place)
        return None

    def inputs(self) -> list[str]:
        """Its own folder and the files that it read, as found then and as named from here."""
        return [str(self.folder), *self.settings.files, *self.description.get("inputs", ())]

    @contextmanager
    def leased(self) -> Iterator[None]:
        """Be the one process that changes the sweep, which brings it up to today's format."""
        unleased = self.folder
        try:
            with leased(unleased) as self.folder:
                self.folder.remove_partial_files()
                if self.folder.has(SWEEP) and self.description["format"] < FORMAT:
                    self._put_description(self.description | {"format": FORMAT})
                yield
        finally:
            self.folder = unleased

    def create(
        self, settings: SweepSettings, encoders: Sequence[Any], data: Dataset, start: Progress
    ) -> None:
        stored = {
            "task": data.task.to_json(),
            "hierarchy": data.hierarchy and data.hierarchy.nodes,
            "folds": data.split.fold_of_row.tolist(),
            "rows": data.rows,
            "label_map": data.label_map.rules,
            "test_rows": data.test_rows,
            "seen_test_rows": sorted(data.seen_test_rows),
            "unlabelled": data.unlabelled,
            "descriptions": list(data.descriptions.items()),
        }
        self.folder.write(_DATA, gzip.compress(json.dumps(stored).encode(), 1))
        self.put_progress(start)
        self.put_trials_table([])
        versions = {library: version(library) for library in _LIBRARIES}
        self.settings = settings
        self.encoders = [asdict(encoder) for encoder in encoders]
        self._put_description(
            {
                "format": FORMAT,
                "spec": asdict(settings),
                "inputs": [str(Folder.at(file)) for file in settings.files],
                "encoders": self.encoders,
                "versions": versions,
            }
        )

    def _put_description(self, description: dict[str, Any]) -> None:
        self.folder.write(SWEEP, json.dumps(description, indent=1).encode())
        self.description = description

    @cached_property
    def description(self) -> dict[str, Any]:
        """`format`, the resolved `spec`, its `inputs`, `encoders` and library `versions`."""
        return self.folder.read_json(SWEEP)

    @cached_property
    def data(self) -> Dataset:
        with self.folder.reading(_DATA):
            stored = json.loads(gzip.decompress(self.folder.read(_DATA)))
            rows = [_row(*row) for row in stored["rows"]]
            test_rows = [_row(*row) for row in stored["test_rows"]]
            stored = migrations.migrated_data(stored, rows, test_rows)
            return Dataset(
                rows=rows,
                label_map=LabelMap.from_json(stored["label_map"]),
                test_rows=test_rows,
                seen_test_rows=frozenset(stored["seen_test_rows"]),
                unlabelled=[_row(*row) for row in stored["unlabelled"]],
                descriptions={tuple(path): text for path, text in stored["descriptions"]},
                task=Task.from_json(stored["task"]),
                split=Split(np.array(stored["folds"], dtype=np.intp)),
                options=self.settings.options,
                hierarchy=stored["hierarchy"] and Taxonomy(stored["hierarchy"]),
            )

    def progress(self) -> Progress:
        progress = self._record(_PROGRESS, Progress) or self._progress_by_the_trials()
        was_killed = progress.state == "running" and not is_held(self.folder)
        lacks_records = progress.state == "finished" and self.empty_records()
        return replace(progress, state="interrupted") if was_killed or lacks_records else progress

    def empty_records(self) -> set[str]:
        """Those that a power cut can leave. `taxotune resume` makes them again."""
        sizes = self.folder.sizes()
        return {name for name in sizes if not sizes[name] and _RECORD.fullmatch(name)}

    def _progress_by_the_trials(self) -> Progress:
        elapsed = max((trial.ended for trial in self.trials()), default=0.0)
        trials = self.settings.trials
        budget = self.settings.budget or (None if trials else elapsed)
        return Progress(elapsed=elapsed, budget=budget, trials=trials)

    def put_progress(self, progress: Progress) -> None:
        self.folder.write_json(_PROGRESS, asdict(progress))

    def ranges(self) -> dict[str, dict[str, dict[str, Any]]]:
        """What was searched, by family and parameter."""
        return self._record("ranges.json", dict) or {}

    def put_ranges(self, ranges: dict[str, dict[str, dict[str, Any]]]) -> None:
        self.folder.write_json("ranges.json", ranges)

    def trials(self) -> list[Trial]:
        """By number, the baseline and running ones included."""
        folder = self.folder / "trials"
        names = [name for name in folder.names() if name.endswith(".json")]
        # A trial's own record is later than that of its batch.
        names.sort(key=lambda name: "-" not in name)
        found = self._read_all([f"trials/{name}" for name in names], _trials_in_record)
        records = {trial.trial: trial for trials in found for trial in trials or ()}
        lacking = [name for name, trials in zip(names, found, strict=True) if not trials]
        if damaged := {number for name in lacking for number in _numbers_in(name)}:
            table = self.folder.read_if_whole("trials.csv", trials_in_table) or []
            records = {trial.trial: trial for trial in table if trial.trial in damaged} | records
        for number in {int(name) for name in self.lost_scores() if name.isdigit()} & set(records):
            records[number] = replace(records[number], status="interrupted", curve=[])
        return [records[number] for number in sorted(records)]

    def lost_scores(self) -> set[str]:
        """The empty files of `scores/`, without their suffix."""
        empty = [name for name, size in (self.folder / "scores").sizes().items() if not size]
        for name in empty:
            self.folder.warn_of_damage(f"scores/{name}")
        return {name.removesuffix(".npz") for name in empty}

    def next_trial_number(self) -> int:
        """Past those of damaged records too, whose models and scores may still be in use."""
        names = [*(self.folder / "trials").names(), *(self.folder / "scores").names()]
        return max((_numbers_in(name).stop for name in names), default=0)

    def put_trial(self, trial: Trial) -> None:
        self.folder.write_json(f"trials/{trial.trial}.json", asdict(trial))

    def put_trials_table(self, trials: list[Trial]) -> None:
        self.folder.write("trials.csv", self._trials_file.content(trials))

    def finalize_records(self) -> dict[str, FinalizeRecord]:
        names = [name for name in (self.folder / "finals").names() if name.endswith(".json")]
        finalize_records = {
            name[: -len(".json")]: self._record(f"finals/{name}", FinalizeRecord) for name in names
        }
        lost = self.lost_scores()
        return {
            name: f for name, f in finalize_records.items() if f and f"{f.trial}-test" not in lost
        }

    def put_finalize_record(self, family: str, record: FinalizeRecord) -> None:
        self.folder.write_json(f"finals/{family}.json", asdict(record))

    def validation(self, trial: int) -> tuple[Scores, LabelMatrix]:
        """A complete trial's scores and cross-fitted labels, for `split.validation_rows()`."""
        arrays = self._arrays(f"scores/{trial}.npz")
        return arrays["scores"].astype(np.float32), arrays["labels"]

    def put_validation(self, trial: int, scores: Scores, labels: LabelMatrix) -> None:
        self._put_arrays(f"scores/{trial}.npz", scores=scores, labels=labels)

    def test_scores(self, trial: int) -> Scores:
        return self._arrays(f"scores/{trial}-test.npz")["scores"]

    def put_test_scores(self, trial: int, scores: Scores) -> None:
        self._put_arrays(f"scores/{trial}-test.npz", scores=scores)

    def ensemble_answers(self) -> tuple[LabelMatrix, Top | None, Scores | None]:
        """Its cross-fitted labels and, where they are stored, its ranking and probabilities."""
        shipment = self.shipment()
        assert shipment is not None
        arrays = self._arrays(f"scores/{shipment.labels}.npz")
        return arrays["labels"], arrays.get("top"), arrays.get("probabilities")

    def shipment(self) -> Shipment | None:
        manifest = manifest_in(self.shipped_model)
        if manifest is None:
            return None
        members = [(member.folder, member.trial) for member in manifest.members]
        return manifest.shipment or Shipment(**migrations.shipment_kept_apart(self.folder, members))

    def ship(
        self, manifest: Manifest, shipment: Shipment, answers: Predictions | None = None
    ) -> None:
        """Make `model/` of members in their families' folders. An ensemble has `answers`."""
        before = self.shipment()
        trials_before = [member.trial for member in members_in(self.shipped_model)]
        if trials_before != [member.trial for member in manifest.members]:
            # The report would show the confusions of a model that no longer ships.
            self.folder.remove(AUDIT_LABELS)
        if answers is not None:
            # Under a name of their own, since the old model needs its labels until it is replaced.
            arrays = {"labels": answers.predicted, "top": answers.top}
            if answers.probabilities is not None:
                arrays["probabilities"] = answers.probabilities
            shipment = replace(shipment, labels=f"{ENSEMBLE}-{checksum(pack_arrays(arrays))}")
            self._put_arrays(f"scores/{shipment.labels}.npz", **arrays)
        sources = [self.family_model(family) for family in shipment.families]
        replace_model(self.shipped_model, replace(manifest, shipment=shipment), sources)
        if before and len(before.families) > 1 and before.labels != shipment.labels:
            self.folder.remove(f"scores/{before.labels}.npz")

    @property
    def shipped_model(self) -> Folder:
        return self.folder / "model"

    def family_model(self, family: str) -> Folder:
        return self.folder / BASELINE if family == BASELINE else self.folder / "models" / family

    def family_manifest(self, family: str) -> Manifest | None:
        return manifest_in(self.family_model(family))

    def put_best_config(self, family: str, text: str) -> None:
        self.folder.write(f"best/{family}.yaml", text.encode())

    def remove_best_config(self, family: str) -> None:
        self.folder.remove(f"best/{family}.yaml")

    def report_page(self) -> str:
        return self.folder.read("report.html").decode()

    def put_results(self, files: Files) -> None:
        """The report, its tables and the studies: all of them can be made again."""
        self.folder.write_all(files)

    @property
    def logs(self) -> Folder:
        return self.folder / "tensorboard"

    def is_reachable(self) -> bool:
        try:
            return self.folder.has(SWEEP)
        except (OSError, InputError):
            return False

    def checkpoint(self, trial: int) -> Files:
        """How far a trial that was cut short had come; nothing, if it must start afresh."""
        return self.folder.read_if_whole(f"checkpoints/{trial}.zip", _unzipped) or {}

    def put_checkpoint(self, trial: int, files: Files) -> None:
        # One archive, so that one atomic write replaces all the files.
        packed = io.BytesIO()
        with ZipFile(packed, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        self.folder.write(f"checkpoints/{trial}.zip", packed.getvalue())

    def remove_checkpoint(self, trial: int) -> None:
        self.folder.remove(f"checkpoints/{trial}.zip")

    def _record(self, name: str, kind: type[T]) -> T | None:
        return self.folder.read_if_whole(name, lambda content: kind(**json.loads(content)))

    def _read_all(self, names: list[str], parse: Callable[[bytes], T]) -> list[T | None]:
        with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
            return list(pool.map(lambda name: self.folder.read_if_whole(name, parse), names))

    def _arrays(self, name: str) -> dict[str, np.ndarray]:
        with self.folder.reading(name):
            content = io.BytesIO(self.folder.read(name))
            return unflatten_arrays(dict(np.load(content, allow_pickle=False)))

    def _put_arrays(self, name: str, **arrays: Any) -> None:
        content = io.BytesIO()
        np.savez_compressed(content, **flatten_arrays(arrays))
        self.folder.write(name, content.getvalue())


def _trials_in_record(content: bytes) -> list[Trial]:
    return [Trial(**one) for one in migrations.trials_in_record(content)]


def _numbers_in(file_name: str) -> range:
    """Of the trial, or the batch of trials, that a record or a file of scores is about."""
    found = re.match(r"(\d+)(?:-(\d+))?\.", file_name)
    return range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)


def _unzipped(content: bytes) -> Files:
    with ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _row(text: str, labels: list, metadata: list, rationale: list | None, *origin: Any) -> Row:
    spans = None if rationale is None else tuple(map(tuple, rationale))
    return Row(text, tuple(map(tuple, labels)), tuple(metadata), spans, *origin)
