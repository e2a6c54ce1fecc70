"""What the page and the terminal open with."""

from io import StringIO

import pytest
from rich.console import Console
from selectolax.lexbor import LexborHTMLParser

from tests.export.builders import (
    GLIMMER,
    STORY,
    campaign_report,
    enrichment,
    html_page,
    named,
    whole_report,
)
from threatweave.cli.render import TableSink
from threatweave.export.diagram import Diagram
from threatweave.export.display import description_of
from threatweave.export.overview import Overview


def overview_of(report):
    return Overview([event.entity for event in report.entities], report.document.relations)


def answers(report):
    rows = overview_of(report).rows.items()
    return {question: [party.entity.value for party in parties] for question, parties in rows}


def terminal(report):
    console = Console(file=StringIO(), width=120)
    TableSink(console).add(report)
    return console.file.getvalue()


def test_the_answers_join_aliases_and_leave_out_what_is_only_named():
    assert answers(campaign_report()) == {
        "Who": ["Tin Kite", "Operation Heron"],
        "From": ["Russia"],
        "With what": ["Spark Loader", "Glimmer RAT", "Quasar", "Mimikatz", "CVE-2021-44228"],
        "Against whom": ["Poland", "Eastern Europe", "Silesia", "Acme Freight", "energy"],
    }


def test_without_relations_the_names_are_shown_as_merely_named():
    report = enrichment(named("threat_actor", "APT28"), named("location", "Poland"))
    assert answers(report) == {"Who": ["APT28"]}
    assert "APT28 (named)" in terminal(report)


def test_names_of_one_known_group_are_one_answer():
    assert "Fancy Bear (also Sofacy)" in terminal(whole_report())


def test_indicators_stand_by_family_and_role():
    families = overview_of(campaign_report()).indicators
    assert [(name, {r: len(v) for r, v in roles.items()}) for name, roles in families.items()] == [
        ("Glimmer RAT", {"C2": 2}),
        ("Spark Loader", {"sample": 1, "distribution point": 1}),
        ("", {"indicator": 1}),
    ]


@pytest.mark.parametrize(
    ("kind", "roles", "indicates", "description"),
    [
        ("domain", ["c2"], GLIMMER, "C2 of Glimmer RAT"),
        ("ipv4", ["c2", "exfiltration"], GLIMMER[1:], "C2 and exfiltration point of Tin Kite"),
        ("md5", [], GLIMMER, "Sample of Glimmer RAT"),
        ("url", ["phishing"], [], "Phishing lure"),
        ("url", [], [], "Malicious indicator"),
    ],
)
def test_a_description_says_what_a_value_is(kind, roles, indicates, description):
    assert description_of(kind, roles, indicates) == description


def test_each_claim_on_the_page_leads_to_its_sentence():
    report = campaign_report()
    tree = LexborHTMLParser(html_page(report))
    links = {link.text(): link.attributes["href"] for link in tree.css(".claims a")}

    assert len(links) == len(report.document.relations)
    assert links["Tin Kite uses Mimikatz"] == f"#d1-{report.text.index(STORY[3])}"
    assert "UNC9001 alias of Tin Kite" in links


def test_the_terminal_opens_with_the_answers_and_quotes_each_sentence():
    shown = terminal(campaign_report())
    opening = shown[: shown.index("Type")]

    assert opening.splitlines()[1].split()[:5] == ["Who", "Tin", "Kite", "(also", "UNC9001),"]
    assert "c2[.]example[.]com" in opening
    assert opening.index("exploits CVE-2021-44228") < opening.index(STORY[2])


def test_the_graph_stays_small_and_centres_on_malware_where_no_actor_is_named():
    places = [f"Land {number:02}" for number in range(40)]
    report = enrichment(
        named("malware", "Glimmer"),
        *(named("location", place) for place in places),
        relations=[("Glimmer", "targets", place, place) for place in places],
    )
    diagram = Diagram(overview_of(report))

    assert [node.entity.value for node in diagram.nodes] == ["Glimmer", *places[:8]]
    assert len(diagram.edges) == 8
