"""Near-duplicates: texts that repeat with a number, a prefix or a typo changed.

MinHash, a short signature on which similar texts mostly agree, proposes a few likely partners for
each text, and their edit distance decides. So time and memory grow about linearly with the rows.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np
import regex
from numpy.typing import NDArray
from rapidfuzz import fuzz
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist
from rensa import RMinHash
from scipy.sparse import coo_array

from taxotune.datasets.normalising import normalised
from taxotune.datasets.rows import Row

Groups = NDArray[np.intp]
"""For each text a number, counted from 0, that it shares with its near-duplicates."""

# As in "Re:", "Ticket #4821:" and "[EXTERNAL]".
_LEADING_TAGS = re.compile(r"\A(?:\s*(?:\w{1,10}[ #\d-]*:|\[[^\]]{1,30}\]))+")
# As in "ticket 4821" and "INC-0042". It stands at either end of a text that has lost its signs.
_REFERENCE = r"(?:\w{1,9} )?(?:no |number )?[a-z]{0,4}\d{3,}\w*"
_FIRST_REFERENCE = re.compile(f"{_REFERENCE} ")
_LAST_REFERENCE = re.compile(rf" {_REFERENCE}\Z")
_LONGEST_REFERENCE = 60
_DIGIT = re.compile(r"\d")
_WORD = regex.compile(r"[\w\p{Extended_Pictographic}]+")
# As in "20" and "a12345", but not "mp3".
_NUMBER = re.compile(r"\b(?:\d+|\w{0,4}\d{3}\w*)\b")
# In a shorter text, one edit makes another text.
_SHORTEST_WITH_TYPOS = 12
_CHARACTERS_FOR_A_TYPO = 20
# A greeting or a signature makes up at most this share of a text.
_LARGEST_AFFIX_SHARE = 0.2
_CHARACTERS_COMPARED = 2000
_CHARACTERS_IN_TRIGRAMS = 100
_HASHES = 48
_HASHES_IN_A_BAND = 2
_FEWEST_EQUAL_HASHES = 20
_TEXTS_AT_ONCE = 1000
_PAIRS_AT_ONCE = 20_000
# Variants that make up more of all texts than this are a template, which new texts share too.
_MOST_VARIANTS_SHARE = 0.1
_ALWAYS_VARIANTS = 4
# Typos and affixes link one text to the next, so a long chain of them ends in other texts.
_LONGEST_CHAIN = 100
_LONGEST_CHAIN_SHARE = 0.05


def duplicate_groups(rows: Iterable[Row]) -> Groups:
    return groups_of(tuple(row.text for row in rows))


def first_of_each_group(groups: Groups) -> NDArray[np.intp]:
    return np.sort(np.unique(groups, return_index=True)[1])


def repeats_any(rows: Sequence[Row], others: Sequence[Row]) -> NDArray[np.bool_]:
    """For each of `rows`, whether it is a copy or a near-duplicate of one of `others`."""
    if not (rows and others):
        return np.zeros(len(rows), dtype=bool)
    groups = _grouped(tuple(row.text for row in (*others, *rows)), len(others))[0]
    return np.isin(groups[len(others) :], groups[: len(others)])


def template_rows(rows: Sequence[Row]) -> int:
    """How many have so many numbered or tagged variants that these are not grouped."""
    return _grouped(tuple(row.text for row in rows), len(rows))[1]


def groups_of(texts: tuple[str, ...]) -> Groups:
    """Cached, since a sweep asks about the same rows for every model. Do not change the result."""
    return _grouped(texts, len(texts))[0]


@lru_cache(maxsize=4)
def _grouped(texts: tuple[str, ...], counted: int) -> tuple[Groups, int]:
    """Only the first `counted` texts decide what is a template. Also how many texts are of one."""
    distinct, copy_of_text = _numbered(map(_plain, texts))
    cores, core_of_copy = _numbered(map(_core, distinct))
    typos, affixes = _alike_pairs(cores)
    deciding = copy_of_text[:counted].max(initial=-1) + 1

    def joined(pairs: list[tuple[int, int]], most: float) -> tuple[Groups, NDArray[np.bool_]]:
        found = _components(pairs, len(cores))[core_of_copy]
        sizes = np.bincount(found[:deciding], minlength=len(cores))
        return found, sizes[found] > max(most, _ALWAYS_VARIANTS)

    groups, is_template = joined([], _MOST_VARIANTS_SHARE * deciding)
    groups = np.where(is_template, len(cores) + np.arange(len(distinct)), groups)
    # Each grouping joins groups of the one before. A text takes the loosest that is not too large.
    for pairs in (typos, typos + affixes):
        looser, too_large = joined(pairs, min(_LONGEST_CHAIN, _LONGEST_CHAIN_SHARE * deciding))
        groups = np.where(too_large, groups, groups.max(initial=0) + 1 + looser)
    return _numbered(groups[copy_of_text].tolist())[1], int(is_template[copy_of_text].sum())


def _numbered(items: Iterable) -> tuple[list, NDArray[np.intp]]:
    """The distinct items in their order, and each item's place among them."""
    places: dict = {}
    numbers = np.fromiter((places.setdefault(item, len(places)) for item in items), np.intp)
    return list(places), numbers


def _plain(text: str) -> str:
    return " ".join(normalised(text).casefold().split())


