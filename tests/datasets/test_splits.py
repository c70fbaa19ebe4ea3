from hashlib import md5

import numpy as np
import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

from taxotune.datasets.rows import Row
from taxotune.datasets.splits import given_split, set_aside, split_rows
from taxotune.datasets.task import Task

AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")


def flat(sizes):
    return [
        Row(md5(f"{c} {i}".encode()).hexdigest().translate(AS_LETTERS), ((f"c{c}",),))
        for c, size in enumerate(sizes)
        for i in range(size)
    ]


@given(st.lists(st.integers(1, 50), min_size=2, max_size=6), st.integers(2, 6), st.integers(0, 9))
def test_every_row_is_held_out_and_every_class_of_two_always_trains(sizes, folds, seed):
    rows = flat([*sizes, 50, 2, 1])
    split = split_rows(rows, folds=folds, seed=seed)
    assert split.folds == folds
    only_once = {((f"c{c}",),) for c, size in enumerate(sizes) if size == 1}
    for fold in range(folds):
        trained = {rows[i].labels for i in split.training_rows(fold)}
        assert trained >= {row.labels for row in rows[:-1]} - only_once
    assert sorted(split.validation_rows()) == list(split.training_rows(None)) == [*range(len(rows))]
    assert np.ptp([len(split.held_out_rows(fold)) for fold in range(folds)]) <= 1


def test_validation_and_test_rows_have_their_share_of_labels_with_one_text():
    rows = flat([600] * 7 + [1] * 1800)
    validation = [rows[i] for i in split_rows(rows, folds=None, seed=0).validation_rows()]
    for sample in (validation, set_aside(rows, 0.25, seed=0)[1]):
        assert len(set(sample) & set(rows[4200:])) / len(sample) == pytest.approx(0.3, abs=0.005)


def test_nothing_is_held_out_where_every_label_has_one_text():
    rows = [Row(f"text {i}", (("all", f"c{i}"),)) for i in range(9)] * 2
    assert not split_rows(rows, folds=None, seed=0).folds
    assert set_aside(rows, 0.2, seed=0) == (rows, [])


def test_duplicate_texts_stay_on_one_side():
    rows = toy.rows(60, multi=True)
    twice = rows + [row._replace(text=f" {row.text.upper()}") for row in rows]
    folds = split_rows(twice, folds=None, seed=0).fold_of_row
    assert folds[:60].tolist() == folds[60:].tolist()
    assert len(set(folds)) == 5


@pytest.mark.parametrize(
    ("rows", "folds", "scored"), [(300, 5, 300), (3000, 2, 1200), (6000, 1, 1200)]
)
def test_more_rows_need_fewer_folds(rows, folds, scored):
    split = split_rows(flat([rows // 2] * 2), folds=None, seed=0)
    assert (split.folds, len(split.validation_rows())) == (folds, scored)


def test_a_validation_text_that_is_also_a_training_text_judges_nothing():
    rows = flat([2, 2])
    assert given_split(rows[:3], rows[2:]).validation_rows().tolist() == [4]
    assert not given_split([Row("sch\u00f6n")], [Row(" SCHO\u0308N")]).folds


def test_one_name_under_two_parents_is_two_labels():
    taxonomy = Task.of(toy.rows()).taxonomy
    assert taxonomy.column(("billing", "other")) != taxonomy.column(("tech", "other"))
    assert len(taxonomy) == 7
