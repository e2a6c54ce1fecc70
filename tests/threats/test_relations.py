"""What holds of names and relations on the shipped weights, however good those are."""

from itertools import islice, product

import pytest

from tests.threats.held_out import ARTICLES, MESSAGES
from threatweave import Enricher
from threatweave.domain.entities import THREAT_NAME_TYPES
from threatweave.domain.unions import Unions
from threatweave.knowledge import KnownNames
from threatweave.knowledge.spelling import name_key
from threatweave.stages.relations.stage import pairs_of


@pytest.fixture(scope="module")
def results(in_process):
    return list(in_process.enrich_many(MESSAGES))


def relations_of(results):
    return [(result, relation) for result in results for relation in result.document.relations]


def loose_ends(results):
    return [
        end
        for result, relation in relations_of(results)
        for end in (relation.source, relation.target)
        if (end.type, end.value) not in {(e.entity.type, e.entity.value) for e in result.entities}
    ]


def test_every_end_is_an_entity_of_its_document(results):
    assert len(relations_of(results)) > 50
    assert loose_ends(results) == []


def test_a_floor_on_confidence_takes_a_relation_out_with_its_end(results):
    def weaker_end(result, relation):
        ends = {(end.type, end.value) for end in (relation.source, relation.target)}
        entities = (event.entity for event in result.entities)
        return min(entity.confidence for entity in entities if (entity.type, entity.value) in ends)

    # This floor lets the relation pass, and not one of its ends.
    surer = [r for result, r in relations_of(results) if weaker_end(result, r) < r.confidence]
    relation = min(surer, key=lambda each: each.confidence)
    with Enricher(min_confidence=relation.confidence) as enricher:
        floored = list(enricher.enrich_many(MESSAGES))
    kept = [each for _, each in relations_of(floored)]
    assert relation not in kept
    assert all(each.confidence >= relation.confidence for each in kept)
    assert loose_ends(floored) == []


def names_in(result, spans):
    """The values of the entities whose words stand there, and of their aliases."""
    aliases = Unions()
    for relation in result.document.relations:
        if relation.type == "alias-of":
            aliases.join_all((relation.source.value, relation.target.value))
    words = name_key(" ".join(result.text[span.start : span.end] for span in spans))
    return {
        name
        for event in result.entities
        if any(name_key(mention.text) in words for mention in event.entity.mentions)
        for name in aliases.set_of(event.entity.value)
    }


def test_evidence_lies_in_the_text_and_names_both_ends(results):
    for result, relation in relations_of(results):
        assert 1 <= len(relation.evidence) <= 3
        assert all(0 <= span.start < span.end <= len(result.text) for span in relation.evidence)
        assert {relation.source.value, relation.target.value} <= names_in(result, relation.evidence)


@pytest.mark.parametrize(
    ("opening", "stated", "denied"),
    [
        (
            "The threat actor Sable Wren attacked banks in Portugal. ",
            "Sable Wren deployed the {} backdoor.",
            "There is no evidence that Sable Wren deployed the {} backdoor.",
        ),
        (
            "黑客组织雾獾攻击了泰国的电信运营商。",
            "雾獾组织使用了{}木马。",
            "没有证据表明雾獾组织使用了{}木马。",
        ),
    ],
    ids=["en", "zh"],
)
def test_a_denied_claim_gives_no_relation(in_process, opening, stated, denied):
    def uses(claim):
        texts = [opening + claim.format(name) for name in ("Dunlock", "Embermaw", "PlugX")]
        return [r for _, r in relations_of(in_process.enrich_many(texts)) if r.type == "uses"]

    assert uses(stated)
    assert uses(denied) == []


def test_the_spellings_of_a_name_are_one_entity(results):
    joined = 0
    for article, result in zip(ARTICLES, results, strict=True):
        threats = [e.entity for e in result.entities if e.entity.type in THREAT_NAME_TYPES]
        for name in article.labels.names:
            keys = set(map(name_key, name.forms))
            found = [t for t in threats if keys & {name_key(m.text) for m in t.mentions}]
            assert len(found) <= 1, name
            joined += any(len({mention.text for mention in t.mentions}) > 1 for t in found)
    assert joined >= 5


def test_results_do_not_depend_on_the_batch():
    # With the cache on, the second pass would only repeat the first one's answers.
    with Enricher(cache_mb=0) as enricher:
        alone = [enricher.enrich(message).to_dicts() for message in MESSAGES]
        together = [result.to_dicts() for result in enricher.enrich_many(MESSAGES[::-1])]
    assert together[::-1] == alone


def test_pairs_grow_with_the_names_not_their_square():
    syllables = ("vor", "kel", "zum", "dra", "pix", "nol", "tav", "grim", "sef", "bru")
    names = ("".join(parts).title() for parts in product(syllables, repeat=4))
    sentence = "The group deployed the {} backdoor, the {} trojan, the {} stealer and the {} worm."
    text = "\n".join(sentence.format(*islice(names, 4)) for _ in range(500))
    with Enricher(fast=True) as enricher:
        doc = enricher.prepare(text)
        enricher.complete([doc])
    (pairs,) = pairs_of([doc])
    found = pairs.things.is_name.sum()
    assert found > 1000
    assert found <= len(pairs.sources) <= 60 * found


def test_results_do_not_depend_on_how_many_pairs_are_measured_at_once(in_process, monkeypatch):
    def table_and_facts():
        doc = in_process.prepare(MESSAGES[0])
        in_process.complete([doc])
        (pairs,) = pairs_of([doc])
        facts = sorted((r.type, r.source.value, r.target.value, r.evidence) for r in doc.relations)
        return len(pairs.parts), pairs.table(known).tolist(), facts

    known = KnownNames()
    parts, *whole = table_and_facts()
    monkeypatch.setattr("threatweave.stages.relations.pairs._PAIRS_AT_ONCE", 3)
    more_parts, *piecemeal = table_and_facts()
    assert more_parts > parts == 1
    assert piecemeal == whole
    assert whole[1]


CLAIM = "APT28 used Mimikatz against banks in Poland, and exploited CVE-2023-23397. "
ODD_TEXTS = {
    "surrogates": f"\ud800{CLAIM}\udfff{CLAIM}",
    "letters that grow": f"İİİ ẞ ǅ ﬃ İstanbul. {CLAIM}İZMİR. {CLAIM}",
    "crlf": f"Summary\r\n\r\n{CLAIM}\r\n{CLAIM}\r\n",
    "one long sentence": CLAIM.replace(". ", " and ") * 100,
}


@pytest.mark.parametrize("kind", ["report", "page"])
@pytest.mark.parametrize("text", ODD_TEXTS.values(), ids=ODD_TEXTS)
def test_odd_text_keeps_names_and_evidence_in_place(in_process, text, kind):
    result = in_process.enrich(text, kind=kind)
    (actor,) = (event.entity for event in result.entities if event.entity.type == "threat_actor")
    assert {result.text[mention.start : mention.end] for mention in actor.mentions} == {"APT28"}
    assert result.document.relations
    assert loose_ends([result]) == []
    for relation in result.document.relations:
        assert relation.target.value in names_in(result, relation.evidence)


@pytest.mark.parametrize(
    "content", ["", " \n\u3000", "...", f"<body><nav>{CLAIM}</nav><footer>{CLAIM}</footer></body>"]
)
def test_a_document_with_no_article_has_no_names(in_process, content):
    result = in_process.enrich({"content": content, "content_type": "text/html"})
    assert [e.entity for e in result.entities if e.entity.type in THREAT_NAME_TYPES] == []
    assert result.document.relations == []
