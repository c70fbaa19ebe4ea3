import json
from dataclasses import replace

import pytest
import toy

from taxotune.classifiers.families import BUILT_IN
from taxotune.errors import InputError
from taxotune.search_spaces.encoders import default_encoders
from taxotune.search_spaces.portfolio import STARTS_FILE
from taxotune.search_spaces.ranges import Choice


@pytest.fixture(scope="module")
def profile(encoder):
    return toy.experiment(toy.dataset(toy.rows()), encoder).profile


@pytest.fixture(scope="module")
def spaces(profile):
    return {name: family.space(profile) for name, family in BUILT_IN.items()}


def test_the_settings_of_luo_et_al_are_starting_configs_for_an_encoder_like_theirs(profile, spaces):
    paper = {"epochs": 5, "batch_size": 16, "learning_rate": 2e-5}
    wide = replace(profile, encoders=(replace(profile.encoders[0], width=768),))
    for name in ("bert", "bert-attention"):
        assert any(paper.items() <= start.items() for start in BUILT_IN[name].space(wide).starts)
        assert spaces[name].ranges["learning_rate"].low > 2e-5
    assert any(start["hidden"] == 512 for start in spaces["mlp"].starts)


def test_fine_tuning_moves_on_to_a_larger_encoder_and_then_to_longer_runs(profile):
    small = replace(profile.encoders[0], width=384)
    large = replace(small, name="large", width=768, layers=12)
    space = BUILT_IN["bert"].space(replace(profile, encoders=(small, large)))
    runs = [(start["encoder"], start["epochs"]) for start in space.starts]
    assert runs == [(small.name, 3), ("large", 3), (small.name, 6), ("large", 6)]
    assert [start["learning_rate"] for start in space.starts[:2]] == pytest.approx(
        [2e-4, 7e-5], 0.02
    )


def test_a_larger_encoder_reads_unlabelled_texts_in_int8_on_a_cpu(profile, encoder):
    small = profile.encoders[0]
    large = replace(small, name=f"{encoder}/.", layers=12)

    def starts(**changes):
        space = BUILT_IN["kernel"].space(replace(profile, encoders=(small, large), **changes))
        larger = [start for start in space.starts if start["encoder"] == large.name]
        return [(start["unlabelled_weight"] > 0, start["int8"]) for start in larger]

    some = int(70_000 / profile.tokens(small.name).mean())
    assert starts(unlabelled=some) == [(False, False), (True, True)]
    assert starts(unlabelled=some, gpu=True) == [(False, False), (True, False)]
    assert starts(rows=some) == [(False, False)]


def test_a_sweep_tries_the_portfolio_first_and_its_ranges_hold_them(encoder):
    learnt = json.loads(STARTS_FILE.read_text())
    experiment = toy.experiment(toy.dataset(toy.rows()), encoder)
    assert {"svm", "logistic", "embedding"} <= learnt.keys()
    for name, changes in learnt.items():
        for change, start in zip(changes, experiment.space(name).starts, strict=False):
            assert change.items() <= start.items()


def test_overrides_bind_the_starting_configs_and_the_economies(spaces):
    given = {"learning_rate": {"low": "1e-3", "high": 0.01}, "epochs": 7, "head": ["max", "level"]}
    space = spaces["bert"].overridden(given, "space.bert")
    assert space.ranges["epochs"] == Choice((7,))
    assert {(s["learning_rate"], s["epochs"], s["head"]) for s in space.starts} == {
        (1e-3, 7, "max")
    }
    assert not any("epochs" in change for change in space.allowed_cheaper_variants())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"learnig_rate": 1e-3}, "Did you mean 'learning_rate'"),
        ({"learning_rate": "fast"}, "must be a number above 0"),
        ({"epochs": 2.5}, "must be a whole number from 1"),
        ({"dropout": 2}, "from 0 to 1"),
        ({"head": "flatt"}, "must be one of"),
        ({"head": {"low": 1, "high": 2}}, "takes a value or a list"),
        ({"epochs": {"low": 5, "high": 2}}, "low <= high"),
        ({"epochs": {"min": 1, "max": 2}}, "low, high, log and step"),
        ({"epochs": []}, "empty list"),
        ({"max_length": 4096}, "from 8 to 128"),
    ],
)
def test_a_bad_override_is_named(spaces, given, message):
    with pytest.raises(InputError, match=message):
        spaces["bert"].overridden(given, "space.bert")


def test_the_multilingual_encoder_goes_first_for_other_languages():
    assert "multilingual" in default_encoders(["Der Hund ist im Garten"], gpu=False)[0]
    mixed = ["The dog is in the garden", *["Der Hund ist im Garten"] * 4]
    assert "multilingual" in default_encoders(mixed, gpu=False)[-1]
    assert "multilingual" not in str(default_encoders(mixed[:1], gpu=False))
    for texts in (["Der Hund ist im Garten"], ["The dog is in the garden"]):
        on_a_cpu, on_a_gpu = (default_encoders(texts, gpu=gpu) for gpu in (False, True))
        assert set(on_a_cpu) < set(on_a_gpu) and on_a_cpu[0] == on_a_gpu[0]


def test_lengths_and_costs_come_from_the_tokenizer(encoder):
    def planned(text):
        data = toy.dataset([row._replace(text=f"{text} {i}") for i, row in enumerate(toy.rows())])
        profile = toy.experiment(data, encoder).profile
        cnn, bert = (BUILT_IN[name].space(profile).starts[0] for name in ("cnn", "bert"))
        return cnn["max_length"], BUILT_IN["bert"].cost(bert, profile).scoring

    # Both have 48 characters, and these make 48 tokens or 6.
    chinese, english = planned("退款" * 24), planned("receipt " * 6)
    assert (chinese[0], english[0]) == (64, 16)
    assert chinese[1] / english[1] == pytest.approx(51 / 9)


def test_what_does_not_pay_is_searched_only_when_it_is_asked_for(encoder):
    data = toy.dataset(toy.rows(multi=True))
    default = toy.experiment(data, encoder)
    assert default.families == [
        *("svm", "ridge", "logistic", "kernel", "prototype", "static", "bert-attention", "bert")
    ]
    assert default.space("svm").ranges["decoding"].values == ("level", "global", "label")
    named = toy.experiment(data, families=("knn",), space={"knn": {"decoding": "count"}})
    assert named.families == ["knn"] and named.space("knn").starts[0]["decoding"] == "count"
