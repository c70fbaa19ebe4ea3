"""Vectors as fastText, GloVe and word2vec write them in text: a name, then its numbers."""

import io
import math
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import islice, takewhile

import numpy as np
from numpy.typing import NDArray

from taxotune.datasets.formats.files import FilePath, opened
from taxotune.datasets.formats.table import brief
from taxotune.datasets.normalising import normalised
from taxotune.datasets.spelling import match_key
from taxotune.errors import InputError

_COUNTS = re.compile(r"\s*\d+\s+\d+\s*")
_LINES_CHECKED = 200
_FORM = "Each line is a name and then its numbers, separated by spaces or tabs."


def vector_key(name: str) -> str:
    """Files write `Ann_Lee` for "Ann Lee"."""
    return match_key(name.replace("_", " ")) or name


def check_vectors(path: FilePath) -> None:
    """Looks at the start only: these files run to gigabytes."""
    for place, name, numbers in islice(_entries(path), _LINES_CHECKED):
        if "\ufffd" in name:
            raise InputError(f"{place}: this is not UTF-8 text. Save the file as UTF-8.")
        _vector(numbers, place)


def read_vectors(path: FilePath, wanted: Container[str] | None = None) -> tuple[list[str], NDArray]:
    """Keys and their vectors. Of names with one key the first counts, as the commonest."""
    found: dict[str, NDArray] = {}
    for place, name, numbers in _entries(path):
        key = vector_key(normalised(name))
        if key not in found and (wanted is None or key in wanted):
            found[key] = _vector(numbers, place)
    return list(found), np.array(list(found.values()), np.float32).reshape(-1, len(numbers))


def _entries(path: FilePath) -> Iterator[tuple[str, str, list[str]]]:
    width = 0
    with opened(path) as (stream, _):
        # Tools cut long words by bytes, so real files hold the odd half of a character.
        lines = io.TextIOWrapper(stream, "utf-8-sig", "replace")
        for number, line in enumerate(lines, 1):
            # Not `split()`: a no-break space is a word in fastText's files.
            parts = line.replace("\t", " ").strip(" \n").split(" ")
            place = f"{path}, line {number}"
            parts = [part for part in parts if part] if "" in parts else parts
            if not parts or (not width and _COUNTS.fullmatch(line)):
                continue
            width = width or len(list(takewhile(_is_number, reversed(parts[1:]))))
            name = parts[:-width]
            # A name may have spaces, but after its first word a number is one too many.
            if width < 2 or not name or (name[1:] and "." in name[-1] and _is_number(name[-1])):
                expected = f"{width} numbers, as on the first line" if width > 1 else "numbers"
                raise InputError(
                    f"{place}: {brief(line.strip())} is not a name and {expected}. {_FORM} "
                    "Save it as UTF-8 text; for fastText, take the .vec file."
                )
            yield place, " ".join(name), parts[-width:]
    if not width:
        raise InputError(f"{path} holds no vectors. {_FORM}")


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _vector(numbers: list[str], place: str) -> NDArray:
    with suppress(ValueError), np.errstate(over="ignore"):
        vector = np.array(numbers, dtype=np.float32)
        if np.isfinite(vector).all():
            return vector
    wrong = next((text for text in numbers if not _is_number(text)), " ".join(numbers))
    raise InputError(f"{place}: {brief(wrong)} is no number. {_FORM}")
