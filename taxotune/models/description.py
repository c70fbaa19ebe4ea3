"""What a model is: as data for the server, and as a card for people."""

from typing import Any

from taxotune.models.attribution import methods_of
from taxotune.models.predictor import Predictor


def described(predictor: Predictor) -> dict[str, Any]:
    manifest, task = predictor.manifest, predictor.task
    return {
        "members": [
            {"family": one.family, "weight": one.weight, "encoder": one.params.get("encoder")}
            for one in manifest.members
        ],
        "labels": [list(node) for node in sorted(task.taxonomy.nodes)],
        "multi_label": not task.single_path,
        "metadata": list(manifest.options.metadata),
        "methods": list(methods_of(predictor)),
        "abstains": manifest.abstention is not None,
    }
