"""Onion addresses, lone identifiers and owners' names, from a page to its evidence."""

import pytest

from threatweave import Enricher
from threatweave.domain.entities import IDENTIFIER_TYPES, Identifier
from threatweave.domain.events import Identity
from threatweave.export.html import HtmlReport
from threatweave.stages.attribution.stage import AttributionStage
from threatweave.state.clusters.page_evidence import page_evidence
from threatweave.state.clusters.query import parse_query
from threatweave.state.forgetting import ForgetList
from threatweave.state.redaction import redacted
from threatweave.text.placeholders import hide_values

PORTAL, BLOG, MARKET = (f"{word}examplefake.onion" for word in ("chats", "blogs", "bazar"))
NOTE = "Your files are encrypted, and we will publish them.\n"


@pytest.fixture(scope="module")
def enricher():
    with Enricher() as enricher:
        yield enricher


def agreeing(docs):
    for doc in docs:
        found = {Identifier(f.type, f.value) for f in doc.findings if f.type in IDENTIFIER_TYPES}
        doc.identities = [Identity(sorted(found), 0.9)] if len(found) > 1 else []


def owned(enricher, content, conre=agreeing, **fields):
    """The values of each group, and of each lone identifier."""
    doc = enricher.prepare({"content": content, **fields}, kind="page")
    doc.hidden_text = hide_values(doc.text, doc.findings)
    AttributionStage(conre)([doc])
    groups = [group.members for group in doc.identities] + [[key] for key in doc.unpaired]
    return [{member.value for member in members} for members in groups]


def groups(enricher, content, kind="page"):
    return page_evidence(enricher.enrich(content, kind=kind)).groups


def test_a_notes_onions_and_contacts_are_one_owners_whatever_conre_says(enricher):
    note = f"{NOTE}Chat: http://id7.{PORTAL}/user/7\nMirror: https://{BLOG}.to/\nkite@example.org"
    note += "\nGet the client at https://github.com/chatclient/releases"
    assert owned(enricher, note, conre=lambda docs: None) == [{PORTAL, BLOG, "kite@example.org"}]


def test_a_victim_who_quotes_a_note_is_not_its_writer(enricher):
    post = f"My files are locked, mail me at ann@example.org. It says:\n{NOTE}Go to {PORTAL}"
    assert owned(enricher, post, conre=lambda docs: None) == [{"ann@example.org"}]


@pytest.mark.parametrize(
    "opening",
    [
        "We have taken your papers. We will sell them to many threat actors. Our blog:",
        "Dear management, we inform you that all servers are locked. To decrypt them, see",
        "Your company has been hacked. Ask researchers about us, and then chat:",
        "Your files are encrypted. Buy bitcoin on an exchange, then open the payment page:",
    ],
)
def test_a_note_is_known_by_the_harm_that_it_tells_its_reader_of(enricher, opening):
    note = f"{opening}\n{PORTAL}\nSecond:\n{BLOG}\nHelp:\nduckduckgoabcdef.onion"
    assert owned(enricher, note, conre=lambda docs: None) == [{PORTAL, BLOG}]


@pytest.mark.parametrize(
    "opening",
    [
        "Keep backups, to restore your files when they are encrypted or stolen. Gangs publish at",
        "Keep your data private. Encrypted mail never gets hacked, and you can recover it. See",
        "Your data was stolen by an unauthorized party, who may publish it at",
    ],
)
def test_advice_and_a_victims_notice_are_no_notes(enricher, opening):
    page = f"{opening} {PORTAL} and {BLOG}.\nann@example.org"
    assert owned(enricher, page, conre=lambda docs: None) == [{"ann@example.org"}]


def test_a_vendors_own_onion_joins_their_contacts(enricher):
    page = f"Write to heron@example.org. My own site: http://{BLOG}/"
    assert owned(enricher, page) == [{"heron@example.org", BLOG}]


