"""The same few texts and labels, in the forms that real files have."""

import os
import threading
from pathlib import Path

import pytest

import taxotune
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus, read_inputs
from taxotune.experiment.settings_files import is_settings_file, validated
from taxotune.storage.keywords import options_with
from taxotune.storage.settings import SweepSettings

CASES = Path(__file__).parent / "cases"
SINGLE = ("folder_per_class", {}, 18)
TICKETS = ("tier_leaves.csv", {})
TOKENS = {"text": "doc_token", "label": "doc_label"}
SEVERAL = ("label_slots.csv", {"label": ["label1", "label2"]}, 27)


def pairs(name, options):
    rows = read_corpus(CASES / name, options_with(options)).rows
    # Of a URI or a path, the last name.
    return {
        (row.text.strip(), frozenset(p[-1].rpartition("/")[2].rstrip(">") for p in row.labels))
        for row in rows
    }


@pytest.mark.parametrize(
    ("name", "options", "rows", "like"),
    [
        (*SINGLE, SINGLE),
        ("sheet_per_class.xlsx", {}, 18, SINGLE),
        ("merged_label.xlsx", {}, 18, SINGLE),
        ("rasa_nlu.yml", {}, 18, SINGLE),
        ("chat_messages.jsonl", {}, 18, SINGLE),
        ("argilla_records.json", {}, 18, SINGLE),
        ("hf_classlabel.parquet", {}, 18, SINGLE),
        ("hf_minus_one.parquet", {}, 12, SINGLE),
        ("prodigy_binary_reject.jsonl", {}, 12, SINGLE),
        ("prodigy_accept_ignore.jsonl", {}, 15, SINGLE),
        ("doccano_unannotated.jsonl", {}, 12, SINGLE),
        ("leaf_names.csv", {"hierarchy": CASES / "taxonomy_paths.txt"}, 18, SINGLE),
        ("labelstudio_longer_reply.json", {}, 18, TICKETS),
        ("argilla_comment_question.json", {}, 18, TICKETS),
        ("luis_app.json", {"text": "utterances.text", "label": "utterances.intent"}, 18, TICKETS),
        (
            "autointent_splits.json",
            {"text": "train.utterance", "label": "train.label"},
            18,
            TICKETS,
        ),
        ("dialogflow_agent", {}, 18, TICKETS),
        ("rasa_folder", {}, 18, TICKETS),
        ("joined_files_bom.csv", {}, 18, TICKETS),
        ("joined_files_bom.txt", {}, 18, TICKETS),
        ("joined_files_bom.tsv", {"no_header": True, "text": "2", "label": "1"}, 18, TICKETS),
        ("annotator_columns.csv", {"label": ["A1", "A2", "A3"]}, 18, TICKETS),
        ("token_lists.jsonl", TOKENS | {"path_separator": "--"}, 18, TICKETS),
        ("tier_leaves.csv", {"hierarchy": CASES / "tier_taxonomy.tsv"}, 18, TICKETS),
        ("tier_leaves.csv", {"hierarchy": CASES / "skos_vocabulary.ttl"}, 18, TICKETS),
        ("label_slots.csv", {"label": ["label1", "label2", "label3"]}, 27, SEVERAL),
        ("comma_joined.csv", {"label_separator": ","}, 27, SEVERAL),
        ("comma_joined.csv", {}, 27, SEVERAL),
        ("doccano_hash.csv", {"label_separator": "#"}, 27, SEVERAL),
        ("labelstudio_choices.json", {}, 27, SEVERAL),
        ("labelstudio_taxonomy.json", {}, 27, SEVERAL),
        ("labelstudio_multi_choices.csv", {"label": "topic"}, 27, SEVERAL),
        ("spacy_cats.jsonl", {}, 27, SEVERAL),
        ("annif_subject_objects.jsonl", {"label": "subjects"}, 27, SEVERAL),
    ],
)
def test_each_form_gives_the_same_rows(name, options, rows, like):
    corpus = read_corpus(CASES / name, options_with(options))
    assert len(corpus.rows) == rows
    assert pairs(name, options) <= pairs(*like[:2])
    to_predict = read_inputs(CASES / name, options_with(options)).rows
    assert len(to_predict) == rows + sum(corpus.skipped.values())
    for row in corpus.rows:
        assert to_predict[row.position - 1] == row._replace(labels=())


