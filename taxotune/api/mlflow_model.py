"""How `mlflow.pyfunc.load_model` opens a logged model. Logged models hold this module's name."""

from typing import Any

from taxotune.api.predicting import load


class _Loaded:
    def __init__(self, folder: str) -> None:
        self._model = load(folder)

    def predict(self, texts: Any, params: Any = None) -> list[dict[str, Any]]:
        return self._model.predict(texts)


def _load_pyfunc(folder: str) -> _Loaded:
    return _Loaded(folder)
