import pytest

from taxotune.analysis.advice import on_encoders, on_time
from taxotune.storage.records import Progress, Trial


def trials(*scores, encoders=("small",) * 9):
    return [
        Trial(trial=n, family="f", params={"encoder": e}, status="complete", curve=[s], ended=n)
        for n, (s, e) in enumerate(zip(scores, encoders, strict=False), 1)
    ]


@pytest.mark.parametrize(
    ("scores", "elapsed", "advice"),
    [
        ([0.7] * 6, 20, "ended before its budget"),
        ([0.7, 0.71], 99, "leads after 2 trials"),
        ([0.7] * 5 + [0.74], 99, "gained 4.0 points"),
        ([0.7] * 5 + [0.74], 20, "gained 4.0 points"),
        ([0.7] * 3, 20, "leads after 3 trials"),
        ([0.7] * 6, 99, "may not help"),
    ],
)
def test_more_time_is_advised_only_where_the_search_was_still_gaining(scores, elapsed, advice):
    found = trials(*scores)
    (line,) = on_time(found, Progress(state="finished", elapsed=elapsed, budget=100), found[-1])
    assert advice in line


def test_a_larger_encoder_is_advised_where_it_was_left_out_or_where_size_paid():
    sizes, ranges = {"small": 1, "large": 9}, {"f": {"encoder": {"values": ["small", "large"]}}}

    def advice(*scores):
        found = trials(*scores, encoders=("small", "large"))
        return "".join(on_encoders(found, ranges, sizes, max(found, key=lambda t: t.score)))

    assert "large never ran" in advice(0.7)
    assert "gained 5.0 points" in advice(0.7, 0.75)
    assert advice(0.7, 0.702) == advice(0.7, 0.6) == ""