@pytest.mark.parametrize(
    ("name", "options", "levels", "says"),
    [
        ("comma_joined.csv", {}, [3], "--label-separator ','"),
        ("doccano_hash.csv", {}, [3], "--label-separator '#'"),
        ("annif_space_uris.tsv", {"no_header": True, "text": "1", "label": "2"}, [3], "tor ' '"),
        ("multihot_vector.jsonl", {"keep_empty_lists": True}, [3], "vectors"),
        ("float_labels_train.csv", {}, [3], "'1.0' as '1'"),
        ("doccano_unannotated.jsonl", {}, [3], "Skipped 6 rows: an empty list"),
        ("numpy_list_ids.csv", {}, [3], None),
        ("annif_fulltext", {}, [3], None),
        ("token_lists.jsonl", TOKENS, [3], "--path-separator=--"),
        ("merged_levels.xlsx", {"levels": "area,topic"}, [3, 6], None),
    ],
)
def test_what_inspect_says(name, options, levels, says):
    found = taxotune.inspect(CASES / name, **options)
    assert found["labels_per_level"] == levels
    notes = [one for one in found["problems"] if not one.startswith(("Rare", "Duplicates"))]
    assert [says in note for note in notes] == ([True] if says else [])


def test_a_label_column_that_repeats_is_read_whole():
    found = pairs("jira_repeated_columns.csv", {"text": "Summary", "label": "Labels"})
    assert ("charged twice and code never arrives", frozenset({"billing", "login"})) in found
    assert len(found) == 27


def test_spans_are_refused():
    with pytest.raises(taxotune.InputError, match=r"line 1: .* marks a span"):
        taxotune.inspect(CASES / "doccano_spans.jsonl")


def test_chinese_counts_its_characters():
    assert taxotune.inspect(CASES / "chinese_no_spaces.csv")["text_words"]["max"] == 11


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("folder_per_class", "delivery/0.txt"),
        ("sheet_per_class.xlsx", "sheet delivery, row 2"),
        ("rasa_nlu.yml", "line 13"),
    ],
)
def test_places(name, place):
    # The names are those of a model that was trained on another kind of file.
    row = read_corpus(CASES / name, DataOptions(label="intent")).rows[6]
    assert (row.position, row.place, row.labels) == (7, place, (("delivery",),))


def test_rasa_data_is_no_sweep_file(tmp_path):
    (tmp_path / "sweep.yml").write_text("data: nlu.yml\n")
    assert is_settings_file(tmp_path / "sweep.yml")
    assert not is_settings_file(CASES / "rasa_nlu.yml")


@pytest.mark.parametrize(("given", "stored"), [(["a"], "a"), (2, "2"), (["a", 2], ("a", "2"))])
def test_one_label_column_is_stored_as_a_name(given, stored):
    assert validated(SweepSettings, {"label": given}).label == stored


@pytest.mark.parametrize(
    ("gold", "answers"),
    [("text,label\nx,a\ny,b\n", '{"labels": ["a"]}\n' * 2), ("subtask_a\n1\ta\n2\tb\n",) * 2],
)
def test_scoring_from_pipes(tmp_path, gold, answers):
    for name, content in {"gold": gold, "answers": answers}.items():
        (tmp_path / f"{name}.file").write_text(content)
        os.mkfifo(tmp_path / name)
        threading.Thread(target=(tmp_path / name).write_text, args=[content], daemon=True).start()
    from_files = taxotune.score(tmp_path / "gold.file", tmp_path / "answers.file")
    assert taxotune.score(tmp_path / "gold", tmp_path / "answers") == from_files
