"""Turning a model into one that needs no torch, and judging what int8 costs it."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxotune.classifiers.encoders.sentence_encoder import HasSentenceEncoder
from taxotune.classifiers.families import BUILT_IN, family_named
from taxotune.classifiers.learner import Learner
from taxotune.classifiers.onnx.backend import ENCODER_GRAPH_FILE, OnnxBackend
from taxotune.classifiers.onnx.graph import TracingError
from taxotune.datasets.matrices import dense
from taxotune.datasets.rows import Row
from taxotune.datasets.task import Task
from taxotune.errors import InputError
from taxotune.inference.export.encoders import without_torch
from taxotune.inference.predictor import Predictor, described_by
from taxotune.metrics.tree_scores import Scores, safe_log
from taxotune.storage.files import Files
from taxotune.storage.model_folder import Manifest, Member

_MADE_UP_TEXTS = 100
# The share of texts within one unit of log-odds of another answer, on a hard task.
_CLOSE_CALLS = 0.25


def check_exportable(manifest: Manifest, name: str) -> None:
    if any(member.exported for member in manifest.members):
        raise InputError(f"{name} is exported already. Give the model that it was made from.")
    if refused := [m.family for m in manifest.members if not family_named(m.family).exports]:
        able = ", ".join(name for name, family in BUILT_IN.items() if family.exports)
        raise InputError(
            f"{name} cannot be exported, since the family {' and '.join(refused)} has no export. "
            f"These have one: {able}. A sweep keeps each family's best model in DIR/models."
        )


def exported(original: Predictor, *, int8: bool) -> tuple[Manifest, list[Files]]:
    """The manifest and each member's files. `original` may be moved to the CPU."""
    members = []
    files = []
    for member, learner in zip(original.manifest.members, original.learners, strict=True):
        own = _member_files(member, learner, int8)
        files.append(own)
        rounded = _ends_in_int8(member, learner, int8)
        described = described_by(learner, member, own)
        members.append(replace(described, exported="int8" if rounded else "float32"))
    return replace(original.manifest, members=members, shipment=None), files


def _member_files(member: Member, learner: Learner, int8: bool) -> Files:
    family = family_named(member.family)
    try:
        if family.exported_learner:
            kind: Any = family.learner_class(exported=True)
            return kind.files_from(learner, int8=int8)
        if isinstance(learner, HasSentenceEncoder):
            learner = copy.copy(learner)
            learner.encoder = without_torch(learner.encoder, int8=int8)
        return learner.save()
    except TracingError as error:
        raise InputError(
            f"The encoder {member.encoder} of the {member.family} model cannot be "
            f"exported: {error}. BERT, DistilBERT, ModernBERT, MPNet, RoBERTa and XLM-R "
            "encoders can."
        ) from error


def _ends_in_int8(member: Member, learner: Learner, int8: bool) -> bool:
    """Only encoders are rounded, and some families do that before they train."""
    if isinstance(learner, HasSentenceEncoder):
        backend = learner.encoder.parts.backend
        return isinstance(backend, OnnxBackend) or (int8 and backend.needs_torch)
    is_fine_tuned = family_named(member.family).pretrained == "encoder"
    return int8 and is_fine_tuned


def has_new_graph(original: Manifest, export: Manifest) -> bool:
    """Whether an encoder was converted, and so could have been rounded."""
    pairs = zip(original.members, export.members, strict=True)
    return any(ENCODER_GRAPH_FILE in new.checksums.keys() - old.checksums for old, new in pairs)


def made_up_rows(manifest: Manifest) -> list[Row]:
    """A model keeps no texts, so these are made of the words in its labels."""
    names = [name for node in manifest.task.taxonomy.nodes for name in node]
    words = " ".join(names).replace("_", " ").split()
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(words, n)) for n in random.integers(4, 16, _MADE_UP_TEXTS)]
    return [Row(text, metadata=("",) * len(manifest.options.metadata)) for text in texts]


def likely_cost(before: Scores, after: Scores, task: Task) -> float:
    """The accuracy that a change of these probabilities would cost, judged without labels.

    Noise of size s in the log-odds between the two best answers turns some close calls, and the
    closer a call was, the less that costs. For a calibrated model that comes to s * s / 8 times
    the share of close calls. The noise is much the same on any texts, even made-up ones.
    """
    columns = task.tree.leaves if task.single_path else np.arange(len(task.tree))
    before = dense(before[:, columns])
    after = dense(after[:, columns])
    best_two = np.argsort(-before, axis=1)[:, :2]

    def log_odds(scores: NDArray) -> NDArray:
        own = np.take_along_axis(scores, best_two, axis=1)
        return safe_log(own[:, 0]) - safe_log(own[:, -1] if task.single_path else 1 - own[:, 0])

    return float(_CLOSE_CALLS * np.mean((log_odds(after) - log_odds(before)) ** 2) / 8)
