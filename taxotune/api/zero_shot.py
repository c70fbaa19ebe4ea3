"""Labelling texts when there are no labels to train on."""

import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from taxotune.api.outputs import checked_kind
from taxotune.datasets import provenance
from taxotune.datasets.reading import Source
from taxotune.errors import InputError, Note
from taxotune.inference.reader import TextSource
from taxotune.labelling.label_files import accuracy, check_sheet, labelled_sheet
from taxotune.labelling.labelling_run import LabellingRun, Requests
from taxotune.labelling.pool import Sheet
from taxotune.labelling.teacher import Teacher
from taxotune.labelling.zero_shot import Labelled
from taxotune.storage.claims import claimed_files
from taxotune.storage.folder import Folder, Location
from taxotune.storage.keywords import options_with
from taxotune.storage.replies import Replies
from taxotune.storage.tables import csv_bytes

USUAL_REQUESTS = 300


@dataclass(frozen=True, kw_only=True)
class Labelling:
    """What `label` returns."""

    rows: pd.DataFrame | None = None
    """Every row, with `label`, `confidence` and `labelled_by`. A dry run has none."""
    requests: int = 0
    tokens: int = 0
    """Those that this run sent to the teacher, or would send. Tokens are estimated."""
    check_file: str | None = None
    checked: int = 0
    accuracy: float | None = None
    interval: tuple[float, float] | None = None
    """Of the machine-made labels, on the `checked` rows of `check_file`, at 95%."""


def label(
    texts: TextSource,
    descriptions: Source,
    out: Location | None = None,
    *,
    labelled: Source | None = None,
    multi_label: bool = False,
    encoder: str | Sequence[str] = (),
    teacher: str | None = None,
    teacher_model: str | None = None,
    max_requests: int | None = None,
    dry_run: bool = False,
    force: bool = False,
    on_reply: Callable[[int, int], None] = lambda done, planned: None,
    **options: Any,
) -> Labelling:
    """Label every text from the labels' names and descriptions. `out` is a .csv file.

    Rows of `labelled` keep their labels and guide the rest, as do the answers of a `teacher`, the
    base URL of an OpenAI-compatible server. Beside `out` lie its replies, and a sample to check.
    """
    checked_kind(out, (".csv",))
    server = _teacher(teacher, teacher_model, max_requests, dry_run, out)
    most = USUAL_REQUESTS if max_requests is None else max_requests
    is_local = out is not None and not Folder.at(out).is_remote
    stem = str(Folder.at(out or "")).rpartition(".")[0]
    check = Path(f"{stem}-check.csv") if is_local else None
    sources = [texts, descriptions, labelled, options.get("hierarchy")]
    inputs = [one for one in sources if isinstance(one, str | os.PathLike)]
    with ExitStack() as stack:
        # The sample is people's to fill in, so once it is there it is only read.
        has_check = bool(check and check.exists())
        names: list[Any] = [] if dry_run else [*filter(None, [out, not has_check and check])]
        files = stack.enter_context(claimed_files("label", names, inputs, force=force))
        replies = Replies(Path(f"{stem}-replies.jsonl")) if is_local else None
        run = LabellingRun(
            texts,
            descriptions,
            labelled,
            check if has_check else None,
            options_with(options),
            [encoder] if isinstance(encoder, str) else encoder,
            several=multi_label,
        )
        sent = Requests(0, 0)
        if server and replies is not None:
            sent = (
                run.planned(replies, most) if dry_run else run.ask(server, replies, most, on_reply)
            )
        if dry_run:
            return Labelling(requests=sent.count, tokens=sent.tokens)
        found = run.labelled(replies)
        score = accuracy(found, run.checked) if run.checked else None
        people = [key for key, one in found.items() if one.by == provenance.PERSON]
        found |= {key: Labelled(own, 1.0, provenance.CHECKER) for key, own in run.checked.items()}
        sheets = labelled_sheet(run.inputs, found), check_sheet(run.inputs.rows, people)
        for file, sheet in zip(files, sheets, strict=False):
            file.write([csv_bytes(*_header_and_rows(sheet))])
    for note in run.notes:
        warnings.warn(note, Note, stacklevel=2)
    header, rows = _header_and_rows(sheets[0])
    table = pd.DataFrame(rows, columns=header)
    return Labelling(
        rows=table.assign(confidence=pd.to_numeric(table["confidence"])),
        check_file=str(check) if check else None,
        checked=len(run.checked),
        accuracy=score.value if score else None,
        interval=score.interval if score else None,
        requests=sent.count,
        tokens=sent.tokens,
    )


def _teacher(
    url: str | None, model: str | None, most: int | None, dry_run: bool, out: Location | None
) -> Teacher | None:
    if url is None:
        if model or most is not None or dry_run:
            raise InputError("--teacher-model, --max-requests and --dry-run need --teacher URL.")
        return None
    if not model:
        raise InputError("--teacher needs --teacher-model, the name of a model that it serves.")
    if most is not None and (type(most) is not int or most < 0):
        raise InputError(f"--max-requests is {most!r}, but must be a whole number from 0.")
    if out is None or Folder.at(out).is_remote:
        raise InputError("With --teacher, --out must be a local file: the replies lie beside it.")
    return Teacher(url, model)


def _header_and_rows(sheet: Sheet) -> tuple[list[str], list[tuple[str, ...]]]:
    return [name for name, _ in sheet], list(zip(*(cells for _, cells in sheet), strict=True))
