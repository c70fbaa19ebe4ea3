import numpy as np
import pandas as pd
import pytest

import taxotune
from taxotune.storage.keywords import given_only


@pytest.mark.parametrize("form", [pd.Index, pd.Series, np.array])
def test_columns_can_be_named_by_any_sequence(form):
    frame = pd.DataFrame({"text": ["a", "b"], "topic": ["x", "y"], "mood": ["p", "q"]})
    found = taxotune.inspect(frame, label=form(frame.columns[1:]), metadata=form([]))
    assert found == taxotune.inspect(frame, label=["topic", "mood"])


def test_numpy_numbers_are_numbers_and_only_what_is_empty_is_left_out():
    given = {"folds": np.int64(3), "seed": 0, "path_separator": "", "test": None, "text": []}
    assert given_only(given) == {"folds": 3, "seed": 0, "path_separator": ""}
