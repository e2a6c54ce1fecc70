import pytest

from threatweave.domain.entities import Finding
from threatweave.stages.names.spellings import with_one_spelling


def values(*spellings):
    names = [Finding("malware", value, n, n + 1) for n, value in enumerate(spellings)]
    return [name.value for name in sorted(with_one_spelling(names), key=lambda name: name.start)]


@pytest.mark.parametrize(
    "other",
    [
        "NEPTUNE",
        "Neptune RAT",
        "NeptuneRAT",
        "NEPTUNE RAT",
        "Neptune木马",
        "Neptune 2.0",
        "Neptun e",
    ],
)
def test_the_spellings_of_a_name_share_its_most_frequent_one(other):
    assert values("Neptune", other, "Neptune") == ["Neptune"] * 3


def test_a_heading_does_not_set_the_case():
    assert values("GLIMMER RAT", "Glimmer RAT") == ["Glimmer RAT"] * 2


def test_a_slip_of_the_pen_joins_a_frequent_name():
    assert set(values(*["Glimmerfox"] * 3, "Glimerfox")) == {"Glimmerfox"}


@pytest.mark.parametrize(
    "spellings",
    [
        ("APT28", "APT28", "APT28", "APT29"),
        ("Storm-0558", "Storm-0558", "Storm-0558", "Storm-0559"),
        ("Ember Stealer", "Ember Loader"),
        ("Salt Typhoon", "Salt Typhoon", "Salt Typhoon", "Silk Typhoon"),
        ("Glimmerfox", "Glimmerbox"),
    ],
)
def test_other_names_stay_apart(spellings):
    assert values(*spellings) == list(spellings)


def test_a_group_is_not_the_malware_that_bears_its_name():
    names = [Finding("threat_actor", "Kite", 0, 4), Finding("malware", "Kite RAT", 10, 18)]
    assert with_one_spelling(names) == names


def test_a_name_has_one_type_and_its_best_confidence():
    names = [
        Finding("tool", "Kite RAT", 0, 8, "model", 0.9),
        *(Finding("malware", "Kite", start, start + 4, "model", 0.6) for start in (10, 20)),
    ]
    merged = {(name.type, name.value, name.confidence) for name in with_one_spelling(names)}
    assert merged == {("malware", "Kite", 0.9)}
