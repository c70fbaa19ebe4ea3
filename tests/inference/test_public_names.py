import taxotune


def test_the_types_that_reach_callers_are_exported():
    assert {"Audit", "Note", "Status", "WorseModel"} < set(taxotune.__all__)
    for name in taxotune.__all__:
        assert getattr(taxotune, name).__name__ == name
