"""How `mlflow.pyfunc.load_model` opens a logged model. Logged models hold this module's name."""

from typing import Any

from taxotune.api.predicting import load
from taxotune.inference.records import Prediction


class _Loaded:
    def __init__(self, folder: str) -> None:
        self._model = load(folder)

    def predict(self, texts: Any, params: Any = None) -> list[Prediction]:
        return self._model.predict(texts)


def _load_pyfunc(folder: str) -> _Loaded:
    return _Loaded(folder)
