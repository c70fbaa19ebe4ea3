"""An experiment: settings, rows, folds and encoders. Whatever trains or ships a model asks it."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxotune.classifiers.families import (
    BUILT_IN,
    Family,
    baseline_of,
    family_named,
    name_of_family,
)
from taxotune.classifiers.learner import Context, Learner
from taxotune.classifiers.texts import Cache
from taxotune.classifiers.threads import usable_cpus
from taxotune.datasets.options import FOR_LEARNERS, names_with
from taxotune.datasets.reading import Source
from taxotune.datasets.splits import Split
from taxotune.errors import Note
from taxotune.experiment.cross_validation import CrossValidation
from taxotune.experiment.dataset import read_dataset, with_checked_vectors
from taxotune.experiment.family_selection import (
    choose_encoders,
    find_encoders,
    skip_notes,
    wanted_families,
)
from taxotune.experiment.own_code import check_metric
from taxotune.experiment.problem import Problem, PseudoLabels
from taxotune.experiment.settings_files import Presets, gathered, sources_of, validated
from taxotune.inference.abstaining import with_abstention
from taxotune.inference.model import Model
from taxotune.inference.predictor import Predictor
from taxotune.metrics.decoding import Decoder
from taxotune.metrics.predictions import Predictions
from taxotune.search_spaces.encoders import Encoder, find_encoder
from taxotune.search_spaces.portfolio import with_portfolio
from taxotune.search_spaces.ranges import Choice, Params
from taxotune.search_spaces.space import Profile, Space
from taxotune.storage.folder import Location
from taxotune.storage.model_folder import Manifest, Member
from taxotune.storage.records import BASELINE, Dataset, Measured, Trial
from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import SweepFolder

_TEXTS_PROFILED = 2000


_PARTS = ("settings", "data", "encoders", "gpu", "threads", "pseudo_labels", "cache")


class Experiment:
    """Labelled rows, their folds and a metric: all that is needed to train and judge a config.

    A `family` is a family's name, a subclass of `Classifier`, or the name of a system.
    """

    settings: SweepSettings
    data: Dataset
    encoders: Sequence[Encoder] = ()
    gpu: bool = False
    threads: int = 1
    pseudo_labels: PseudoLabels = PseudoLabels()
    cache: Cache | None = None
    """For features and vectors, where several processes share them."""

    def __init__(self, data: Source, *, preset: Presets = None, **options: Any) -> None:
        """`data` and the keywords are those of `taxotune.sweep`. `gpus=1` plans for a GPU."""
        given, sources, files = gathered(data, options, preset)
        self.settings = with_checked_vectors(validated(SweepSettings, given, files))
        self.data, notes = read_dataset(
            self.settings, *sources_of(self.settings, sources), test_share=self.settings.test_share
        )
        self.gpu = bool(self.settings.gpus)
        self.threads = self.settings.cpus_per_trial or usable_cpus()
        check_metric(self.problem)
        for note in notes:
            warnings.warn(note, Note, stacklevel=2)

    def __repr__(self) -> str:
        data = self.data
        return (
            f"<taxotune.Experiment: {len(data.rows):,} rows, {len(data.task.taxonomy):,} labels, "
            f"{data.split.folds} folds scored by {self.settings.metric}>"
        )

    @classmethod
    def of(
        cls, settings: SweepSettings, data: Dataset, encoders: Sequence[Encoder] = (), **parts: Any
    ) -> "Experiment":
        """From rows that have been read already."""
        experiment = cls.__new__(cls)
        vars(experiment).update(parts, settings=settings, data=data, encoders=encoders)
        return experiment

    def changed(self, **parts: Any) -> "Experiment":
        """A copy with other parts, and without what this one has worked out from its own."""
        return self.of(**{name: getattr(self, name) for name in _PARTS} | parts)

    @classmethod
    def read(
        cls,
        settings: SweepSettings,
        sources: Sequence[Any],
        *,
        gpu: bool = False,
        earlier: Dataset | None = None,
    ) -> tuple["Experiment", list[str]]:
        """A new one, and notes for the user. `sources` and `earlier` are as in `read_dataset`."""
        settings = with_checked_vectors(settings)
        data, notes = read_dataset(
            settings, *sources, test_share=settings.test_share, earlier=earlier
        )
        notes += skip_notes(settings, data)
        encoders, left_out = choose_encoders(settings, data, gpu=gpu)
        return cls.of(settings, data, encoders, gpu=gpu), notes + left_out

    @classmethod
    def open(cls, sweep: SweepFolder | Location) -> "Experiment":
        """That of a sweep, with the same rows, folds and encoders."""
        sweep = sweep if isinstance(sweep, SweepFolder) else SweepFolder.open(sweep)
        return cls.of(sweep.settings, sweep.data, [Encoder(**one) for one in sweep.encoders])

    @cached_property
    def problem(self) -> Problem:
        return Problem.of(self.data, self.settings.metric, self.cache, self.pseudo_labels)

    @cached_property
    def context(self) -> Context:
        names = names_with(FOR_LEARNERS, SweepSettings)
        return Context(
            self.data.task,
            revisions={one.name: one.revision for one in self.encoders if one.revision},
            descriptions=self.data.descriptions,
            unlabelled=self.data.unlabelled,
            **{name: getattr(self.settings, name) for name in names},
        )

    @cached_property
    def profile(self) -> Profile:
        data = self.data
        sample = data.rows[:: 1 + len(data.rows) // _TEXTS_PROFILED]
        word_vectors = self.settings.word_vectors
        return Profile(
            task=data.task,
            rows=len(data.split.training_rows(0)) + len(self.pseudo_labels.rows),
            characters=np.array([len(row.text) for row in sample]),
            texts=tuple(row.text for row in sample),
            has_metadata=bool(sample[0].metadata),
            encoders=tuple(self.encoders),
            word_vector_bytes=Path(word_vectors).stat().st_size if word_vectors else 0,
            unlabelled=len(data.unlabelled),
            test_rows=len(data.test_rows),
            gpu=self.gpu,
            threads=self.threads,
        )

    @property
    def families(self) -> list[str]:
        """Those that a sweep searches."""
        wanted = wanted_families(self.settings, self.data)
        return [
            name for name, needs_encoder in wanted.items() if self.encoders or not needs_encoder
        ]

    def family(self, family: str) -> Family:
        return family_named(self._family_name(family))

    def space(self, family: str | type) -> Space:
        """The ranges and the starting configs, as they suit this data."""
        family = name_of_family(family)
        if family == BASELINE:
            _, untuned = baseline_of(self.data.task)
            return Space({name: Choice((value,)) for name, value in untuned.items()}, untuned)
        if self.family(family).needs_encoder(self.settings.word_vectors) and not self.encoders:
            encoders, notes = find_encoders(self.settings, self.data, gpu=self.gpu)
            self._add_encoders(encoders)
            for note in notes:
                warnings.warn(note, Note, stacklevel=2)
        space = self.family(family).space(self.profile)
        # What a system leaves unsaid must not move when the portfolio is learnt anew.
        if family not in self.settings.systems:
            space = with_portfolio(family, space)
        system = self.settings.system(family)
        # The sweep's own `space` has the last word, also over what makes the system.
        given = self.settings.space.get(family, {})
        own = {key: value for key, value in system.space.items() if key not in given}
        space = space.overridden(own, f"systems.{family}.space")
        if system.start:
            space = space.starting_at(system.start, f"systems.{family}.start")
        return space.overridden(given, f"space.{family}")

    def completed(self, family: str | type, params: Mapping[str, Any] | None) -> Params:
        """`params`, checked, with the first starting config for whatever they leave out."""
        family = name_of_family(family)
        given = dict(params or {})
        start = self.space(family).starts[0]
        if "encoder" in start and "encoder" in given:
            if all(encoder.name != given["encoder"] for encoder in self.encoders):
                self._add_encoders([find_encoder(str(given["encoder"]))])
                given["encoder"] = self.encoders[-1].name
            # Its learning rate and lengths follow from the encoder.
            own = [encoder for encoder in self.encoders if encoder.name == given["encoder"]]
            alone = self.changed(encoders=own, settings=replace(self.settings, space={}))
            start = start if self.settings.space.get(family) else alone.space(family).starts[0]
        return start | self.family(family).space(self.profile).checked(given, "params")

    def cross_validate(
        self,
        family: str | type,
        params: Mapping[str, Any] | None = None,
        split: Split | None = None,
    ) -> Predictions:
        """Out-of-fold predictions, on the experiment's own folds unless `split` gives others."""
        params = self.completed(family, params)
        return self.cross_validation(name_of_family(family), params, split).out_of_fold()

    def fit(self, family: str | type, params: Mapping[str, Any] | None = None) -> Model:
        """A model of all rows. It is cross-validated first, for its calibration and thresholds."""
        params = self.completed(family, params)
        validation = self.cross_validation(name_of_family(family), params)
        scores = validation.out_of_fold().scores
        predictor = self.train(name_of_family(family), params)
        manifest = replace(predictor.manifest, decoder=validation.decoder())
        return Model(replace(predictor, manifest=with_abstention(manifest, scores, self.data)))

    def cross_validation(
        self,
        family: str,
        params: Params,
        split: Split | None = None,
        at_safe_point: Callable[[CrossValidation], None] = lambda _: None,
        **context: Any,
    ) -> CrossValidation:
        """One that runs a rung at a time, so that a scheduler can stop it.

        `context` changes fields of the learner's `Context`, such as its `deadline`.
        """
        problem = replace(self.problem, split=split or self.data.split)
        changed = replace(self.context, **context)
        return CrossValidation(problem, self.family(family), params, changed, at_safe_point)

    def train(
        self,
        family: str,
        params: Params,
        rows: NDArray[np.intp] | None = None,
        *,
        held_out_fold: int | None = None,
        **context: Any,
    ) -> Predictor:
        """A model of all rows, of `rows`, or of all but one fold. It has no fitted decoder."""
        problem = self.problem
        task = problem.task_without(held_out_fold)
        if rows is not None:
            task = replace(task, counts=tuple(problem.targets[rows].sum(axis=0).tolist()))
        changed = replace(self.context, task=task, **context)
        learner = self.family(family).learner_class()(params, changed)
        if rows is None:
            problem.train(learner, held_out_fold)
        else:
            problem.train_on(learner, rows, problem.targets[rows])
        return self.model_of(family, learner, held_out_fold)

    def model_of(self, family: str, learner: Learner, held_out_fold: int | None) -> Predictor:
        member = self.member(family, learner.params, held_out_fold)
        return Predictor(Manifest.of(self.data, member, Decoder()), [learner])

    def member(self, family: str, params: Params, held_out_fold: int | None = None) -> Member:
        """What a manifest says of a model of this config."""
        return Member(
            folder=family,
            family=self._family_name(family),
            params=params,
            seed=self.settings.seed,
            threads=self.threads,
            revision=self.context.revisions.get(params.get("encoder", "")),
            held_out_fold=held_out_fold,
        )

    @property
    def time_limit(self) -> float:
        """The most seconds that a shipped model may take for one text."""
        return self.settings.max_predict_time or math.inf

    @property
    def size_limit(self) -> float:
        return self.settings.max_size or math.inf

    def excess(self, trial: Measured) -> float:
        """By what share its model misses the limit that it misses most; 0 if it keeps to all."""
        return max(1, trial.seconds_per_text / self.time_limit, trial.size / self.size_limit) - 1

    def predicts_every_label(self, family: str) -> bool:
        """Only some families can give a label that has a description and no row."""
        built_in = BUILT_IN.get(self._family_name(family))
        return 0 not in self.data.task.counts or bool(built_in and built_in.reads_descriptions)

    def may_ship(self, trial: Trial) -> bool:
        return not self.excess(trial) and self.predicts_every_label(trial.family)

    def ranked(self, trials: Iterable[Trial]) -> list[Trial]:
        """Complete trials, the one to ship first. The planner and the shipping step both ask this.

        Those that may ship come first, then the others within the limits, each by score. The
        rest follow by how far they miss the limits. Of equals, the first to end stays.
        """

        def place(trial: Trial) -> tuple[float, ...]:
            fitness = self.excess(trial), not self.may_ship(trial)
            return *fitness, -trial.score, trial.is_baseline, trial.ended, trial.trial

        return sorted(trials, key=place)

    def _add_encoders(self, encoders: list[Encoder]) -> None:
        """A script's experiment finds them only once a family needs them."""
        self.encoders = [*self.encoders, *encoders]
        for stale in ("profile", "context"):
            vars(self).pop(stale, None)

    def _family_name(self, family: str) -> str:
        if family == BASELINE:
            return baseline_of(self.data.task)[0]
        return self.settings.system(family).family
