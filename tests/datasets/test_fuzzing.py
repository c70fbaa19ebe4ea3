"""Whatever a file holds, the outcome is rows or an InputError that names it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taxotune.datasets.formats.germeval import read_answers
from taxotune.datasets.hierarchy import read_hierarchy
from taxotune.datasets.inspection import inspect_source
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_inputs
from taxotune.errors import InputError

SEEDS = {
    "books.txt": '<book a="1">\n<title>T &amp; U</title>\n<body>B</body><categories><category>'
    '<topic d="0">A & B</topic><topic d="1">C</topic></category></categories></book>\n' * 2,
    "fast.txt": "__label__a __label__b>c some text\n__label__a more\n",
    "table.csv": 'text,label\n"x, y",a|b\nz,"[\'a\', 1.5]"\n',
    "lines.jsonl": '{"text": "x", "label": ["a"]}\n{"text": "y", "label": 1}\n',
    "tasks.json": '[{"data": {"t": "x"}, "annotations": [{"result": [{"from_name": "q", '
    '"value": {"taxonomy": [["a", "b"]]}}]}]}]',
    "nlu.yml": "nlu:\n- intent: a\n  examples: |\n    - [x](e)\n- intent: b\n  examples: [text: y]",
    "answers.txt": "subtask_a\n1\ta\nsubtask_b\n1\ta\tb\n",
}
PIECES = [
    *"<>&\"'[]{}|,;\t\n\r\0\\ ",
    "<book>",
    "</book>",
    "<topic>",
    "<title/>",
    "</category>",
    "&#0;",
    "&#xd800;",
    "__label__",
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 999), st.integers(0, 20), st.sampled_from(PIECES) | st.text(max_size=3)
    ),
    max_size=5,
)
READERS = [
    lambda file: inspect_source(file, DataOptions()),
    lambda file: read_inputs(file, DataOptions()),
    read_answers,
    lambda path: read_hierarchy(path, DataOptions()),
]


@pytest.mark.parametrize("name", SEEDS)
@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(edits=EDITS)
def test_edited_files(tmp_path_factory, name, edits):
    content = SEEDS[name]
    for position, removed, inserted in edits:
        position %= len(content) + 1
        content = content[:position] + inserted + content[position + removed :]
    file = tmp_path_factory.getbasetemp() / name
    file.write_bytes(content.encode())
    for read in READERS:
        try:
            read(file)
        except InputError as error:
            assert name in str(error)