def _core(text: str) -> str:
    """The words of a plain text, without the tags and numbers that mail systems add."""
    words = " ".join(_WORD.findall(_LEADING_TAGS.sub("", text)))
    core, numbers = _without_numbers(words) if _DIGIT.search(words) else (words, 0)
    if 2 * numbers > core.count(" ") + 1:
        # In a text of mostly numbers or codes, those are what it says.
        return words
    is_a_remnant = len(core) < min(_SHORTEST_WITH_TYPOS, len(text) / 2) and core != words
    return (words or text) if is_a_remnant or not core else core


def _without_numbers(words: str) -> tuple[str, int]:
    """With no reference at either end, and 0 for any other number; and how many those were."""
    first = _FIRST_REFERENCE.match(words)
    start = first.end() if first else 0
    last = _LAST_REFERENCE.search(words, max(start, len(words) - _LONGEST_REFERENCE))
    return _NUMBER.subn("0", words[start : last.start() if last else None])


def _alike_pairs(cores: list[str]) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """The pairs that differ by typos alone, and those that differ by a beginning or an end too."""
    lengths = np.array([len(core) for core in cores], dtype=np.intp)
    starts = np.array([core[:_CHARACTERS_COMPARED] for core in cores], dtype=object)
    typos = []
    affixes = []
    for pairs in _candidate_pairs(cores):
        # The shorter text of each pair comes first.
        pairs = np.take_along_axis(pairs, lengths[pairs].argsort(axis=1), axis=1)
        shorter, longer = lengths[pairs].T
        least = np.maximum(_SHORTEST_WITH_TYPOS, (1 - _LARGEST_AFFIX_SHARE) * longer)
        pairs = pairs[shorter >= least]
        shorter, longer = lengths[pairs].clip(max=_CHARACTERS_COMPARED).T
        edits = cpdist(starts[pairs[:, 0]], starts[pairs[:, 1]], scorer=OSA.distance)
        is_near = edits <= np.maximum(2, shorter // _CHARACTERS_FOR_A_TYPO) + longer - shorter
        for (first, second), distance in zip(pairs[is_near].tolist(), edits[is_near], strict=True):
            if _are_typos(distance, starts[first], starts[second]):
                typos.append((first, second))
            elif _lies_within(starts[first], starts[second], distance):
                affixes.append((first, second))
    return typos, affixes


def _are_typos(edits: int, shorter: str, longer: str) -> bool:
    if edits <= max(1, len(shorter) // _CHARACTERS_FOR_A_TYPO):
        return True
    # Two copies may have a typo each. But two edits in one word make another word.
    return edits == 2 and len(set(shorter.split()) ^ set(longer.split())) > 2


def _lies_within(shorter: str, longer: str, edits: int) -> bool:
    """As whole words, and with fewer typos, or a template's last word could pass for one."""
    allowed = len(shorter) // (2 * _CHARACTERS_FOR_A_TYPO)
    if edits > allowed + len(longer) - len(shorter):
        return False
    shorter = f" {shorter} "
    longer = f" {longer} "
    found = fuzz.partial_ratio_alignment(shorter, longer)
    assert found is not None
    return OSA.distance(shorter, longer[found.dest_start : found.dest_end]) <= allowed


def _candidate_pairs(cores: list[str]) -> Iterator[NDArray[np.intp]]:
    """Neighbours when the texts are sorted by a band of hashes, for each band in turn.

    Ties are broken by the next hashes. So a text meets its likest partner even among thousands
    that share its template, and is never compared with all of those.
    """
    hashes = _min_hashes(cores)
    count = len(cores)
    found = []
    for start in range(0, _HASHES, _HASHES_IN_A_BAND):
        # Eight hashes of two bytes each make two keys.
        keys = hashes.take(range(start, start + 8), axis=1, mode="wrap").view(">u8")
        order = np.lexsort(keys.T[::-1])
        first = np.minimum(order[:-1], order[1:])
        second = np.maximum(order[:-1], order[1:])
        likely = (hashes[first] == hashes[second]).sum(axis=1) >= _FEWEST_EQUAL_HASHES
        found.append(first[likely] * count + second[likely])
    pairs = np.sort(np.concatenate(found))
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        yield np.column_stack(np.divmod(pairs[start : start + _PAIRS_AT_ONCE], count))


def _min_hashes(cores: list[str]) -> NDArray[np.uint16]:
    hashes = np.empty((len(cores), _HASHES), dtype=np.uint16)
    for start in range(0, len(cores), _TEXTS_AT_ONCE):
        part = slice(start, start + _TEXTS_AT_ONCE)
        digests = RMinHash.digests_from_token_sets(list(map(_shingles, cores[part])), _HASHES, 0)
        # The low bytes are enough to tell two hashes apart.
        hashes[part] = np.array(digests, dtype=np.uint32)
    return hashes


def _shingles(core: str) -> list[str]:
    """Runs of three characters, which a typo hardly changes. Further on, whole words will do."""
    start = core[:_CHARACTERS_IN_TRIGRAMS]
    trigrams = [start[place : place + 3] for place in range(max(1, len(start) - 2))]
    return trigrams + core[_CHARACTERS_IN_TRIGRAMS:_CHARACTERS_COMPARED].split()


def _components(pairs: list[tuple[int, int]], count: int) -> NDArray[np.intp]:
    if not pairs:
        return np.arange(count)
    # Slow to import, and a model that only predicts has no use for it.
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(pairs), dtype=bool), np.array(pairs).T), (count, count))
    return connected_components(links, directed=False)[1].astype(np.intp)
