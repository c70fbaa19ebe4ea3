"""The book files and answer files of GermEval 2019, task 1.

Book files look like XML and are not: they hold bare ampersands and may lack a root element.
"""

import html
import re
from collections.abc import Iterator, Sequence

from taxotune.datasets.formats.files import FilePath, numbered_lines, read_bytes, read_text
from taxotune.datasets.formats.table import Table, as_text, brief
from taxotune.datasets.spelling import tidy
from taxotune.datasets.taxonomy import LabelPath
from taxotune.errors import InputError

SUBTASKS = ("subtask_a", "subtask_b")
_FIELDS = ("title", "body", "authors", "published", "isbn", "copyright", "url")
_PARENTS = dict.fromkeys(_FIELDS, "book") | {
    "book": "",
    "categories": "book",
    "category": "categories",
    "topic": "category",
}
_TAG = re.compile(rf"<(/?)({'|'.join(_PARENTS)})(\s[^<>]*|/)?>")
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")
_DEPTH = re.compile(r"""\bd\s*=\s*["']?([0-9]{1,9})""")


def read_books(text: str, name: str) -> Table:
    table = Table(name, [*_FIELDS, "label"], [], {"format": "germeval"}, text=("title", "body"))
    fields: dict[str, str] = {}
    paths: list[list[str]] = []
    topics: list[tuple[int, str]] = []
    for line, tag, attributes, content in _elements(text, table):
        if tag == "topic":
            depth = _DEPTH.search(attributes)
            topics.append((int(depth[1]) if depth else len(topics), _unescape(content)))
        elif tag == "category":
            if sorted(depth for depth, _ in topics) != list(range(len(topics))):
                raise InputError(
                    f"{table.place(line)}: a <category> is one path. "
                    'Give it one <topic> for each level: d="0", d="1" and so on.'
                )
            paths.append([topic for _, topic in sorted(topics)])
            topics = []
        elif tag in fields:
            raise InputError(f"{table.place(line)}: a second <{tag}> in one book. Remove one.")
        elif tag == "categories":
            fields[tag] = as_text(paths)
            paths = []
        elif tag == "book":
            table.records.append((line, [fields.get(f, "") for f in (*_FIELDS, "categories")]))
            fields = {}
        else:
            fields[tag] = _unescape(content)
    return table


def _elements(text: str, table: Table) -> Iterator[tuple[int, str, str, str]]:
    """The line, name, attributes and content of each element, as it closes."""
    opened: list[tuple[int, re.Match[str]]] = []
    line = 1
    position = 0
    for tag in _TAG.finditer(text):
        line += text.count("\n", position, tag.start())
        position = tag.start()
        closes, name, attributes = tag.groups("")
        inside = opened[-1][1][2] if opened else ""
        if inside != (name if closes else _PARENTS[name]):
            where = f"inside <{inside}>" if inside else "outside a <book>"
            raise InputError(
                f"{table.place(line)}: <{closes}{name}> {where}. Add the missing tag before it."
            )
        if closes:
            start_line, start = opened.pop()
            yield start_line, name, start[3] or "", text[start.end() : tag.start()]
        elif attributes.endswith("/"):
            yield line, name, attributes, ""
        else:
            opened.append((line, tag))
    if opened:
        line, tag = opened[-1]
        raise InputError(f"{table.place(line)}: <{tag[2]}> never closes. Complete the file.")


def _unescape(content: str) -> str:
    if content.startswith("<![CDATA[") and content.endswith("]]>"):
        return content[9:-3]
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), content)


def is_answer_file(path: FilePath) -> bool:
    # Without the zero bytes, UTF-16 reads as ASCII.
    start = read_bytes(path)[0][:200].replace(b"\0", b"")
    return re.match(rb"\W*subtask_[ab][ \t]*(\r|\n|$)", start, re.IGNORECASE) is not None


def read_answers(path: FilePath) -> dict[str, dict[str, list[str]]]:
    """Subtask name -> ISBN -> label names."""
    answers: dict[str, dict[str, list[str]]] = {}
    books = None
    for number, line in numbered_lines(read_text(path)):
        isbn, *labels = map(tidy, line.split("\t"))
        place = f"{path}, line {number}"
        if isbn.lower() in SUBTASKS:
            books = answers.setdefault(isbn.lower(), {})
        elif not line.strip():
            continue
        elif books is None:
            raise InputError(f"{place}: start an answer file with a line subtask_a or subtask_b.")
        elif len(isbn.split()) != 1:
            raise InputError(f"{place}: write an ISBN, then its labels, separated by tabs.")
        elif isbn in books:
            raise InputError(f"{place}: ISBN {brief(isbn)} is repeated. Give each book one line.")
        else:
            books[isbn] = [label for label in labels if label]
    return answers


def format_answers(isbns: Sequence[str], label_sets: Sequence[Sequence[LabelPath]]) -> str:
    """Both subtasks, from label sets that are closed under ancestors."""
    lines = []
    for subtask, top_only in zip(SUBTASKS, (True, False), strict=True):
        lines.append(subtask)
        for isbn, paths in zip(isbns, label_sets, strict=True):
            names = dict.fromkeys(path[-1] for path in paths if len(path) == 1 or not top_only)
            lines.append("\t".join([isbn.strip(), *names]))
    return "\n".join(lines) + "\n"
