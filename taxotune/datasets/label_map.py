"""Labels that were renamed or merged. A label takes all that is under it along."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from taxotune.datasets.formats.detection import Source, read_table
from taxotune.datasets.formats.table import brief
from taxotune.datasets.label_cells import split_path
from taxotune.datasets.limits import check_taxonomy_depth
from taxotune.datasets.options import DataOptions
from taxotune.datasets.taxonomy import LabelPath, Taxonomy, caseless, display
from taxotune.datasets.tree_index import HierarchyIndex
from taxotune.errors import InputError

Rule = tuple[LabelPath, LabelPath]
"""From a label, to a label."""

_COLUMNS = DataOptions(text=("from",), label="to")


@dataclass(frozen=True)
class LabelMap:
    rules: tuple[Rule, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.rules)

    def __call__(self, path: LabelPath) -> LabelPath:
        """Chains are followed to their end, so a label that is mapped already stays as it is."""
        return _followed(path, self._targets) if self.rules else path

    @cached_property
    def _targets(self) -> dict[LabelPath, LabelPath]:
        return _by_source(self.rules, final=[target for _, target in self.rules])

    @classmethod
    def from_json(cls, saved: Iterable[list[list[str]]]) -> "LabelMap":
        return cls(tuple((tuple(source), tuple(target)) for source, target in saved))

    def after(self, earlier: "LabelMap") -> "LabelMap":
        """Both maps as one. Where they disagree, or this one undoes the other, this one counts."""
        decided = {caseless(path) for rule in self.rules for path in rule}
        kept = [rule for rule in earlier.rules if caseless(rule[0]) not in decided]
        return LabelMap((*((source, self(target)) for source, target in kept), *self.rules))

    def applied_to(self, tree: Taxonomy) -> Taxonomy:
        return Taxonomy.from_paths(map(self, tree.nodes)) if self.rules else tree

    def within(self, tree: Taxonomy) -> "LabelMap":
        """With whole paths, where a rule gives only the end of one, such as a bare name."""
        if not self.rules:
            return self
        index = HierarchyIndex(tree)
        rules = []
        typed_whole = []
        try:
            for source, _ in self.rules:
                whole_source = index.find(source) or source
                target = self(source)
                above = whole_source[: len(whole_source) - len(source)]
                whole_target = _whole_target(target, above, tree, index)
                rules.append((whole_source, whole_target))
                if whole_target == target:
                    typed_whole.append(target)
            # A label that is renamed in its place follows its parent, which may be renamed too.
            targets = _by_source(rules, final=typed_whole)
            return LabelMap(tuple((source, _followed(source, targets)) for source, _ in rules))
        except InputError as error:
            raise InputError(f"--label-map: {error}") from None


def read_label_map(source: Source, options: DataOptions) -> LabelMap:
    table = read_table(source, replace(_COLUMNS, encoding=options.encoding), labelled=True)
    if not (table.has("from") and table.has("to")):
        listed = ", ".join(brief(name, 40) for name in table.columns[:10])
        raise InputError(f"{table.name} needs the columns from and to. It has: {listed}.")
    positions = table.position("from"), table.position("to")
    targets: dict[LabelPath, LabelPath] = {}
    numbered_rules: list[tuple[int, Rule]] = []
    for number, cells in table.records:
        old, new = (cells[position].strip() for position in positions)
        if not (old or new) or cells == table.columns:
            continue
        if not (old and new):
            raise InputError(f"{table.place(number)}: fill in both from and to.")
        rule = split_path(old, options), split_path(new, options)
        check_taxonomy_depth(max(map(len, rule)), table.place(number))
        with table.at(number):
            _add(rule, targets)
        numbered_rules.append((number, rule))
    if not numbered_rules:
        raise InputError(f"{table.name} maps no label. Add rows of from and to.")
    label_map = LabelMap(tuple(dict.fromkeys(rule for _, rule in numbered_rules)))
    for number, (old_path, _) in numbered_rules:
        with table.at(number):
            label_map(old_path)
    return label_map


def _whole_target(
    target: LabelPath, above: LabelPath, tree: Taxonomy, index: HierarchyIndex
) -> LabelPath:
    """A sibling, or else any label that ends so. A new bare name keeps the old one's place."""
    if above + target in tree:
        return above + target
    return index.find(target) or (above + target if len(target) == 1 else target)


def _add(rule: Rule, targets: dict[LabelPath, LabelPath]) -> None:
    source, target = rule
    earlier = targets.setdefault(caseless(source), target)
    if caseless(earlier) != caseless(target):
        raise InputError(
            f"{brief(display(source))} is mapped to both {brief(display(earlier))} and "
            f"{brief(display(target))}, which is a conflict. Keep one."
        )


def _by_source(rules: Iterable[Rule], final: Iterable[LabelPath]) -> dict[LabelPath, LabelPath]:
    """The `final` paths stay as they are, unless a rule of their own moves them."""
    targets: dict[LabelPath, LabelPath] = {}
    for rule in rules:
        _add(rule, targets)
    return {caseless(path): path for path in final} | targets


def _followed(path: LabelPath, targets: dict[LabelPath, LabelPath]) -> LabelPath:
    """At each step, the rule for the longest beginning of the path counts."""
    used: dict[LabelPath, None] = {}
    while True:
        beginnings = (caseless(path[:depth]) for depth in range(len(path), 0, -1))
        source = next((one for one in beginnings if one in targets), None)
        if source is None:
            return path
        path = targets[source] + path[len(source) :]
        if caseless(targets[source]) == source:
            return path
        if source in used:
            names = " to ".join(brief(display(one)) for one in [*used, source][-5:])
            raise InputError(f"the map has a cycle, {names}. Remove one of its rows.")
        used[source] = None
