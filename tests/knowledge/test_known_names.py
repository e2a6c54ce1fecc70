import tomllib
from importlib.resources import files
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threatweave.knowledge import KnownNames


@pytest.fixture(scope="module")
def names():
    return KnownNames()


def found(names, text):
    return [(text[hit.start : hit.end], hit.type, hit.ambiguous) for hit in names.find(text)]


def attack_ids(names, entity_type, name):
    return [ref.id for ref in names.refs(entity_type, name) if ref.source == "mitre-attack"]


@pytest.mark.parametrize(
    ("text", "name", "entity_type"),
    [
        ("İ🙂 APT28's work", "APT28", "threat_actor"),
        ("by APT 28.", "APT 28", "threat_actor"),
        ("the Lazarus Group did", "Lazarus Group", "threat_actor"),
        ("Fancy\r\nBear", "Fancy\r\nBear", "threat_actor"),
        ("a new cluster, UNC9876,", "UNC9876", "threat_actor"),
        ("LAPSUS$ again", "LAPSUS$", "threat_actor"),
        ("Sofacy did", "Sofacy", "threat_actor"),
        ("\x1b[31mEmotet\x1b[0m", "Emotet", "malware"),
        ("Trojan.Emotet", "Emotet", "malware"),
        ("a CobaltStrike beacon", "CobaltStrike", "malware"),
        ("LockBit 3.0 spread", "LockBit 3.0", "malware"),
        ("hit by Play ransomware", "Play", "malware"),
        ("ran mimikatz.", "mimikatz", "tool"),
        ("Operation Dream Job began", "Operation Dream Job", "campaign"),
        ("近期海莲花再次活跃", "海莲花", "threat_actor"),
        ("攻击者投放PlugX木马", "PlugX", "malware"),
        ("“响尾蛇”组织", "响尾蛇", "threat_actor"),
        ("利用永恒之蓝传播", "永恒之蓝", "tool"),
    ],
)
def test_a_distinctive_name_is_found_and_typed(names, text, name, entity_type):
    assert found(names, text) == [(name, entity_type, False)]


@pytest.mark.parametrize(
    "name",
    [
        *("Play", "Maze", "Net", "Elise", "Akira", "Ramsay", "Django", "certutil", "cmd.exe"),
        *("Poison Ivy", "Outer Space", "Quick Assist", "Telegram", "响尾蛇", "方程式"),
    ],
)
def test_a_name_with_another_use_is_ambiguous(names, name):
    assert [(written, ambiguous) for written, _, ambiguous in found(names, f"{name} is")] == [
        (name, True)
    ]


@pytest.mark.parametrize(
    "text",
    [
        "we play at the net in a maze",
        "Emotets and xEmotet and Emoteté",
        "how Fancy. Bear with me",
        "Cobalt的Strike",
        "https://example.org/emotet and emotet@example.org",
        "我住在上海莲花路",
        "1 Main Street, Apt 12",
        "1 Main Street, Apt. 28",
        "1 MAIN ST APT 28",
    ],
)
def test_no_sure_name_is_found_by_chance(names, text):
    assert [name for name, _, ambiguous in found(names, text) if not ambiguous] == []


def test_neighbours_share_their_boundary(names):
    assert [name for name, *_ in found(names, "Emotet TrickBot/IcedID")] == [
        *("Emotet", "TrickBot", "IcedID")
    ]


@pytest.mark.parametrize(
    ("entity_type", "name", "expected"),
    [
        *(
            ("threat_actor", name, "G0007")
            for name in (
                "apt-28",
                "ＡＰＴ２８",
                "the Fancy Bear group",
                "Forest Blizzard",
                "奇幻熊",
            )
        ),
        *(("threat_actor", name, "G0050") for name in ("海莲花", "海莲花APT组织", "Ocean Lotus")),
        ("threat_actor", "“蔓灵花”组织", "G1002"),
        ("threat_actor", "摩诃草", "G0040"),
        ("threat_actor", "Lazarus", "G0032"),
        ("threat_actor", "Lazarus组织", "G0032"),
        ("threat_actor", "APT38", "G0082"),
        ("threat_actor", "APT34", "G0049"),
        ("threat_actor", "Carbanak", "G0008"),
        ("malware", "Carbanak", "S0030"),
        ("malware", "Ryuk ransomware", "S0446"),
        ("malware", "WannaCry勒索病毒", "S0366"),
        ("malware", "Qbot", "S0650"),
        ("tool", "Cobalt Strike", "S0154"),
        ("malware", "mimikatz.exe", "S0002"),
        ("campaign", "Dream Job", "C0022"),
    ],
)
def test_aliases_resolve_to_one_attack_id(names, entity_type, name, expected):
    assert attack_ids(names, entity_type, name) == [expected]


def test_refs_hold_galaxy_ids_after_attack_ids(names):
    first, *rest = names.refs("threat_actor", "Sednit")
    assert (first.source, first.id, first.name) == ("mitre-attack", "G0007", "APT28")
    assert ("misp-galaxy", "5b4ee3ea-eee3-4c8e-8323-85ae32658754") in [
        (r.source, r.id) for r in rest
    ]


@pytest.mark.parametrize("name", ["Rakhni", "TinyNuke"])
def test_a_shared_antivirus_label_gives_no_attack_id(names, name):
    assert names.refs("malware", name)
    assert attack_ids(names, "malware", name) == []


def test_a_disputed_alias_does_not_join_two_actors(names):
    for name in ("肚脑虫", "Donot Team"):
        refs = names.refs("threat_actor", name)
        assert refs
        assert not any("摩诃草" in ref.name or ref.id == "G0040" for ref in refs)


@pytest.mark.parametrize(
    ("entity_type", "name"),
    [("person", "APT28"), ("malware", "APT28"), ("malware", "ransomware"), ("tool", "")],
)
def test_other_types_and_unknown_names_have_no_refs(names, entity_type, name):
    assert names.refs(entity_type, name) == []


def test_each_added_alias_has_an_entry_in_the_installed_galaxies(names):
    additions = files("threatweave.knowledge") / "additions.toml"
    for entity_type, table in tomllib.loads(additions.read_text("utf-8"))["aliases"].items():
        for known, aliases in table.items():
            assert all(names.refs(entity_type, alias) for alias in aliases), known


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text(max_size=4) | st.sampled_from([" Emotet ", "海莲花", " APT 28 "])))
def test_hits_are_ordered_and_exact_in_any_text(names, parts):
    text = "".join(parts)
    hits = names.find(text)
    assert all(before.end <= after.start for before, after in pairwise(hits))
    assert [text[hit.start : hit.end] for hit in hits].count("海莲花") == text.count("海莲花")
