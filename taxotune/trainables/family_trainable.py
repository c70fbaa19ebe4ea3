"""A family of an experiment as a Ray Tune trainable, for a `Tuner` of the user's own."""

import json
from typing import Any, ClassVar

from ray import tune

from taxotune.classifiers.devices import hide_cards
from taxotune.classifiers.families import name_of_family
from taxotune.classifiers.threads import limited_threads
from taxotune.experiment.experiment import Experiment
from taxotune.storage.folder import Folder
from taxotune.trainables.own_code import packed, unpack
from taxotune.trainables.trial_run import TrialRun

_LAST_RESULT = "last_result.json"


class FamilyTrainable(tune.Trainable):
    resources: ClassVar[dict[str, float]]

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([cls.resources])

    def setup(self, config: dict[str, Any], **given: Any) -> None:
        resources = self.trial_resources.required_resources if self.trial_resources else {}
        if "GPU" not in resources:
            hide_cards()
        unpack(given["own_code"])
        self._threads = max(1, int(resources.get("CPU", 1)))
        self._experiment: Experiment = given["experiment"]
        self._family: str = given["family"]
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        """With `reuse_actors`, the next trial finds this one's features and vectors."""
        params = self._experiment.completed(self._family, new_config)
        self._run = TrialRun(self._experiment, self._family, params)
        self._last: dict[str, Any] = {"complete": False}
        return True

    def step(self) -> dict[str, Any]:
        if not self._last["complete"]:
            with limited_threads(self._threads):
                result = self._run.run_next_rung()
            self._last = {**result.metrics, "complete": result.status == "complete"}
        return self._last | {"done": self._last["complete"]}

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        files = {} if self._last["complete"] else self._run.validation.save_progress()
        Folder.at(checkpoint_dir).write_all(files | {_LAST_RESULT: json.dumps(self._last).encode()})

    def load_checkpoint(self, checkpoint_dir: Any) -> None:
        folder = Folder.at(checkpoint_dir)
        files = {name: folder.read(name) for name in folder.sizes() if not name.startswith(".")}
        self._last = json.loads(files.pop(_LAST_RESULT))
        if not self._last["complete"]:
            self._run.validation.restore_progress(files)


def trainable(experiment: Experiment, family: str | type) -> type[tune.Trainable]:
    """A class for `tune.Tuner`, whose config is the family's parameters, or some of them.

    Each iteration is a rung, and reports `score`, `rung` (1, 3, 9) and `complete`. Only complete
    trials' scores compare, and those also report `predict_ms` and `megabytes`.
    """
    name = name_of_family(family)
    # A wrong name, or an encoder that cannot be found, is told here and not by every trial.
    experiment.space(name)
    resources: dict[str, float] = {"CPU": experiment.settings.cpus_per_trial or 1}
    if experiment.gpu and experiment.family(name).wants_gpu:
        resources["GPU"] = 1
    kind = type(name, (FamilyTrainable,), {"resources": resources})
    return tune.with_parameters(
        kind, experiment=experiment.changed(), family=name, own_code=packed(experiment, [name])
    )
