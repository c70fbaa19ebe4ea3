"""Each tool's export in the variety that its makers describe."""

import json

import pandas as pd
import pytest

from taxotune.datasets.reading import read_corpus, read_inputs
from taxotune.datasets.taxonomy import display
from taxotune.errors import InputError
from taxotune.storage.keywords import options_with


def read(records, **options):
    corpus = read_corpus(records, options_with(options))
    return [(row.text, "|".join(map(display, row.labels))) for row in corpus.rows], corpus


def rows_of(records, **options):
    return read(records, **options)[0]


def choice(*names, question="topic", **value):
    return {"from_name": question, "type": "choices", "value": {"choices": names, **value}}


def task(text, *annotations):
    listed = [one if isinstance(one, dict) else {"result": one} for one in annotations]
    return {"id": 1, "data": {"ref": "x", "review": text}, "annotations": listed}


def test_label_studio_annotators():
    a = [choice("a")]
    b = [choice("b")]
    both = [choice("a", "b")]
    rows, corpus = read(
        [
            task("the majority", a, b, b),
            task("tie", a, b),
            task("overlap", a, both),
            task("truth", a, a, {"result": b, "ground_truth": True}),
            task("cancelled", {"result": a, "was_cancelled": True}),
            task("span", [choice("a", start=0, end=2), choice("b")]),
            task("predicted") | {"predictions": [{"result": a}]},
        ]
    )
    assert rows == [("the majority", "b"), ("overlap", "a"), ("truth", "b"), ("span", "b")]
    assert corpus.skipped == {"annotators disagree": 1, "no label": 2}
    assert "disagree on 2 rows" in corpus.notes[-1]


def test_label_studio_questions():
    tasks = [task("the text", [choice("a"), choice("x", question="mood")])] * 3
    with pytest.raises(
        InputError, match=r"questions 'topic', 'mood'.*--label topic or --label mood"
    ):
        read(tasks)
    assert rows_of(tasks, label="Mood")[0] == ("the text", "x")
    assert rows_of(tasks, label=["topic", "mood"], text="ref")[0] == ("x", "a|x")
    assert rows_of(tasks, levels="topic,mood", text="data.review")[0] == ("the text", "a > x")
    with pytest.raises(InputError, match="no labels that a person gave"):
        read([task("x", [{"value": {"start": 0, "end": 1, "labels": ["a"]}}])])


def test_label_studio_csv_has_a_row_for_each_annotation(tmp_path):
    path = json.dumps([{"taxonomy": [["a", "b"]]}])
    given = [(1, path), (1, "c"), (1, path), (2, "c"), (3, ""), (4, '{"choices": ["c", "d"]}')]
    rows = [
        {"annotation_id": n, "annotator": n % 2, "id": key, "body": f"text {key}", "q": cell}
        for n, (key, cell) in enumerate(given)
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "a.csv", index=False)
    found = dict(rows_of(tmp_path / "a.csv"))
    assert found == {"text 1": "a > b", "text 2": "c", "text 3": "", "text 4": "c|d"}


def test_in_label_studios_csv_an_imported_label_does_not_hide_the_answers():
    rows = [
        {"annotation_id": n, "annotator": 1, "id": n, "label": "old", "text": f"t{n}", "topic": t}
        for n, t in enumerate("abab", 1)
    ]
    with pytest.raises(InputError, match="--label topic or --label label"):
        read(rows)
    still_open = rows[0] | {"annotation_id": "", "annotator": "", "id": 9, "topic": ""}
    assert [label for _, label in rows_of([*rows, still_open])] == list("abab")


def test_label_studio_empty_and_rejected_annotations():
    a = [choice("a")]
    rows, corpus = read(
        [
            task("none applies", []),
            task("one tick", a, [], []),
            task("skipped", {"result": [], "was_cancelled": True}),
            task("rejected", {"result": a, "reviews": [{"accepted": False}]}),
            task(
                "mended", {"result": a, "reviews": [{"accepted": False}], "last_action": "updated"}
            ),
        ]
    )
    assert rows == [("none applies", ""), ("one tick", ""), ("mended", "a")]
    assert corpus.skipped == {"no label": 1, "rejected by a reviewer": 1}
    assert "disagree on 1 row" in corpus.notes[-2] and "chose nothing" in corpus.notes[-1]


def test_label_studio_reads_the_field_that_was_shown_and_no_addresses():
    def tasks(shown="x", **data):
        return [task("", [choice("a") | {"to_name": shown}]) | {"data": data}]

    turns = [{"author": "A", "text": "my card is lost"}, {"author": "B", "text": "since when"}]
    assert rows_of(tasks(dialogue=turns, agent="Bo")) == [("my card is lost\nsince when", "a")]
    fields = {"short": "the short one here", "long": "a much longer field than the other"}
    assert rows_of(tasks("short", **fields)) == [("the short one here", "a")]
    with pytest.raises(InputError, match=r"(?s)Choose a reading.*--text data\.long.*data\.short"):
        read(tasks(**fields))
    for field in ("text", "doc"):
        with pytest.raises(InputError, match="addresses of its texts"):
            read(tasks(**{field: "/data/upload/1/a.txt"}))


def turns(*contents, **last):
    said = [{"role": ["user", "assistant"][n % 2], "content": c} for n, c in enumerate(contents)]
    return [*said[:-1], said[-1] | last]


def test_replies_that_are_not_to_be_learnt_from_are_left_out():
    chats = [
        turns("x", "a", "y", "b", weight=0),
        turns("z", "b", weight=0),
        turns("w", "b", weight=1),
    ]
    assert rows_of([{"messages": chat} for chat in chats]) == [("x", "a"), ("w", "b")]
    judged = [{"prompt": "x", "completion": c, "label": c == "a"} for c in "ab"]
    assert rows_of(judged) == [("x", "a")]


