import json
import os
from pathlib import Path

import pytest
import toy

import taxotune

GOLD = "subtask_a\n1\tA\n2\tB\n3\tA\nsubtask_b\n1\tA\tx\n2\tB\n3\tA\ty\n"


@pytest.fixture
def score(tmp_path):
    def scored(answers, gold=GOLD):
        for name, text in {"gold": gold, "answers": answers, "tree": "A\tx\nA\ty\nB\tz\n"}.items():
            (tmp_path / name).write_text(text)
        return taxotune.score(tmp_path / "gold", tmp_path / "answers", hierarchy=tmp_path / "tree")

    return scored


def test_answers_are_scored_by_the_official_rules(score):
    found = score("subtask_a\n1\tA\tA\tx\n2\tA\nsubtask_b\n1\tx\tnovel\n2\tB\n")
    a, b = found["subtask_a"], found["subtask_b"]
    assert (a["precision"], a["recall"]) == pytest.approx((1 / 2, 1 / 3))
    assert (b["precision"], b["recall"], b["consistency"]) == pytest.approx((1, 2 / 5, 2 / 3))
    assert "novel" in b["notes"][0]


def test_an_unknown_isbn_or_gold_label_names_its_line(score):
    with pytest.raises(taxotune.InputError, match="answers, line 3: the ISBN 9"):
        score("subtask_a\n1\tA\n9\tA\n")
    with pytest.raises(
        taxotune.InputError, match="gold, line 8: the hierarchy lacks the label 'w'"
    ):
        score(GOLD, gold=GOLD.replace("y", "w"))


def test_books_go_from_training_to_a_scored_answer_file(tmp_path):
    def book(isbn, row):
        topics = "".join(f'<topic d="{d}">{name}</topic>' for d, name in enumerate(row.labels[0]))
        return (
            f"<book>\n<title>t</title>\n<body>{row.text}</body>\n<categories><category>{topics}"
            f"</category></categories>\n<authors>A</authors>\n<isbn>{isbn}</isbn>\n</book>\n"
        )

    books = tmp_path / "books.txt"
    rows = [row for row in toy.rows() if row.labels != (("tech", "other"),)]
    books.write_text("".join(book(9780000 + i, row) for i, row in enumerate(rows)))
    (tmp_path / "c.yaml").write_text("family: ridge\ndata: books.txt\nmetadata: [authors, isbn]\n")
    taxotune.train(tmp_path / "c.yaml", tmp_path / "model")
    taxotune.predict(tmp_path / "model", books, tmp_path / "answers.txt")
    found = taxotune.score(books, tmp_path / "answers.txt")
    assert found["subtask_a"]["micro_f1"] == found["subtask_b"]["micro_f1"] == 1


@pytest.mark.skipif("TAXOTUNE_DATA" not in os.environ, reason="needs the GermEval files")
def test_the_official_scores_of_an_entrant():
    home = Path(os.environ["TAXOTUNE_DATA"], "germeval")
    arguments = ["gold.txt", "answers/comtravo.txt", "--hierarchy", "hierarchy.txt", "--json"]
    found = json.loads(toy.run("score", *arguments, cwd=home).stdout)
    assert [round(scores["micro_f1"], 6) for scores in found.values()] == [0.826923, 0.619588]


@pytest.mark.parametrize(
    ("gold", "answers"),
    [
        ("same,\nsame,a\nbye,b", [[], [["a"]], [["b"]]]),
        ("same,\nsame,a\nbye,b", [[["a"]], [["b"]]]),
        ("alone,a > x", [[["a"], ["a", "x"]]]),
    ],
)
def test_predictions_meet_their_own_rows(tmp_path, gold, answers):
    (tmp_path / "gold.csv").write_text(f"text,label\n{gold}\n")
    lines = [json.dumps({"labels": paths, "scores": [1] * len(paths)}) for paths in answers]
    (tmp_path / "answers.jsonl").write_text("\n".join(lines))
    assert taxotune.score(tmp_path / "gold.csv", tmp_path / "answers.jsonl")["accuracy"] == 1
