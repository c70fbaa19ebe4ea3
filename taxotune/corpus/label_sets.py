"""Brings the labels of all rows into one tree, with one spelling for each node."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from taxotune.corpus.formats.table import brief, counted
from taxotune.corpus.taxonomy import LabelPath, Taxonomy, caseless, display, with_ancestors
from taxotune.errors import InputError


class HierarchyIndex:
    """Looks a node up by its whole path, or by the end of it, such as the bare name."""

    def __init__(self, hierarchy: Taxonomy) -> None:
        self._endings = {caseless(node): node for node in hierarchy.nodes}
        for node in hierarchy.nodes:
            for start in range(1, len(node)):
                self._endings.setdefault(caseless(node[start:]), node)

    def complete(self, path: LabelPath) -> LabelPath:
        """The path from the top, with the given names still spelt as given."""
        node = self._endings.get(caseless(path))
        if node is None:
            known = self._endings.get(caseless(path[-1:]))
            hint = f" It has {display(known)!r}." if known else ""
            raise InputError(
                f"the hierarchy lacks the label {brief(display(path), 120)}.{hint} "
                "Correct the label, or add it to the hierarchy."
            )
        return node[: len(node) - len(path)] + path


def unify_case(
    counts: Mapping[LabelPath, int], hierarchy: Taxonomy | None
) -> tuple[dict[LabelPath, LabelPath], list[str]]:
    """Each path in the hierarchy's spelling, or else the commonest, and notes on what changed."""
    votes: defaultdict[LabelPath, Counter[str]] = defaultdict(Counter)
    for path, count in counts.items():
        for node in with_ancestors([path]):
            votes[caseless(node)][node[-1]] += count
    chosen = {key: max(sorted(names), key=names.__getitem__) for key, names in votes.items()}
    chosen |= {caseless(node): node[-1] for node in (hierarchy.nodes if hierarchy else ())}
    respelt = {
        path: tuple(chosen[caseless(path[:depth])] for depth in range(1, len(path) + 1))
        for path in counts
    }
    changes = sorted({(n, chosen[key]) for key in votes for n in votes[key] if n != chosen[key]})
    if not changes:
        return respelt, []
    examples = ", ".join(f"{brief(old)} as {brief(new)}" for old, new in changes[:5])
    merged = counted(len(changes), "label spelling")
    return respelt, [f"Merged {merged} that only letter case sets apart: read {examples}."]


def deepest(paths: Iterable[LabelPath]) -> tuple[LabelPath, ...]:
    unique = set(paths)
    return tuple(sorted(unique - with_ancestors(path[:-1] for path in unique)))