def test_spacy_has_a_paragraph_for_each_text(tmp_path):
    paragraphs = [{"raw": t, "cats": [{"label": t.upper(), "value": 1}]} for t in "xyz"]
    documents = [{"id": 0, "paragraphs": paragraphs[:2]}, {"id": 1, "paragraphs": paragraphs[2:]}]
    for content in (documents, {"id": 0, "paragraphs": paragraphs}):
        (tmp_path / "a.json").write_text(json.dumps(content))
        assert rows_of(tmp_path / "a.json") == [("x", "X"), ("y", "Y"), ("z", "Z")]


def votes(**more):
    return [{"value": value, "user_id": "u"} | more for value in "abb"]


DISCARDED = {"value": "a", "status": "discarded"}


@pytest.mark.parametrize(
    "record",
    [
        {"fields": {"body": "the text"}, "responses": {"topic": votes(), "spans": []}},
        {
            "fields": {"text": "the text"},
            "responses": [
                {"values": {"topic": {"value": "b"}}, "status": "submitted"},
                {"values": {"topic": {"value": "a"}}, "status": "draft"},
            ],
        },
        {
            "body": "the text",
            "topic.responses": ["a", "b"],
            "topic.responses.status": ["discarded", "submitted"],
            "topic.suggestion": "a",
        },
        {"text": "the text", "label": [*votes(), DISCARDED], "label-suggestion": "a"},
        {"text": "the text", "label": {"value": ["b"], "status": None}, "label-suggestion": "a"},
        {"inputs": {"body": "the text"}, "annotation": "b", "annotation_agent": "u"},
        {"messages": [{"role": "user", "content": [{"type": "text", "text": "the text"}]}]}
        | {"label": "b"},
        {"conversations": [{"from": "human", "value": "the text"}, {"from": "gpt", "value": "b"}]},
        {
            "contents": [
                {"role": role, "parts": [{"text": text}]}
                for role, text in [("user", "e.g."), ("model", "a"), ("user", "the text")]
            ]
            + [{"role": "model", "parts": [{"text": '{"category": "b", "why": "so"}'}]}]
        },
        {"prompt": "the text", "completion": " b\n"},
        {"prompt": turns("the text"), "completion": turns("", "b")[1:]},
        {"prompt": "the text", "chosen": "b", "rejected": "a"},
        {"messages": turns("the text", '{"intent": "b", "text": "the text"}')},
        ["the text", {"cats": {"a": False, "b": True}}],
        {
            "paragraphs": [
                {
                    "raw": "the text",
                    "cats": [{"label": "a", "value": 0}, {"label": "b", "value": 1}],
                }
            ]
        },
        {"text": "the text", "label": "Topic?", "options": [], "accept": ["b"], "answer": "accept"},
        {"data": {"body": "the text"}, "completions": [{"result": [choice("b")]}]},
    ],
    ids=lambda record: str(record)[:30],
)
def test_layouts(tmp_path, record):
    file = tmp_path / "a.jsonl"
    file.write_text(f"{json.dumps(record)}\n" * 2)
    assert rows_of(file) == [("the text", "b")] * 2
    assert [row.text for row in read_inputs(file, options_with({})).rows] == ["the text"] * 2


def test_one_chat_is_one_row_and_prose_is_no_label(tmp_path):
    def chat(reply):
        turns = {"user": "hello", "assistant": reply}
        return {"messages": [{"role": role, "content": said} for role, said in turns.items()]}

    (tmp_path / "a.jsonl").write_text(json.dumps(chat("a")))
    assert rows_of(tmp_path / "a.jsonl") == [("hello", "a")]
    with pytest.raises(InputError, match="prose, not labels"):
        read([chat(f"I am glad to help you for the {n}th time.") for n in range(5)])


def prodigy(*tasks):
    return [
        {"text": text, "label": label, "answer": answer, "_input_hash": text}
        for text, label, answer in map(str.split, tasks)
    ]


def test_prodigy_with_one_label_is_a_yes_or_no():
    tasks = prodigy("x a accept", "y a reject", "z a ignore")
    assert rows_of(tasks, skip_empty_lists=True) == [("x", "a"), ("y", "")]
    assert rows_of(tasks, label="answer") == [("x", "accept"), ("y", "reject")]


def test_prodigy_asks_each_label_apart():
    assert rows_of(prodigy("x a accept", "x b accept", "x c Reject", "x d ?")) == [("x", "a|b")]


def test_a_column_of_ordinary_answers_is_not_prodigy():
    assert len(rows_of(prodigy("x a reject", "y b maybe"))) == 2


def test_dotted_names_reach_into_objects_and_lists():
    record = {"doc": {"Title": "x", "parts": ["y"]}, "tags": [{"id": 1, "en": "a"}, {"en": "b"}]}
    assert rows_of([record], text=["doc.title", "doc.parts.0"], label="tags.en") == [
        ("x\ny", "a|b")
    ]
    assert rows_of([{"text": "x", "label": "a"}], text="data.text") == [("x", "a")]


def test_rasa(tmp_path):
    file = tmp_path / "nlu.yml"
    file.write_text(
        """nlu:
- intent: no
  examples: |
    - to [Bonn](city) [now]{"entity": "time"} [or][{"entity": "a"}, {"entity": "b"}] [so]
- synonym: x
  examples: |
    - y
- intent: faq/name
  examples:
  - text: |
      who: you?
    metadata: {a: b}
"""
    )
    assert rows_of(file) == [("to Bonn now or [so]", "no"), ("who: you?", "faq/name")]
    file.write_text("nlu:\n- intent: a\n examples: b\n")
    with pytest.raises(InputError, match="line 3: not valid YAML"):
        read(file)
