"""ConRE's real pages, whose labels are digests, and its generated layouts."""

import gzip
import json
import random
import re

from threatweave.domain.entities import IDENTIFIER_TYPES, Identifier
from threatweave.extract.rules import RuleExtractor
from threatweave_training.datasets.examples import OWN_DATA
from threatweave_training.linker import contacts
from threatweave_training.linker.layouts import layout_pages
from threatweave_training.linker.pages import open_page
from threatweave_training.scores import Counts


def test_labels_find_their_page_and_leave_other_identifiers_out(tmp_path, monkeypatch):
    content = "Ann: ann@example.org, t.me/ann_77\nBob: bob@example.org\nAnyone: x@example.org"
    ann, chat = Identifier("email", "ann@example.org"), Identifier("telegram", "ann_77")
    bob = Identifier("email", "bob@example.org")
    labels = {
        "repo": "kubernetes/community",
        "page": contacts.contact_digest(content),
        "owners": [[contacts.contact_digest(content, i) for i in o] for o in ([ann, chat], [bob])],
    }
    (tmp_path / "labels.jsonl").write_text(json.dumps(labels))
    monkeypatch.setattr(contacts, "_LABELS", tmp_path / "labels.jsonl")
    (tmp_path / "contacts").mkdir()
    row = json.dumps({"content": content, "content_type": "text/plain"})
    (tmp_path / "contacts/pages.jsonl.gz").write_bytes(gzip.compress(row.encode()))
    (page,) = contacts.contact_pages("dev", tmp_path)
    assert page.owners == {ann: "0", chat: "0", bob: "1"}
    assert contacts.contact_pages("test", tmp_path) == []


def test_the_labels_hold_only_digests():
    rows = [json.loads(line) for line in (OWN_DATA / "contacts.jsonl").read_text().splitlines()]
    assert len(rows) > 300
    for row in rows:
        assert row.keys() == {"repo", "page", "owners"}
        assert all(re.fullmatch("[0-9a-f]{8}", each) for owner in row["owners"] for each in owner)


def test_the_layouts_have_an_owner_for_what_the_rules_find():
    pages, rules = list(layout_pages(300, random.Random(1))), RuleExtractor()
    assert pages == list(layout_pages(300, random.Random(1)))
    counts = Counts()
    for page in pages:
        assert "{{" not in page.content and "{p." not in page.content
        found = (each for each in rules.find(open_page(page).text) if each.type in IDENTIFIER_TYPES)
        counts += Counts.of({Identifier(each.type, each.value) for each in found}, {*page.owners})
    assert counts.wanted > 1500
    assert counts.precision > 0.99
    assert counts.recall > 0.95