@pytest.mark.parametrize(
    ("more", "fields"),
    [
        (f"Bazar - {MARKET}", {}),
        (f"Our site: http://{MARKET}/", {"url": f"http://{MARKET}/p/1"}),
        (f"My page: http://{MARKET}/vendor/heron", {}),
        (f"Our mirrors:\n{PORTAL}\n{MARKET}", {}),
        (f"Visit me on Bazar Market: {MARKET}", {}),
        (f"我们的论坛：{MARKET}", {}),
        (f"<p>Hello</p><footer><p>Our site: {MARKET}</p></footer>", {"content_type": "text/html"}),
    ],
)
def test_a_markets_address_is_not_its_users(enricher, more, fields):
    assert owned(enricher, f"heron@example.org\n{more}", **fields) == [{"heron@example.org"}]


@pytest.mark.parametrize("kind", ["page", "report"])
def test_a_list_of_onions_has_no_one_owner(enricher, kind):
    listed = f"Leak sites\nAkira {PORTAL}\nLockBit {BLOG}\nPlay {MARKET}"
    assert enricher.enrich(listed, kind=kind).document.identities == []


def test_a_mail_service_is_not_the_gangs(enricher):
    note = f"{NOTE}Sign up at {MARKET} and write to kite@{MARKET}"
    assert owned(enricher, note) == [{f"kite@{MARKET}"}]


@pytest.mark.parametrize("kind", ["page", "report"])
def test_a_note_with_one_onion_is_evidence_of_it(enricher, kind):
    [group] = groups(enricher, f"{NOTE}Open http://{PORTAL}/a1 in the Tor browser.", kind)
    assert group.members == [f"onion:{PORTAL}"]


def test_a_forgotten_onion_leaves_the_group_though_it_stood_behind_a_gateway(enricher):
    found = enricher.enrich(f"{NOTE}https://id7.{PORTAL}.to/ {BLOG} kite@example.org", kind="page")
    record = ForgetList().new_record(parse_query(PORTAL).pattern, 1)
    clean = redacted(found, ForgetList([record]))
    assert len(clean.document.identities[0].members) == 2
    assert PORTAL not in str(clean.to_dicts())


def test_a_report_of_notes_with_one_onion_each_shows_their_owner(enricher):
    report = HtmlReport()
    for number in "12":
        report.document(enricher.enrich({"id": number, "content": f"{NOTE}{PORTAL}/{number}"}))
    assert "2 documents" in report.ending()


def test_a_cited_download_is_no_pages_single_identifier(enricher):
    note = f"{NOTE}Get the client at https://github.com/chatclient/releases"
    assert groups(enricher, note) == []
    [group] = groups(enricher, f"{note}\nand write to kite@example.org")
    assert group.members == ["email:kite@example.org"]


def test_a_reports_only_contact_is_its_publishers(enricher):
    assert groups(enricher, "Send questions to press@vendor-labs.com.", "report") == []


def test_a_report_says_whose_an_identifier_is(enricher):
    report = "The Akira ransomware gang tells its victims to write to kite_help[@]proton[.]me."
    [group] = groups(enricher, report, "report")
    assert {(clue.member, clue.value) for clue in group.clues} == {
        ("email:kite_help@proton.me", "Akira")
    }


@pytest.mark.parametrize("line", ["Vendor: Quiet Heron", "Hi, my name is Quiet Heron."])
def test_a_page_gives_its_owners_name_and_handle(enricher, line):
    [group] = groups(enricher, f"{line}\nTelegram: t.me/quiet_heron")
    clues = {(clue.type, clue.value) for clue in group.clues}
    assert clues == {("name", "Quiet Heron"), ("handle", "quiet_heron")}


@pytest.mark.parametrize(
    "written", [PORTAL, f"onion:{PORTAL}", f"hxxp://id7.{PORTAL.upper()}/a", f"{PORTAL}.to"]
)
def test_an_onion_is_looked_up_as_people_write_it(written):
    assert f"onion:{PORTAL}" in parse_query(written).names()
