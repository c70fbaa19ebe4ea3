import io
import json

import pandas as pd
from rich.console import Console

from taxotune.cli.views.inspection import show_inspection
from taxotune.datasets.inspection import inspect_source
from taxotune.datasets.options import DataOptions


def frame(*rows):
    return pd.DataFrame(rows, columns=["text", "label"])


def shown(source):
    stream = io.StringIO()
    show_inspection(inspect_source(source, DataOptions()), Console(file=stream, width=100))
    return stream.getvalue()


def test_figures_and_problems(tmp_path):
    file = tmp_path / "train.csv"
    file.write_text("Text;label\none;b\nOne ;a > x\ntwo words;a > x|a > y\nno label;\n")
    found = inspect_source(file, DataOptions(), frame(("ONE", "B"), ("new", "a > z"), ("", "b")))
    assert json.loads(json.dumps(found)) == found
    assert (found["rows"], found["skipped"]) == (3, {"no label": 1})
    assert (found["labels_per_level"], found["multi_label"]) == ([2, 2], True)
    assert found["read_as"]["delimiter"] == ";"
    assert found["read_as"]["columns"] == {"text": ["Text"], "label": ["label"]}
    counts = [("/".join(label["path"]), label["count"]) for label in found["labels"]]
    assert counts == [("a", 2), ("a/x", 2), ("a/y", 1), ("b", 1)]
    assert found["text_words"] == {"min": 1, "median": 1, "p95": 2, "max": 2}
    starts = [
        "Skipped 1 row: no label",
        "Duplicates: 1 row",
        "Conflicting labels: 1 text",
        "Rare labels: 4 of 4",
        "Test file: Skipped 1 row: no text",
        "Overlap: 1 of 2",
        "Unseen in training, so always missed: 1 test label ('z')",
    ]
    for problem, start in zip(found["problems"], starts, strict=True):
        assert problem.startswith(start)


def test_a_near_twin_is_named_and_not_called_rare():
    labels = ["billing"] * 5 + ["billing.", "ｂｉｌｌｉｎｇ"] + ["C", "C++", "A", "A-"] * 5
    (problem,) = inspect_source(frame(*enumerate(labels)), DataOptions())["problems"]
    assert "'billing.' (1) and 'billing' (5); 'ｂｉｌｌｉｎｇ' (1) and 'billing' (5)." in problem


def test_clean_data_has_no_problems():
    found = inspect_source(
        frame(*((f"t{i}", "a > b" if i % 2 else "c") for i in range(10))), DataOptions()
    )
    assert (found["problems"], found["multi_label"]) == ([], False)


def test_the_view_prints_users_words_literally():
    output = shown(frame(("[/bold] :smile: \x1b[2J", "[red]x"), ("y", "[/]")))
    assert "[/bold] :smile:" in output and "[red]x" in output and "\x1b" not in output


def test_the_view_of_many_labels_fits_a_few_screens():
    output = shown(frame(*((f"t{i}", f"l{i}") for i in range(629))))
    assert "604 more" in output and output.count("\n") < 70
