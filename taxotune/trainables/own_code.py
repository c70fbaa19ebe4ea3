"""Sending the user's families and metric to Ray's workers, from a script or a notebook."""

import os
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from ray import cloudpickle

from taxotune.classifiers.plugins import defined_classes
from taxotune.errors import InputError
from taxotune.experiment.experiment import Experiment
from taxotune.metrics.functions import function_named, given_functions
from taxotune.metrics.scores import Metric


def packed(experiment: Experiment, names: Iterable[str]) -> bytes:
    own = [
        experiment.settings.system(name).family for name in names if experiment.family(name).is_own
    ]
    classes = {name: defined_classes[name] for name in own}
    metric = experiment.settings.metric
    functions = {metric: function_named(metric)} if Metric.parse(metric).is_users else {}
    code = [*classes.values(), *functions.values()]
    modules = {sys.modules.get(getattr(one, "__module__", "")) for one in code}
    with ExitStack() as stack:
        for module in filter(_is_the_users, modules):
            # Another node does not have the file, so the code itself travels.
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            # The modules that the code itself imports are looked for where this program has them.
            folders = list(map(os.path.abspath, sys.path)) if code else []
            return cloudpickle.dumps((folders, cloudpickle.dumps((classes, functions))))
        except Exception as error:
            raise InputError(
                f"{', '.join([*classes, *functions])} cannot be sent to the workers: {error}. Make "
                "such objects, as files and locks, inside the function or method that uses them."
            ) from error


def unpack(content: bytes) -> None:
    folders, code = cloudpickle.loads(content)
    sys.path += [folder for folder in folders if folder not in sys.path]
    classes, functions = cloudpickle.loads(code)
    defined_classes.update(classes)
    given_functions.update(functions)


def _is_the_users(module: Any) -> bool:
    file = getattr(module, "__file__", None)
    installed = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    return bool(file) and not str(file).startswith(installed)
