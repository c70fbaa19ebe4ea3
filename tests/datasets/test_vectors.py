import gzip

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from taxotune.datasets.vectors import check_vectors, read_vectors
from taxotune.errors import InputError

CLEAN = "the 0.5 -1\nAnn_Lee 2 3e-1\nThe 9 9\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        f"3 2\n{CLEAN}".replace("\n", " \n").encode(),
        CLEAN.replace(" ", "\t").replace("_", " ").replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        gzip.compress(CLEAN.replace(" ", "  ").encode()),
    ],
    ids=["glove", "fasttext", "spreadsheet", "packed"],
)
def test_each_way_to_save_gives_the_same_vectors(tmp_path, content):
    file = tmp_path / "v"
    file.write_bytes(content)
    keys, vectors = read_vectors(file)
    assert keys == ["the", "ann lee"]
    np.testing.assert_allclose(vectors, [[0.5, -1], [2, 0.3]])
    assert read_vectors(file, {"ann lee", "other"})[0] == ["ann lee"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(
        st.text("abü1.,", min_size=1), st.tuples(*[st.floats(-9, 9, width=32)] * 3), min_size=1
    )
)
def test_what_is_written_is_read(tmp_path, entries):
    lines = [" ".join([name, *map(str, vector)]) for name, vector in entries.items()]
    file = tmp_path / "v"
    file.write_text("\n".join(lines), encoding="utf-8")
    keys, vectors = read_vectors(file)
    assert dict(zip(keys, map(tuple, vectors.tolist()), strict=True)) == entries


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no vectors"),
        (b"M\xfcller 0.1 0.2\n", "line 1: this is not UTF-8"),
        (b"a,0.1,0.2\n", "line 1: .* spaces or tabs"),
        (b"a 0.1 0.2\nb 0.1\n", "line 2: .* 2 numbers"),
        (b"a 0.1 0.2\nb 0.1 0.2 0.3\n", "line 2: .* 2 numbers"),
        (b"a 0.1 0.2\nb 0.1 nan\n", "line 2: 'nan' is no number"),
        (b"\xba\x16O/\x0c\x00\x00\x00,\x01", "take the .vec file"),
    ],
)
def test_a_bad_file_is_named_with_its_line(tmp_path, content, message):
    file = tmp_path / "v"
    file.write_bytes(content)
    with pytest.raises(InputError, match=message):
        check_vectors(file)
