"""What an earlier release stored, brought to today's form as it is read. Nothing is rewritten.

Each step goes by the keys that are missing, since a resumed sweep states a newer format than
its older records have. A record's new field needs no step if its default is right for old ones.
"""

import json
import os
from typing import Any

import numpy as np

from taxotune.datasets import fingerprints
from taxotune.datasets.duplicates import repeats_any
from taxotune.datasets.options import DataOptions
from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import ROOT, Taxonomy
from taxotune.storage.folder import Folder

Json = dict[str, Any]


def migrated_task(saved: Json) -> Json:
    if "inner_ends" not in saved:
        # Paths end at least where the children leave texts over.
        counts = saved["counts"]
        inner_ends = [
            node
            for node, children in Taxonomy(saved["nodes"]).children.items()
            if node != ROOT and counts[node] > sum(counts[child] for child in children)
        ]
        saved = saved | {"inner_ends": inner_ends}
    return {"wide": False, "listed": False} | saved


def migrated_manifest(saved: Json) -> Json:
    # Members that do not say learnt their texts as they were given.
    members = [{"normalises": False} | member for member in saved["members"]]
    added: Json = {"abstention": None, "shipment": None, "label_map": []}
    added["held_out_by_machine"] = False
    return added | saved | {"task": migrated_task(saved["task"]), "members": members}


def migrated_data(saved: Json, rows: list[Row], test_rows: list[Row]) -> Json:
    if "seen_test_rows" not in saved:
        saved = saved | {"seen_test_rows": np.flatnonzero(repeats_any(test_rows, rows)).tolist()}
    added: Json = {"label_map": [], "unlabelled": [], "descriptions": []}
    return added | saved | {"task": migrated_task(saved["task"])}


def trials_in_record(content: bytes) -> list[Json]:
    """Format 2 kept a batch of trials in one record, such as `trials/4-9.json`."""
    record = json.loads(content)
    return record if isinstance(record, list) else [record]


def shipment_kept_apart(sweep: Folder, members: list[tuple[str, int | None]]) -> Json:
    """Format 1 had it in a file of its own, where a kill could leave that of an earlier model.

    `members` holds the folder and the trial of each member that is shipped.
    """
    families = [folder.rpartition(f"-{trial}")[0] for folder, trial in members]
    apart = sweep.read_if_whole("shipped.json", json.loads)
    return (
        apart if apart and apart["families"] == families else {"families": families, "reason": ""}
    )


def stored_fingerprints(manifest: Json) -> tuple[set[int], set[int]]:
    """Of a model's training and test texts. Only format 2 has them, and no copy keeps them."""
    trained_on = fingerprints.unpacked(manifest.get("trained_on", ""))
    return trained_on, fingerprints.unpacked(manifest.get("tested_on", ""))


def encoder_of_revision(revision: str | None, encoders: list[Json]) -> str:
    """A config of format 1 does not say which encoder its revision pins. Its sweep knows."""
    return next((one["name"] for one in encoders if one["revision"] == revision), "")


def positions_in_file(rows: list[Row], file: str | None, options: DataOptions) -> list[Any] | None:
    """Format 1 kept no row numbers, so they are looked up. `None` if the file has changed."""
    from taxotune.datasets.reading import read_inputs

    if not (file and os.path.exists(os.path.expanduser(file))):
        return None
    in_file = iter(read_inputs(file, options).rows)
    found = [next((one.position for one in in_file if one.text == row.text), None) for row in rows]
    return None if None in found else found


def migrated_params(params: Json) -> Json:
    """Those that a sweep chose. Before format 3, a fine-tuned head always started at zero."""
    return (
        {"head_start": "zero", "windows": 1} | params if "head_learning_rate" in params else params
    )
