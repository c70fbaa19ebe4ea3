"""Rasa's training data for intents, such as `nlu.yml`."""

import os
import re
from collections.abc import Iterator
from typing import Any

from taxotune.datasets.formats.files import FilePath, read_bytes
from taxotune.datasets.formats.table import NumberedCells, Table
from taxotune.datasets.limits import check_table_size
from taxotune.errors import InputError, NoLabels

NLU_KEY = re.compile(r"""^["']?nlu["']?[ \t]*:[ \t]*(#.*)?\r?$""", re.MULTILINE)
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\s*\{[^\[\]]+\}\s*\])")


def is_rasa_file(path: FilePath) -> bool:
    if not os.path.isfile(os.path.expanduser(path)):
        return False
    # Without the zero bytes UTF-16 reads as ASCII, as the key does in any other encoding.
    return bool(NLU_KEY.search(read_bytes(path)[0].replace(b"\0", b"").decode("ascii", "ignore")))


def read_rasa(text: str, name: str) -> Table:
    import yaml

    class Loader(yaml.BaseLoader):
        def compose_node(self, parent: Any, index: Any) -> Any:
            # A few aliases can stand for more examples than memory holds.
            if self.check_event(yaml.AliasEvent):
                line = self.peek_event().start_mark.line + 1
                raise InputError(f"{name}, line {line}: an alias is not read. Write it out.")
            return super().compose_node(parent, index)

    # Nodes keep their lines, and an intent called "yes" or "no" keeps its name.
    try:
        documents = list(yaml.compose_all(text, Loader))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{name}, line {mark.line + 1}" if mark else name
        reason = getattr(error, "problem", None) or getattr(error, "reason", "nested too deeply")
        raise InputError(f"{place}: not valid YAML ({reason}). Correct it.") from None
    table = Table(name, ["text", "label"], [], {"format": "rasa"}, settled={"text", "label"})
    # Synonyms, lookup tables and patterns have examples too, but no intent.
    for entry in map(_fields, _entries(documents)):
        if "intent" in entry and "examples" in entry:
            table.records += _examples(entry["examples"], _scalar(entry["intent"]), table)
            check_table_size(len(table.records), 2, name)
    if not table.records:
        raise NoLabels(
            f"{name} has no intent with examples under `nlu:`. Of YAML files only Rasa's hold "
            "texts; a sweep file goes to `taxotune sweep`."
        )
    return table


def _entries(documents: list[Any]) -> Iterator[Any]:
    """Files that are joined end to end have the key `nlu` more than once."""
    pairs = (pair for one in documents if _is(one, "mapping") for pair in one.value)
    return (entry for key, value in pairs if _scalar(key) == "nlu" for entry in _items(value))


def _examples(node: Any, intent: str, table: Table) -> Iterator[NumberedCells]:
    for item in _items(node):
        text = _scalar(_fields(item).get("text", item)).strip()
        yield item.start_mark.line + 1, [_ENTITY.sub(r"\1", text), intent]
    first = node.start_mark.line + (2 if getattr(node, "style", None) == "|" else 1)
    for number, line in enumerate(_scalar(node).split("\n"), first):
        line = line.strip()
        if line.startswith("-"):
            yield number, [_ENTITY.sub(r"\1", line[1:].strip()), intent]
        elif line and not line.startswith("#"):
            table.flag("no dash", number, "as in Rasa, such a line is no example")


def _fields(node: Any) -> dict[str, Any]:
    return {_scalar(key): value for key, value in node.value} if _is(node, "mapping") else {}


def _items(node: Any) -> list[Any]:
    return node.value if _is(node, "sequence") else []


def _scalar(node: Any) -> str:
    return node.value if _is(node, "scalar") else ""


def _is(node: Any, kind: str) -> bool:
    return node is not None and node.id == kind
