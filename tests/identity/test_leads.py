"""Whose a cluster may be, and how it is shown."""

import re

import msgspec

from tests.identity.world import World, link, page
from threatweave.cli.identity_text import describe
from threatweave.domain.clusters import Clue
from threatweave.export.cluster_page import cluster_page
from threatweave.state.clusters.explain import Explainer


def saying(document_id, group, *clues, **fields):
    record = page(document_id, group, **fields)
    record.groups[0].clues = [Clue(f"telegram:{member}", *rest, 0.8) for member, *rest in clues]
    return record


def leads(event):
    return [(lead.value, lead.confidence, lead.evidence_count) for lead in event.leads]


def test_independent_documents_raise_a_lead_and_copies_do_not():
    world = World()
    kite = ("a", "threat_actor", "Tin Kite")
    [first] = world.send(page("profile", "a b"), saying("report", "a", kite))
    [copied] = world.send(saying("copy", "a", kite, wording="report"))
    [raised] = world.send(saying("other", "b", ("b", "threat_actor", "Tin Kite")))
    assert [leads(event) for event in (first, copied, raised)] == [
        [("Tin Kite", 0.72, 1)],
        [("Tin Kite", 0.72, 2)],
        [("Tin Kite", 0.922, 3)],
    ]
    assert {s.document_id for s in raised.leads[0].evidence} == {"report", "copy", "other"}
    [withdrawn] = world.send(page("report"), page("copy"), page("other"))
    assert withdrawn.leads == []


def test_a_shared_lead_merges_nothing():
    events = World().send(*(saying(n, f"{n} {n}2", (n, "malware", "Glimmer")) for n in "ab"))
    assert [(event.member_count, len(event.leads)) for event in events] == [(2, 1), (2, 1)]


def test_what_is_said_of_a_victim_is_no_lead_for_the_impostor():
    fake = saying("fake", "a x y", ("a", "handle", "a"))
    events = World().send(page("1", "a b"), page("2", "a b"), fake)
    assert [event.leads for event in events] == [[], []]


def test_a_secret_lead_is_in_no_public_event():
    world = World()
    world.send(page("profile", "a b", tlp="clear"))
    [event] = world.send(saying("report", "a", ("a", "threat_actor", "Tin Kite"), tlp="red"))
    assert (event.tlp, len(event.leads)) == ("red", 1)


def test_a_lone_identifier_that_secret_pages_make_a_hub_is_not_removed_in_public():
    world = World()
    world.send(page("1", "a", tlp="clear"), page("2", "a", tlp="clear"))
    events = world.send(*(page(f"s{n}", f"a x{n} email:y{n}", tlp="red") for n in range(4)))
    assert {event.tlp for event in events} == {"red"}


def test_forgetting_a_member_takes_its_handle_and_name_out_of_the_leads():
    world = World()
    clues = [("quiet_heron", "handle", "quiet_heron"), ("b", "name", "Quiet Heron")]
    world.send(saying("1", "quiet_heron b c", *clues, ("c", "malware", "Glimmer")))
    [event] = world.send(world.forget_record("telegram:quiet_heron"))
    assert [lead.value for lead in event.leads] == ["Glimmer"]
    left = b"".join(entry.value for topic in world.topics for entry in topic.compacted())
    assert b"heron" not in left.lower()


def explanation():
    world = World()
    world.send(
        saying("profile", "a email:h@example.org", ("a", "name", "<script>Heron")),
        page("thread", "a email:h@example.org", url="https://forum.example/t?a=<b>"),
        page("advert", "a"),
        page("fake", "a bitcoin:fake"),
        link("a linked", note="<i>Same key"),
    )
    return Explainer(world.keeper.replica).explain("telegram:a")


def test_the_terminal_shows_leads_lone_pages_and_why_an_impostor_is_out():
    shown = describe(explanation())
    assert "      alone on 1 page\n        0.90  advert\n" in shown
    assert "Whose it may be\n\n  0.72  name <script>Heron, by profile\n" in shown
    assert "one may be an impostor" in shown
    assert msgspec.to_builtins(explanation())["kept_apart"][0]["reason"] == "one_sided"


def test_the_page_draws_each_link_with_its_pages_and_users_text_stays_text():
    html = cluster_page([explanation()])
    assert re.findall(r'<path class="(\w+)"', html) == ["must_link", "corroborated", "apart"]
    targets = re.findall(r'href="([^"]*)"', html)
    assert targets == [f"#{anchor}" for anchor in re.findall(r' id="([^"]*)"', html)]
    for text in (
        "profile",
        "advert",
        "hxxps://forum[.]example/t?a=&lt;b&gt;",
        "&lt;script&gt;Heron",
    ):
        assert text in html
    assert not re.search("<script|<i>|<b>|src=|https?://|example\\.org", html)
