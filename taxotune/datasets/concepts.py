"""A published taxonomy: concepts with ids, names and parents, and the tree that they make."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from taxotune.datasets.formats.table import brief, counted
from taxotune.datasets.label_map import Rule
from taxotune.datasets.limits import check_taxonomy_depth, check_taxonomy_size
from taxotune.datasets.taxonomy import LabelPath, Taxonomy
from taxotune.errors import InputError


@dataclass
class Concept:
    path: LabelPath
    """From its parent down: its name or, without parents, maybe its whole path."""
    parents: set[str] = field(default_factory=set)
    description: str = ""


Concepts = dict[str, Concept]
"""By id. One that begins with a space is made up, for a file that has none."""


@dataclass(frozen=True)
class Hierarchy:
    tree: Taxonomy
    ids: tuple[Rule, ...] = ()
    """From each id to its label, where the data gives labels by their ids."""
    descriptions: dict[LabelPath, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, concepts: Concepts, name: str, in_use: str) -> "Hierarchy":
        if not concepts:
            raise InputError(f"{name} holds no labels. Add them, or leave out --hierarchy.")
        check_taxonomy_size(len(concepts), name)
        paths = _paths(concepts, name)
        notes = []
        if torn := [key for key, one in concepts.items() if len(one.parents) > 1]:
            notes.append(
                f"{name} gives {counted(len(torn), 'label')} several parents, such as "
                f"{brief(paths[torn[0]][-1])}. Each stands under the one nearest the top, and of "
                "equals under the first by name."
            )
        names = {path[-1].casefold() for path in paths.values()}
        used = set(re.split(r"""[\s,;|"'\[\]]+""", in_use))
        ids: list[Rule] = []
        # Annif writes a URI in angle brackets.
        for form in ("{}", "<{}>"):
            own = {form.format(key): path for key, path in paths.items() if key[0] != " "}
            own = {key: path for key, path in own.items() if key.casefold() not in names}
            ids += [((key,), path) for key, path in own.items()] if used & own.keys() else []
        described = {
            paths[key]: one.description for key, one in concepts.items() if one.description
        }
        return cls(Taxonomy.from_paths(paths.values()), tuple(ids), described, notes)


def _paths(concepts: Concepts, name: str) -> dict[str, LabelPath]:
    """Level by level from the top, so that the shortest path to a concept is found first."""
    children = defaultdict(list)
    for key, concept in concepts.items():
        for parent in concept.parents:
            children[parent].append(key)
    level = {key: concept.path for key, concept in concepts.items() if not concept.parents}
    paths = dict(level)
    while level:
        check_taxonomy_depth(max(map(len, level.values())), name)
        above, level = sorted(level.items(), key=lambda pair: pair[1][::-1]), {}
        for parent, path in above:
            for key in (key for key in children[parent] if key not in paths):
                paths[key] = level[key] = path + concepts[key].path
    if lost := next((key for key in concepts if key not in paths), None):
        label = brief(concepts[lost].path[-1])
        raise InputError(f"{name}: {label} lies in or under a cycle. Remove one of its links.")
    return paths
