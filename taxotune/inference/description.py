"""What a model is: as data for the server, and as a view for a notebook."""

from typing import Any

from taxotune.inference.attribution import methods_of
from taxotune.inference.predictor import Predictor
from taxotune.storage.model_card import summary


def described(predictor: Predictor) -> dict[str, Any]:
    manifest = predictor.manifest
    task = predictor.task
    return {
        "members": [
            {"family": one.family, "weight": one.weight, "encoder": one.encoder}
            for one in manifest.members
        ],
        "labels": [list(node) for node in sorted(task.taxonomy.nodes)],
        "multi_label": not task.single_path,
        "metadata": list(manifest.options.metadata),
        "methods": list(methods_of(predictor)),
        "abstains": manifest.abstention is not None,
    }


def notebook_view(predictor: Predictor) -> str:
    import pandas as pd

    from taxotune.inference.pages import render

    lines = [summary(predictor.manifest)]
    tables = [pd.DataFrame(described(predictor)["members"])]
    if abstention := predictor.manifest.abstention:
        right = abstention.whole[1]
        lines.append(f"It was right on {right.mean():.1%} of {len(right):,} held-out rows.")
        columns = ["precision", "coverage", "accepted_accuracy"]
        tables.append(pd.DataFrame(abstention.table(), columns=columns))
    return render("notebook.html", title="A taxotune model", lines=lines, tables=tables)
