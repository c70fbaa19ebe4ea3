import pytest

from taxotune.corpus.hierarchy import read_hierarchy
from taxotune.corpus.options import DataOptions
from taxotune.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read(content, in_use=""):
        (tmp_path / "tree.txt").write_bytes(content.encode())
        return read_hierarchy(tmp_path / "tree.txt", DataOptions(), in_use)

    return read


def test_pairs_in_any_order(read):
    tree = read("\ufeffParent\tChild\r\nB\tC\r\n\r\nA\t b \r\nA\tB\r\nAlone\t\r\n")
    assert tree.nodes == (("A",), ("Alone",), ("A", "B"), ("A", "B", "C"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tb\nb\tc\nc\ta\n", "line 3: 'a' under 'c' makes a cycle"),
        ("a\ta\n", "line 1: .* cycle"),
        ("a\tx\nb\tx\n", "line 2: 'x' has two parents, 'b' here and 'a' on line 1"),
        ("a\tb\nb c\n", "line 2: write a parent, a tab"),
        ("a\tb\tc\n", "line 1: write a parent, a tab"),
        ("", "holds no pairs"),
    ],
)
def test_faults_name_the_line(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
