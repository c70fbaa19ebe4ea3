"""How `mlflow.pyfunc.load_model` opens a logged model. Logged models hold this module's name."""

from typing import Any

import numpy as np

from taxotune.api.predicting import load
from taxotune.inference.records import Prediction


class _Loaded:
    def __init__(self, folder: str) -> None:
        self._model = load(folder)

    def predict(self, texts: Any, params: dict[str, Any] | None = None) -> list[Prediction]:
        """MLflow's server hands over arrays. In `params`, 0 means that an option is not set."""
        if isinstance(texts, np.ndarray):
            texts = texts.tolist()
        options = {name: value for name, value in (params or {}).items() if value}
        return self._model.predict([texts] if isinstance(texts, str) else texts, **options)


def _load_pyfunc(folder: str) -> _Loaded:
    return _Loaded(folder)
