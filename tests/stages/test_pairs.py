import numpy as np

from threatweave.domain.documents import Document
from threatweave.extract.rules import RuleExtractor
from threatweave.ingest.text import parse
from threatweave.serving.bundle import Bundle
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave.serving.word_lists import lists_for_new
from threatweave.stages.owners.contexts import contexts, linkable_mentions
from threatweave.stages.owners.pairs import NEIGHBOURS, PagePairs
from threatweave.stages.owners.patterns import OwnerPatterns
from threatweave.stages.owners.places import PageMap
from threatweave.text.placeholders import PLACEHOLDER_WORDS, hide_values

PATTERNS = OwnerPatterns(lists_for_new("encoder", "conre"))


def page(content, content_type="text/plain"):
    parsed = parse(Document(id="a", kind="page", content=content, content_type=content_type))
    findings = RuleExtractor().find(parsed.text)
    return parsed, hide_values(parsed.text, findings), linkable_mentions(findings)


def test_one_identifier_has_nothing_to_link():
    assert page("a@example.org and again a@example.org")[2] == []


def test_pairs_grow_with_the_identifiers_not_their_square():
    structure = PagePairs(*page("\n".join(f"user{n}@example.org" for n in range(500))), PATTERNS)
    pairs = structure.candidates()
    assert 499 <= len(pairs) <= 500 * (NEIGHBOURS + 2)
    assert np.isfinite(structure.features(pairs[-50:])).all()


def test_far_mentions_of_one_name_are_still_a_pair():
    filler = "\n".join(f"{letter * 5}@example.org" for letter in "abcdefghijklmnopqrstuvwxyz")
    structure = PagePairs(*page(f"quillfox@example.org\n{filler}\nt.me/quillfox_77"), PATTERNS)
    assert [0, 27] in structure.candidates().tolist()


def test_a_field_name_is_no_speaker():
    parsed, hidden, mentions = page("[10:02] mira: hello\nEmail: a@example.org\ntom: b@example.org")
    assert [PageMap(parsed, hidden, PATTERNS).place(mention).speaker for mention in mentions] == [
        "mira",
        "tom",
    ]


def test_places_in_a_table():
    html = "<table><tr><td>Ann<td>a@example.org<tr><td>b@example.org<td>x</table>"
    parsed, hidden, mentions = page(html, "text/html")
    first, second = map(PageMap(parsed, hidden, PATTERNS).place, mentions)
    assert (first.column, second.column) == (1, 0)
    assert [parsed.elements[index].tag for index in second.path[-2:]] == ["tr", "td"]


def test_a_context_is_focused_on_its_own_placeholder():
    tokenizer = Bundle(SHIPPED_REPOSITORY).tokenizer
    _, hidden, mentions = page("word " * 200 + "mail a@example.org or https://t.me/quillfox_77 now")
    focused = [tokenizer.id_to_token(c.ids[c.focus]) for c in contexts(tokenizer, hidden, mentions)]
    assert [PLACEHOLDER_WORDS.get(token) for token in focused] == ["email", "account"]
