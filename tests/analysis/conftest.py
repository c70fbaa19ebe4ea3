from dataclasses import replace

import pytest

from taxotune.classifiers.families import family_named
from taxotune.experiment.dataset import read_dataset
from taxotune.experiment.experiment import Experiment
from taxotune.experiment.shipping import ship_best
from taxotune.inference.predictor import save_member
from taxotune.storage.folder import Folder
from taxotune.storage.model_folder import Manifest, write_manifest
from taxotune.storage.records import Progress, Trial
from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import SweepFolder


@pytest.fixture
def stored_sweep(tmp_path):
    """Stores a sweep of each family's first config, without Ray. `seconds` is by family."""

    def store(file, seconds=None, validation=None, **options):
        settings = SweepSettings(data=str(file), **options)
        data, _ = read_dataset(settings, file, validation)
        experiment = Experiment.of(settings, data)
        sweep = SweepFolder(Folder.at(tmp_path / "sweep"))
        sweep.create(settings, [], data, Progress(state="finished"))
        for number, (name, cost) in enumerate((seconds or {"ridge": 0.1}).items(), start=1):
            model = sweep.family_model(name)
            params = family_named(name).space(experiment.profile).starts[0]
            run = experiment.cross_validation(name, params)
            run.run()
            sweep.put_validation(number, run.predictions.scores, run.predictions.predicted)
            member = replace(
                experiment.member(name, params), folder=f"{name}-{number}", trial=number
            )
            saved = save_member(run.learner, member, model)
            write_manifest(model, Manifest.of(data, saved, run.decoder()))
            done = {"status": "complete", "curve": run.curve, "seconds": cost}
            sweep.put_trial(Trial(trial=number, family=name, params=params, **done))
        ship_best(sweep, experiment)
        return tmp_path / "sweep"

    return store
