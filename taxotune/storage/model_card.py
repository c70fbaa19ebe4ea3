"""The README of a model folder, for whoever is handed the folder and nothing else."""

import json
from typing import TYPE_CHECKING

from taxotune.datasets.provenance import AGREEMENT
from taxotune.datasets.taxonomy import display

if TYPE_CHECKING:
    from taxotune.storage.model_folder import Manifest, Member

CARD = "README.md"
_LABELS_SHOWN = 100

UNDESCRIBED = "Not described here. Assume that it holds training texts."
_USE = """    taxotune predict THIS_FOLDER texts.csv --out predictions.csv
    taxotune serve THIS_FOLDER

The folder stands alone. Loading it needs no network, and runs no code from it."""


def card_text(manifest: "Manifest") -> str:
    sections = {
        "# A text classifier": [summary(manifest), _USE, _members(manifest)],
        "## How good it is": provenance_notes(manifest) + _quality(manifest),
        "## What it holds of the training data": _held(manifest),
        "## Labels": _labels(manifest),
    }
    parts = [part for title, paragraphs in sections.items() for part in (title, *paragraphs)]
    return "\n\n".join(parts) + "\n"


def summary(manifest: "Manifest") -> str:
    taxonomy = manifest.task.taxonomy
    metadata = len(manifest.options.metadata)
    how_many = "one" if manifest.task.single_path else "any number"
    levels = f" in {len(taxonomy.levels)} levels" if len(taxonomy.levels) > 1 else ""
    columns = "columns" if metadata > 1 else "column"
    reads = f" It also reads {metadata} {columns} of metadata." if metadata else ""
    return f"This model gives a text {how_many} of {len(taxonomy):,} labels{levels}.{reads}"


def sharing_notes(manifest: "Manifest") -> list[str]:
    """What is said wherever a model is handed over."""
    keeping = dict.fromkeys(member.family for member in manifest.members if member.keeps_rows)
    note = (
        f"This model may hold something of each training text, in its {' and '.join(keeping)} "
        "part. Its README.md says what: read that before you share it."
    )
    return [note] if keeping else []


def provenance_notes(manifest: "Manifest") -> list[str]:
    note = f"A model labelled its held-out rows, so {AGREEMENT}. That holds for `--precision` too."
    return [note] if manifest.held_out_by_machine else []


def _members(manifest: "Manifest") -> str:
    def line(member: "Member") -> str:
        encoder = member.encoder
        rows = "all rows" if member.held_out_fold is None else "all but one fold"
        source = f"`{encoder}` {member.revision or ''}".strip() if encoder else "none"
        return f"| {member.family} | {member.weight:.0%} | {source} | {rows} |"

    header = ["| Family | Weight | Pretrained encoder | Trained on |", "|---|---|---|---|"]
    return "\n".join([*header, *map(line, manifest.members)])


def _quality(manifest: "Manifest") -> list[str]:
    fresh = "For an unbiased figure, run `taxotune evaluate` on texts that took no part."
    abstention = manifest.abstention
    if abstention is None:
        return [f"It keeps no held-out scores, so it cannot take `--precision`. {fresh}"]
    right = abstention.whole[1]
    table = ["| `--precision` | Accepted | Right |", "|---|---|---|"]
    for precision, coverage, share in abstention.table():
        table.append(f"| {precision} | {coverage:.1%} | {f'{share:.1%}' if share else '–'} |")
    return [
        f"All labels were right for {right.mean():.1%} of {len(right):,} held-out rows. "
        f"These rows also chose the model, and texts of another kind can fare worse. {fresh}",
        "\n".join(table),
    ]


def _held(manifest: "Manifest") -> list[str]:
    general = "The labels and their counts, and the names of the columns."
    if manifest.abstention:
        general += " Hashes of the texts' words with their counts, and the held-out rows' scores."
    table = ["| Part | Content |", "|---|---|", f"| `model.json` | {general} |"]
    for member in manifest.members:
        table.append(f"| `{member.folder}/` | {member.discloses or UNDESCRIBED} |")
    return [
        "The built-in families store no text as it was written, but they are not anonymous: a hash "
        "is undone by trying a dictionary. Share this folder only with those who may see the data.",
        "\n".join(table),
    ]


def _labels(manifest: "Manifest") -> list[str]:
    nodes = sorted(manifest.task.taxonomy.nodes)
    # Quoted, in a block of code: a label is the user's text, and must not be read as Markdown.
    shown = (json.dumps(display(node), ensure_ascii=False) for node in nodes[:_LABELS_SHOWN])
    paragraphs = ["\n".join(f"    {label}" for label in shown)]
    if len(nodes) > _LABELS_SHOWN:
        paragraphs.append(f"`model.json` lists all {len(nodes):,}.")
    return paragraphs
