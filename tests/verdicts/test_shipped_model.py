"""What the shipped `indicators` model adds to the rules."""

import pytest

REPORT = (
    "Emotet is back.\n\nThe Emotet loader is downloaded from hxxp://qx7[.]top/a.exe and then "
    "beacons to 45.61.136[.]15:443."
)


def entities_of(enricher, text):
    return {event.entity.value: event.entity for event in enricher.enrich(text).entities}


def test_each_address_of_a_sentence_has_its_own_role(in_process):
    found = entities_of(in_process, REPORT)
    assert found["http://qx7.top/a.exe"].roles == ["distribution"]
    assert found["45.61.136.15"].roles == ["c2"]
    assert [name.value for name in found["45.61.136.15"].indicates] == ["Emotet"]


@pytest.mark.parametrize(
    ("text", "role"),
    [
        ("The stealer packs the stolen data, which is uploaded to {}.", "exfiltration"),
        ("该木马十分活跃。窃取的数据会被上传至{}。", "exfiltration"),
    ],
)
def test_the_model_finds_what_the_rules_miss(in_process, rules_only, text, role):
    url = "https://qx7sync.top/gate"
    assert entities_of(rules_only, text.format(url))[url].verdict == "unknown"
    found = entities_of(in_process, text.format(url))[url]
    assert found.verdict == "malicious"
    assert role in found.roles


def test_a_list_under_several_families_belongs_to_none(in_process):
    text = (
        "The month in threats\n\nEmotet sent more spam. "
        "QakBot and IcedID returned, and TrickBot faded.\n\n"
        + "Volumes rose in every region, as they do each spring. " * 20
        + "\n\n## IOCs\nqx7[.]top\n"
    )
    found = entities_of(in_process, text)["qx7.top"]
    assert (found.verdict, found.indicates) == ("malicious", [])


def test_a_lists_label_gives_its_role_past_a_caution(in_process):
    text = (
        "IOCs\nBrute Forcing IP Addresses\nThese date from last summer, and we recommend that "
        "organisations vet them before they act on them.\n45.61.136[.]15\n45.61.137[.]16\n"
    )
    found = entities_of(in_process, text)
    assert found["45.61.136.15"].roles == found["45.61.137.16"].roles == ["attack_source"]


def test_a_row_keeps_its_own_name_and_takes_no_other_rows(in_process):
    rows = [f"| qx{number}[.]top | Emotet | C2 |" for number in range(6)]
    rows.insert(3, "| qx9[.]top | QakBot | C2 |")
    text = "\n".join(["Servers at one hosting firm\n", "| Domain | Family | Use |", *rows])
    found = entities_of(in_process, text)
    assert [name.value for name in found["qx9.top"].indicates] == ["QakBot"]
    assert [name.value for name in found["qx2.top"].indicates] == ["Emotet"]


def test_triton_gives_the_same_verdicts(in_process, on_triton):
    assert entities_of(on_triton, REPORT) == entities_of(in_process, REPORT)
