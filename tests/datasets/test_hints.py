"""A hint never leads to a wrong task."""

import csv
import os
import random
import shlex
import subprocess
from pathlib import Path

import pytest
import toy

import taxotune
from taxotune.datasets.reading import read_corpus
from taxotune.storage.keywords import options_with

CASES = Path(__file__).parent / "cases"
WORDS = ["my", "card", "was", "lost", "the", "parcel", "is", "late", "why", "no", "refund", "yet"]
NAMES = [
    ["billing", "login", "delivery", "other"],
    ["1", "2", "5", "17"],
    ["Trouble with signing in to an account", "Price", "The time that it takes to arrive", "Staff"],
]


def offered(file):
    """The readings that the refusal names, as options, and whether it recommends one."""
    with pytest.raises(taxotune.InputError) as refusal:
        taxotune.inspect(file)
    _, is_hint, hint = str(refusal.value).partition("Try: ")
    lines = [hint] if is_hint else str(refusal.value).splitlines()[1::2]
    return list(map(as_options, lines)), bool(is_hint)


def as_options(line):
    words = shlex.split(line)
    options = {"no_header": True} if words[0] == "--no-header" else {}
    words = words[len(options) :]
    for flag, value in zip(words[::2], words[1::2], strict=True):
        name = flag[2:].replace("-", "_")
        options[name] = [*options.get(name, []), value] if name in ("text", "label") else value
    return options


def task(file, options):
    return [(row.text, row.labels) for row in read_corpus(file, options_with(options)).rows]


def label_columns(shape, names, count, pick):
    """By name, the cells; and each row's true labels."""
    first = [names[row % len(names)] for row in range(count)]
    pick.shuffle(first)
    sets = [[name] for name in first]
    if shape in ("slots", "marks", "joined"):
        sets = [list({name, pick.choice([name, name, *names])}) for name in first]
        sets = [sorted(own) for own in sets]
    truth = [tuple((name,) for name in own) for own in sets]
    if shape == "levels":
        above = ["top a" if names.index(name) < 2 else "top b" for name in first]
        return {"area": above, "kind": first}, [(pair,) for pair in zip(above, first, strict=True)]
    if shape == "slots":
        return {f"tag{n + 1}": [[*own, ""][n] for own in sets] for n in range(2)}, truth
    if shape == "marks":
        yes, no = pick.choice([("1", "0"), ("1", ""), ("x", ""), ("TRUE", "FALSE")])
        return {name: [yes if name in own else no for own in sets] for name in names}, truth
    if shape == "annotators":
        people = pick.choice([["A1", "A2", "A3"], ["ann", "bo", "cy"]])
        erring = [pick.choice([*people, None, None]) for _ in first]
        pairs = list(zip(first, erring, strict=True))
        return {
            p: [pick.choice(names) if who == p else x for x, who in pairs] for p in people
        }, truth
    separator = pick.choice("|;")
    return {pick.choice(["queue", "Category", "y"]): [separator.join(own) for own in sets]}, truth


@pytest.mark.parametrize("shape", ["one", "joined", "levels", "slots", "marks", "annotators"])
def test_any_hint_yields_the_true_task_and_any_list_holds_it(shape, tmp_path):
    hints = 0
    for seed in range(40):
        pick = random.Random(seed)
        count = pick.randrange(24, 60)
        texts = [
            " ".join([*pick.choices(WORDS, k=pick.randrange(2, 9)), f"n{i}"]) for i in range(count)
        ]
        columns, labels = label_columns(shape, pick.choice(NAMES), count, pick)
        others = {
            "id": range(100, 100 + count),
            "case": range(count),
            "created": [f"2024-03-{pick.randrange(10, 29)}" for _ in texts],
            "region": pick.choices(["north", "south", "west"], k=count),
            "source": ["web"] * count,
            "reply": [f"Dear customer {i}, thank you for writing to us" for i in range(count)],
        }
        name = pick.choice(["answer", "Body", "What could we have done better for you?"])
        blocks = [{name: texts}, columns]
        blocks += [{one: others[one]} for one in pick.sample(sorted(others), pick.randrange(3))]
        pick.shuffle(blocks)
        table = {name: cells for block in blocks for name, cells in block.items()}
        has_header = shape != "one" or pick.random() < 0.6
        with open(file := tmp_path / f"{seed}.csv", "w", newline="") as stream:
            rows = [list(table)] * has_header + list(zip(*table.values(), strict=True))
            csv.writer(stream, delimiter=pick.choice(",\t")).writerows(rows)
        readings, is_hint = offered(file)
        hints += is_hint
        assert list(zip(texts, labels, strict=True)) in [task(file, one) for one in readings], seed
    assert hints >= 15


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("survey_code_columns.csv", ["1", "2", "5"]),
        (
            "survey_long_theme_names.csv",
            ["Billing", "Trouble with signing in to an account", "Delivery"],
        ),
    ],
)
def test_columns_named_by_numbers_or_phrases_are_a_header(name, labels):
    (reading,), is_hint = offered(CASES / name)
    assert is_hint and reading["label"] == labels and "no_header" not in reading


def test_a_hint_shows_what_it_would_read():
    says = r"18 rows with 3 labels \(one a text\), such as 'charged twice' labelled 'billing'"
    with pytest.raises(taxotune.InputError, match=says):
        taxotune.inspect(CASES / "luis_app.json")


def test_of_two_plausible_readings_neither_is_chosen():
    readings, is_hint = offered(CASES / "annotator_columns.csv")
    assert (readings, is_hint) == ([{"label": ["Gold"]}, {"label": ["A1", "A2", "A3"]}], False)


@pytest.mark.parametrize("content", ["text\nein Bär\nzwei Bären\n", "ein Bär, ja\nzwei Bären\n"])
def test_inspect_takes_a_file_with_no_labels_and_an_ascii_terminal(content, tmp_path):
    (file := tmp_path / "texts.txt").write_text(content)
    found = taxotune.inspect(file)
    assert (found["rows"], found["labels"]) == (2, [])
    assert any(problem.startswith("There are no labels") for problem in found["problems"])
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(toy.command("inspect", file), env=ascii_only, capture_output=True)
    assert rb"B\xe4r" in done.stdout and done.returncode == 0
