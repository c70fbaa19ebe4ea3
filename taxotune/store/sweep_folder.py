"""A sweep folder. docs/development.md lists what is in it."""

import gzip
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any, TypeVar
from zipfile import ZipFile

import numpy as np

from taxotune.corpus.rows import Row
from taxotune.corpus.splits import Split
from taxotune.corpus.task import Task
from taxotune.corpus.taxonomy import LabelMatrix, Taxonomy
from taxotune.errors import InputError
from taxotune.scoring.tree_scores import Scores
from taxotune.store.files import Files, checksum, flatten_arrays, unflatten_arrays
from taxotune.store.folder import FORMAT, Folder, Location, check_format
from taxotune.store.lease import is_held, leased
from taxotune.store.model_folder import (
    MANIFEST,
    Manifest,
    options_from_json,
    read_manifest,
    replace_model,
)
from taxotune.store.records import BASELINE, ENSEMBLE, Dataset, Final, Progress, Shipment, Trial
from taxotune.store.tables import csv_bytes

T = TypeVar("T")
_SWEEP, _DATA, _PROGRESS = "sweep.json", "data.json.gz", "progress.json"
_FORMAT_1_SHIPMENT = "shipped.json"
_LIBRARIES = ("taxotune", "ray", "optuna", "torch", "transformers", "scikit-learn", "numpy")
_CSV_FIELDS = ("trial", "family", "status", "score", "seconds", "host", "params", "rungs", "error")


def check_vacant(folder: Folder, what: str) -> None:
    try:
        vacant = folder.is_vacant()
    except OSError as error:
        raise InputError(f"--out {folder} cannot be reached: {error}") from error
    if not vacant and folder.has(_SWEEP):
        raise InputError(
            f"--out {folder} already holds a sweep. Go on with `taxotune resume`, "
            "or give a new folder."
        )
    if not vacant:
        raise InputError(f"--out {folder} exists and is not empty. Give the {what} a new folder.")


