"""Lists and objects inside cells, and the dotted names that reach into them."""

import ast
import json
import re
import warnings
from typing import Any

from taxotune.datasets.formats.json_records import DECODER
from taxotune.datasets.formats.table import Numeral, Table, as_text
from taxotune.datasets.limits import MAX_TEXT_CHARACTERS
from taxotune.datasets.spelling import match_key

_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)(\s+(?=['"]))?""")
_SPACED_NUMBERS = re.compile(r"\[(\s*+-?[0-9.]++)++\s*+\]")
_LIST_START = re.compile(r"""\[\s*["'{\]]""")
_MISSING: Any = object()


def parse_nested(cell: str) -> Any:
    """A list or an object as JSON, Python or NumPy print it; `None` for any other cell."""
    cell = cell.strip()
    if not cell.startswith(("[", "{", "(")):
        return None
    if _SPACED_NUMBERS.fullmatch(cell):
        return list(map(Numeral, cell[1:-1].split()))
    try:
        try:
            value = DECODER.decode(cell)
        except json.JSONDecodeError:
            value = _parse_python(cell[:MAX_TEXT_CHARACTERS])
    # Python's parser raises MemoryError for deep nesting.
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, list | dict) else None


def _parse_python(cell: str) -> Any:
    # NumPy prints arrays without commas, and Python would join the neighbouring strings.
    source = _QUOTED.sub(lambda quoted: quoted[1] + ("," if quoted[2] else ""), cell)
    lines = source.encode().splitlines()

    def value(node: Any) -> Any:
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            return [value(item) for item in node.elts]
        if isinstance(node, ast.Dict):
            return dict(zip(map(value, node.keys), map(value, node.values), strict=True))
        # As in np.int64(3) and array(['a'], dtype=object).
        if isinstance(node, ast.Call) and len(node.args) == 1:
            return value(node.args[0])
        literal = ast.literal_eval(node)
        if type(literal) in (int, float):
            return Numeral(lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode())
        return literal if isinstance(literal, bool | None) else as_text(literal)

    with warnings.catch_warnings(action="ignore"):
        return value(ast.parse(source, mode="eval").body)


def as_prose(cell: str) -> str:
    """A list of tokens joined by spaces, and a dialogue's turns by line breaks."""
    items = parse_nested(cell) if _LIST_START.match(cell) else None
    if not isinstance(items, list):
        return cell
    if all(type(item) is str for item in items):
        return " ".join(items)
    turns = [item.get("text") for item in objects_in(items)]
    return "\n".join(map(str, turns)) if len(turns) == len(items) and None not in turns else cell


def values_of(table: Table, column: str) -> list[Any]:
    return list(map(parse_nested, table.cells_of(column)))


def first_value(table: Table, column: str) -> Any:
    """The first list or object in a column that is not empty, or `None`."""
    cells = table.cells_of(column) if table.has(column) else []
    return parse_nested(next((cell for cell in cells if cell.strip() not in ("", "[]", "{}")), ""))


def objects_in(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def find_field(table: Table, name: str) -> int:
    """The position of a column, or -1. A nested field, such as `data.text`, becomes a column."""
    if table.has(name):
        return table.position(name)
    for dotted in (name, *(f"{parent}.{name}" for parent in table.parents)):
        for column in table.columns:
            if dotted.casefold().startswith(f"{column.casefold()}."):
                steps = dotted[len(column) + 1 :].split(".")
                found = [_look_up(value, steps) for value in values_of(table, column)]
                if any(value is not _MISSING for value in found):
                    cells = ["" if value is _MISSING else as_text(value) for value in found]
                    return table.put_column(name, cells)
    return -1


def _look_up(value: Any, steps: list[str]) -> Any:
    """A number picks an item of a list, and a name is looked up in each item."""
    if not steps:
        return value
    if isinstance(value, dict):
        keys = {match_key(str(key)): key for key in value}
        key = steps[0] if steps[0] in value else keys.get(match_key(steps[0]))
        return _MISSING if key is None else _look_up(value[key], steps[1:])
    if not isinstance(value, list):
        return _MISSING
    if steps[0].isdecimal():
        index = int(steps[0])
        return _look_up(value[index], steps[1:]) if index < len(value) else _MISSING
    looked_up = (_look_up(item, steps) for item in value)
    found = [inner for inner in looked_up if inner is not _MISSING]
    if len(found) < 2:
        return found[0] if found else _MISSING
    return [item for inner in found for item in (inner if isinstance(inner, list) else [inner])]
