from threatweave.domain.entities import Finding
from threatweave.knowledge import NameHit
from threatweave.stages.names.merging import merge_names


def model(text, value, entity_type, confidence=0.8, after=0):
    start = text.index(value, after)
    return Finding(entity_type, value, start, start + len(value), "model", confidence)


def summary(names):
    return sorted((name.start, name.type, name.value, name.method) for name in names)


def test_an_ordinary_word_needs_the_models_agreement():
    text = "Royal struck again"
    hits = [NameHit(0, 5, "malware", ambiguous=True)]
    assert merge_names(text, [], hits, []) == []
    assert len(merge_names(text, [], hits, [model(text, "Royal", "malware")])) == 1


def test_a_known_name_outranks_the_model():
    text = "Mimikatz ran"
    names = merge_names(
        text, [], [NameHit(0, 8, "tool", False)], [model(text, "Mimikatz", "person")]
    )
    assert summary(names) == [(0, "tool", "Mimikatz", "gazetteer")]


def test_a_rule_outranks_every_name():
    text = "Run emotet.exe"
    rules = [Finding("file_name", "emotet.exe", 4, 14)]
    assert merge_names(text, rules, [], [model(text, "emotet", "malware")]) == []


def test_a_name_has_one_type_and_all_its_mentions():
    text = "Zorb hid. Zorb ran. Zorb left. Zorbing is a sport."
    modelled = [model(text, "Zorb", "malware", 0.9), model(text, "Zorb", "tool", 0.6, after=5)]
    names = summary(merge_names(text, [], [], modelled))
    assert names == [(start, "malware", "Zorb", "model") for start in (0, 10, 20)]


def test_a_sensitive_name_may_overlap_a_threat_name():
    text = "美国海军"
    modelled = [model(text, "美国", "location"), model(text, text, "sensitive.organization")]
    assert merge_names(text, [], [], modelled) == modelled
