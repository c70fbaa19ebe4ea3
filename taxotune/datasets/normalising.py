"""The Unicode form in which models read texts, NFKC, and the way back to the user's characters."""

import unicodedata
from bisect import bisect_left, bisect_right

import regex

from taxotune.datasets.rows import Span

_GRAPHEME = regex.compile(r"\X")


def normalised(text: str) -> str:
    """Decomposed accents, full-width letters and ligatures become the usual characters."""
    return unicodedata.normalize("NFKC", text)


class Alignment:
    """A text as a model reads it, and which of the given characters each part comes from."""

    def __init__(self, given: str, *, normalise: bool = True) -> None:
        self.text = normalised(given) if normalise else given
        self._given: range | list[int] = range(len(given) + 1)
        self._read: range | list[int] = self._given
        if self.text != given:
            self._given, self._read = _boundaries(given)

    def to_given(self, span: Span) -> Span:
        return _carried_over(span, self._read, self._given)

    def to_read(self, span: Span) -> Span:
        return _carried_over(span, self._given, self._read)


def _boundaries(given: str) -> tuple[list[int], list[int]]:
    """The places at which both forms can be cut, in the given text and in the normalised one."""
    pieces: list[str] = []
    for grapheme in _GRAPHEME.findall(given):
        # Some letters, such as Korean ones typed apart, join those before them.
        if pieces and normalised(pieces[-1] + grapheme) != normalised(pieces[-1]) + normalised(
            grapheme
        ):
            pieces[-1] += grapheme
        else:
            pieces.append(grapheme)
    in_given = [0]
    in_read = [0]
    for piece in pieces:
        in_given.append(in_given[-1] + len(piece))
        in_read.append(in_read[-1] + len(normalised(piece)))
    return in_given, in_read


def _carried_over(span: Span, source: range | list[int], target: range | list[int]) -> Span:
    """Widened to whole pieces. An empty span stays empty."""
    start = target[bisect_right(source, span[0]) - 1]
    if span[0] == span[1]:
        return start, start
    return start, target[min(bisect_left(source, span[1]), len(target) - 1)]


def without_surrogates(text: str) -> str:
    """Half of a surrogate pair, as a cut-off emoji leaves behind, cannot be encoded."""
    return text.encode(errors="replace").decode()