class SweepFolder:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._table_lines: dict[int, tuple[Trial, bytes]] = {}

    @classmethod
    def open(cls, location: Location) -> "SweepFolder":
        sweep = cls(Folder.at(location))
        if not sweep.folder.has(_SWEEP):
            raise InputError(
                f"{location} holds no sweep: it has no {_SWEEP}. Give a sweep's --out."
            )
        with sweep.folder.reading(_SWEEP):
            check_format(sweep.description["format"], f"The sweep {location}")
            if missing := {"spec", "encoders"} - set(sweep.description):
                raise KeyError(*missing)
        return sweep

    @contextmanager
    def leased(self) -> Iterator[None]:
        """Be the one process that changes the sweep, which brings it up to today's format."""
        unleased = self.folder
        try:
            with leased(unleased) as self.folder:
                self.folder.remove_partial_files()
                if self.folder.has(_SWEEP) and self.description["format"] < FORMAT:
                    self._put_description(self.description | {"format": FORMAT})
                yield
        finally:
            self.folder = unleased

    def create(
        self, settings: dict[str, Any], encoders: list[Any], data: Dataset, start: Progress
    ) -> None:
        stored = {
            "task": data.task.to_json(),
            "hierarchy": data.hierarchy and data.hierarchy.nodes,
            "folds": data.split.fold_of_row.tolist(),
            "rows": data.rows,
            "test_rows": data.test_rows,
            "unlabelled": data.unlabelled,
            "descriptions": list(data.descriptions.items()),
        }
        self.folder.write(_DATA, gzip.compress(json.dumps(stored).encode(), 1))
        self.put_progress(start)
        self.put_trials_table([])
        versions = {library: version(library) for library in _LIBRARIES}
        self._put_description(
            {"format": FORMAT, "spec": settings, "encoders": encoders, "versions": versions}
        )

    def _put_description(self, description: dict[str, Any]) -> None:
        self.folder.write(_SWEEP, json.dumps(description, indent=1).encode())
        self.description = description

    def discard(self) -> None:
        """Undo `create`."""
        for name in (_SWEEP, _DATA, _PROGRESS, "trials.csv"):
            self.folder.remove(name)

    @cached_property
    def description(self) -> dict[str, Any]:
        """`format`, the resolved `spec`, `encoders` and library `versions`."""
        return self.folder.read_json(_SWEEP)

    @property
    def settings(self) -> dict[str, Any]:
        return self.description["spec"]

    @cached_property
    def data(self) -> Dataset:
        with self.folder.reading(_DATA):
            stored = json.loads(gzip.decompress(self.folder.read(_DATA)))
            return Dataset(
                rows=[_row(*row) for row in stored["rows"]],
                test_rows=[_row(*row) for row in stored["test_rows"]],
                unlabelled=[_row(*row) for row in stored.get("unlabelled", ())],
                descriptions={tuple(path): text for path, text in stored.get("descriptions", ())},
                task=Task.from_json(stored["task"]),
                split=Split(np.array(stored["folds"], dtype=np.intp)),
                options=options_from_json(self.settings),
                hierarchy=stored["hierarchy"] and Taxonomy(stored["hierarchy"]),
            )

    def progress(self) -> Progress:
        progress = self._record(_PROGRESS, Progress) or self._progress_by_the_trials()
        was_killed = progress.state == "running" and not is_held(self.folder)
        return replace(progress, state="interrupted") if was_killed else progress

    def _progress_by_the_trials(self) -> Progress:
        elapsed = max((trial.ended for trial in self.trials()), default=0.0)
        budget, trials = self.settings["budget"], self.settings["trials"]
        return Progress(
            elapsed=elapsed, budget=budget or (None if trials else elapsed), trials=trials
        )

    def put_progress(self, progress: Progress) -> None:
        self.folder.write_json(_PROGRESS, asdict(progress))

    def ranges(self) -> dict[str, dict[str, dict[str, Any]]]:
        """What was searched, by family and parameter."""
        return self._record("ranges.json", dict) or {}

    def put_ranges(self, ranges: dict[str, dict[str, dict[str, Any]]]) -> None:
        self.folder.write_json("ranges.json", ranges)

    def trials(self) -> list[Trial]:
        """By number, the baseline and running ones included."""
        records = self._records("trials", Trial)
        return sorted(records.values(), key=lambda trial: trial.trial)

    def next_trial_number(self) -> int:
        """Past those of damaged records too, whose models and scores may still be in use."""
        names = (self.folder / "trials").names()
        return 1 + max(
            (int(n) for name in names if (n := name.split(".")[0]).isdigit()), default=-1
        )

    def put_trial(self, trial: Trial) -> None:
        self.folder.write_json(f"trials/{trial.trial}.json", asdict(trial))

    def put_trials_table(self, trials: list[Trial]) -> None:
        # It is written after every trial, so each line is made only once.
        for trial in trials:
            if self._table_lines.get(trial.trial, (None,))[0] is not trial:
                self._table_lines[trial.trial] = trial, csv_bytes(None, trials_table([trial])[1])
        lines = [self._table_lines[trial.trial][1] for trial in trials]
        self.folder.write("trials.csv", b"".join([csv_bytes(_CSV_FIELDS, []), *lines]))

    def finals(self) -> dict[str, Final]:
        return self._records("finals", Final)

    def put_final(self, family: str, final: Final) -> None:
        self.folder.write_json(f"finals/{family}.json", asdict(final))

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

    def ensemble_labels(self) -> LabelMatrix:
        shipment = self.shipment()
        assert shipment is not None
        return self._arrays(f"scores/{shipment.labels}.npz")["labels"]

    def shipment(self) -> Shipment | None:
        if not self.shipped_model.has(MANIFEST):
            return None
        manifest = read_manifest(self.shipped_model)
        if manifest.shipment:
            return manifest.shipment
        # Format 1 wrote its description apart, so a kill could leave that of an earlier model.
        families = [m.folder.rpartition(f"-{m.trial}")[0] for m in manifest.members]
        apart = self._record(_FORMAT_1_SHIPMENT, Shipment)
        return (
            apart
            if apart and apart.families == families
            else Shipment(families=families, reason="")
        )

    def ship(
        self, manifest: Manifest, shipment: Shipment, labels: LabelMatrix | None = None
    ) -> None:
        """Make `model/` of members in their families' folders. An ensemble comes with `labels`."""
        before = self.shipment()
        if labels is not None:
            # Under a name of their own, since the old model needs its labels until it is replaced.
            shipment = replace(shipment, labels=f"{ENSEMBLE}-{checksum(labels.tobytes())}")
            self._put_arrays(f"scores/{shipment.labels}.npz", labels=labels)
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
        folder = self.family_model(family)
        return read_manifest(folder) if folder.has(MANIFEST) else None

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
            return self.folder.has(_SWEEP)
        except (OSError, InputError):
            return False

    def checkpoint(self, trial: int) -> Files:
        """How far a trial that was cut short had come; nothing, if it must start afresh."""
        return self.folder.read_if_whole(f"checkpoints/{trial}.zip", _unzipped) or {}

    def put_checkpoint(self, trial: int, files: Files) -> None:
        # One archive, so that one atomic write replaces all the files.
        with ZipFile(packed := io.BytesIO(), "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        self.folder.write(f"checkpoints/{trial}.zip", packed.getvalue())

    def remove_checkpoint(self, trial: int) -> None:
        self.folder.remove(f"checkpoints/{trial}.zip")

    def _record(self, name: str, kind: type[T]) -> T | None:
        return self.folder.read_if_whole(name, lambda content: kind(**json.loads(content)))

    def _records(self, folder: str, kind: type[T]) -> dict[str, T]:
        names = [name for name in (self.folder / folder).names() if name.endswith(".json")]
        found = {
            name.removesuffix(".json"): self._record(f"{folder}/{name}", kind) for name in names
        }
        return {name: record for name, record in found.items() if record}

    def _arrays(self, name: str) -> dict[str, np.ndarray]:
        with self.folder.reading(name):
            content = io.BytesIO(self.folder.read(name))
            return unflatten_arrays(dict(np.load(content, allow_pickle=False)))

    def _put_arrays(self, name: str, **arrays: Any) -> None:
        content = io.BytesIO()
        np.savez_compressed(content, **flatten_arrays(arrays))
        self.folder.write(name, content.getvalue())


def trials_table(trials: list[Trial]) -> tuple[tuple[str, ...], list[list[Any]]]:
    return _CSV_FIELDS, [
        [
            *(t.trial, t.family, t.status, t.score if t.counts else None, round(t.seconds, 2)),
            *(t.host, json.dumps(t.params), len(t.curve), t.error),
        ]
        for t in trials
        if t.status != "running" and not t.is_baseline
    ]


def _unzipped(content: bytes) -> Files:
    with ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _row(text: str, labels: list, metadata: list, rationale: list | None, *origin: Any) -> Row:
    spans = None if rationale is None else tuple(map(tuple, rationale))
    return Row(text, tuple(map(tuple, labels)), tuple(metadata), spans, *origin)
