from dataclasses import asdict

import pytest

from taxotune.classifiers.families import family_named
from taxotune.classifiers.learner import Context
from taxotune.experiment.cross_validation import CrossValidation, Problem
from taxotune.experiment.dataset import profile_of, read_dataset
from taxotune.experiment.shipping import ship_best
from taxotune.inference.predictor import save_member
from taxotune.storage.folder import Folder
from taxotune.storage.model_folder import Manifest, Member, write_manifest
from taxotune.storage.records import Progress, Trial
from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import SweepFolder


@pytest.fixture
def stored_sweep(tmp_path):
    """Stores a sweep of each family's first config, without Ray. `seconds` is by family."""

    def store(file, seconds=None, validation=None, **options):
        settings = SweepSettings(data=str(file), **options)
        data, _ = read_dataset(settings, file, validation)
        sweep = SweepFolder(Folder.at(tmp_path / "sweep"))
        sweep.create(asdict(settings), [], data, Progress(state="finished"))
        for number, (name, cost) in enumerate((seconds or {"ridge": 0.1}).items(), start=1):
            family, model = family_named(name), sweep.family_model(name)
            params = family.space(profile_of(data, [], gpu=False, threads=1)).starts[0]
            run = CrossValidation(
                Problem.of(data, settings.metric), family, params, Context(data.task)
            )
            run.run()
            sweep.put_validation(number, run.scores, run.labels)
            member = Member(
                folder=f"{name}-{number}",
                family=name,
                params=params,
                seed=0,
                threads=1,
                trial=number,
            )
            saved = save_member(run.learner, member, model)
            write_manifest(model, Manifest.of(data, saved, run.decoder()))
            done = {"status": "complete", "curve": run.curve, "seconds": cost}
            sweep.put_trial(Trial(trial=number, family=name, params=params, **done))
        ship_best(sweep)
        return tmp_path / "sweep"

    return store
