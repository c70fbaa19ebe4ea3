"""Finding a label in a tree by the end of its path."""

from taxotune.datasets.formats.table import brief
from taxotune.datasets.taxonomy import LabelPath, Taxonomy, caseless, display
from taxotune.errors import InputError


class HierarchyIndex:
    """Looks a node up by its whole path, or by the end of it, such as the bare name."""

    def __init__(self, hierarchy: Taxonomy) -> None:
        self._endings = {caseless(node): node for node in hierarchy.nodes}
        self._rivals: dict[LabelPath, LabelPath] = {}
        for node in hierarchy.nodes:
            for ending in (caseless(node[start:]) for start in range(1, len(node))):
                first = self._endings.setdefault(ending, node)
                if first != node and len(first) > len(ending):
                    self._rivals[ending] = node

    def complete(self, path: LabelPath) -> LabelPath:
        """The path from the top, with the given names still spelt as given."""
        whole = self.find(path)
        if whole is None:
            known = self._endings.get(caseless(path[-1:]))
            hint = f" It has {display(known)!r}." if known else ""
            raise InputError(
                f"the hierarchy lacks the label {brief(display(path), 120)}.{hint} "
                "Correct the label, or add it to the hierarchy."
            )
        return whole

    def find(self, path: LabelPath) -> LabelPath | None:
        node = self._endings.get(caseless(path))
        if node is None:
            return None
        if rival := self._rivals.get(caseless(path)):
            raise InputError(
                f"the label {brief(display(path), 120)} may be {display(node)!r} or "
                f"{display(rival)!r}. Write more of its path."
            )
        return node[: len(node) - len(path)] + path
