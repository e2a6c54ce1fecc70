"""Enrichments made by hand, so that the exports are tested apart from the rules and models."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from io import BytesIO

from threatweave.domain.clusters import ClusterEvent
from threatweave.domain.documents import Span
from threatweave.domain.entities import Identifier, Indicated, Ref
from threatweave.domain.events import (
    DocumentEvent,
    DocumentRef,
    Enrichment,
    Entity,
    EntityEvent,
    Identity,
    Label,
    Mention,
    Relation,
    RelationEnd,
    stable_id,
)
from threatweave.domain.indicators import Indicator, IndicatorEvent, Source
from threatweave.sinks.streams import HtmlSink

NOW = datetime(2026, 6, 1, 12, tzinfo=UTC)
PUBLISHED = datetime(2026, 3, 1, 10, tzinfo=UTC)
SHA256 = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
WALLET = "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4"


def found(kind, value, verdict="malicious", *, written=None, method="rule", refs=(), **fields):
    return {
        "type": kind,
        "value": value,
        "verdict": verdict,
        "written": written or value,
        "method": method,
        "refs": list(refs),
        **fields,
    }


def named(kind, value, *refs):
    return found(kind, value, "unknown", method="model", refs=[Ref(*ref) for ref in refs])


def enrichment(*findings, text=None, labels=(), identities=(), relations=(), tlp="amber", **fields):
    """A relation is its source's value, its type, its target's value, and its sentence."""
    text = "\n".join(finding["written"] for finding in findings) if text is None else text
    document = DocumentRef(**{"id": "feed-17", "kind": "report", **fields})
    shared = {"tlp": tlp, "models": {"rules": "1"}, "document": document}
    entities = [
        EntityEvent(
            event_id=stable_id(document.id, finding["type"], finding["value"]),
            entity=_entity(text, **finding),
            **shared,
        )
        for finding in findings
    ]
    event = DocumentEvent(
        event_id=stable_id(document.id, text),
        entity_count=len(entities),
        labels=list(labels),
        identities=[Identity([Identifier(*m) for m in group], 0.97) for group in identities],
        relations=[_relation(text, findings, *relation) for relation in relations],
        **shared,
    )
    return Enrichment(entities, event, text)


def _relation(text, findings, source, kind, target, sentence):
    ends = {found["value"]: RelationEnd(found["type"], found["value"]) for found in findings}
    evidence = [Span(text.index(sentence), text.index(sentence) + len(sentence))]
    return Relation(
        type=kind, source=ends[source], target=ends[target], confidence=0.8, evidence=evidence
    )


def _entity(text, written, **fields):
    start = text.index(written)
    return Entity(
        confidence=1.0,
        verdict_reason="listed under a heading of indicators",
        mentions=[Mention(start, start + len(written), written)],
        mention_count=1,
        context=written,
        **fields,
    )


def technique(technique_id, name, *tactics, evidence=(0, 1)):
    return Label(
        scheme="attack",
        id=technique_id,
        name=name,
        score=0.9,
        evidence=[Span(*evidence)],
        tactics=list(tactics),
    )


def cluster(*members, **fields):
    defaults = {"cluster_id": "c0ffee", "revision": 4, "action": "updated", "tlp": "amber"}
    fields = defaults | fields
    return ClusterEvent(
        event_id=stable_id(fields["cluster_id"], str(fields["revision"])),
        models={},
        members=[Identifier(*member) for member in members],
        member_count=len(members),
        evidence=[],
        evidence_count=0,
        since=0,
        **fields,
    )


def whole_report(**fields):
    """One value of every kind that an export treats apart."""
    return enrichment(
        named("threat_actor", "Fancy Bear", ("mitre-attack", "G0007", "APT28")),
        named("threat_actor", "Sofacy", ("mitre-attack", "G0007", "APT28")),
        named("malware", "海莲木马"),
        named("tool", "Mimikatz", ("mitre-attack", "S0002", "Mimikatz")),
        named("campaign", "Operation Tin Kite"),
        named("sensitive.name", "Project Heron"),
        found("cve", "CVE-2021-44228", "unknown"),
        found("attack_technique", "T1059.001", "unknown"),
        found("ipv4", "203.0.113.7"),
        found("ipv6", "2001:db8::7"),
        found("cidr", "198.51.100.0/24"),
        found("domain", "c2.example.com", written="c2.example[.]com"),
        found("url", "https://drop.example.net/a.ps1"),
        found("sha256", SHA256),
        found("email", "lure@example.org"),
        found("registry_key", r"HKEY_CURRENT_USER\Software\TinKite"),
        found("file_path", r"C:\Users\Public\svchost.exe"),
        found("file_name", "invoice_7.lnk"),
        found("bitcoin", WALLET),
        found("phone", "+12025550143"),
        found("telegram", "kite_77", "unknown"),
        found("domain", "undecided.example.com", "unknown"),
        found("domain", "vendor.example.org", "benign"),
        labels=[
            technique("T1566", "Phishing", "initial-access"),
            technique("T1566.001", "Spearphishing Attachment", "initial-access"),
            technique("T1053", "Scheduled Task/Job", "persistence", "execution"),
            Label(scheme="topic", id="malware", name="Malware", score=0.8, evidence=[]),
        ],
        identities=[[("email", "lure@example.org"), ("telegram", "kite_77"), ("bitcoin", WALLET)]],
        **{"title": "Tin Kite", "published_at": PUBLISHED, "source": "rss", **fields},
    )


GLIMMER = [Indicated("malware", "Glimmer RAT", 0.9), Indicated("threat_actor", "Tin Kite", 0.7)]
STORY = [
    "Tin Kite, also tracked as UNC9001, works from Russia. Emotet was not seen.",
    "Tin Kite ran Operation Heron against energy firms in Poland, Eastern Europe and Silesia.",
    "The group broke into Acme Freight through CVE-2021-44228.",
    "UNC9001 runs Mimikatz and Spark Loader, which drops Glimmer RAT, a fork of Quasar.",
    "Glimmer RAT calls c2.example.com and 203.0.113.7 with the stolen password Hunter2!",
    f"Spark Loader is {SHA256}, from https://drop.example.net/a.ps1. Block 198.51.100.9 too.",
]


def campaign_report(**fields):
    """Every kind of relation, and indicators of two families."""
    spark = [Indicated("malware", "Spark Loader", 0.9)]
    places = ("energy", "Poland", "Eastern Europe", "Silesia")
    report = enrichment(
        named("threat_actor", "Tin Kite"),
        named("threat_actor", "UNC9001"),
        named("campaign", "Operation Heron"),
        *(named("malware", name) for name in ("Spark Loader", "Glimmer RAT", "Quasar", "Emotet")),
        named("tool", "Mimikatz", ("mitre-attack", "S0002", "Mimikatz")),
        named("location", "Russia", ("iso-3166", "RU", "Russia")),
        named("location", "Poland", ("iso-3166", "PL", "Poland")),
        named("location", "Eastern Europe", ("stix-region", "eastern-europe", "Eastern Europe")),
        named("location", "Silesia"),
        named("sector", "energy", ("stix-sector", "energy", "Energy")),
        named("organization", "Acme Freight"),
        found("cve", "CVE-2021-44228", "unknown"),
        found("domain", "c2.example.com", roles=["c2"], indicates=GLIMMER),
        found("ipv4", "203.0.113.7", roles=["c2"], indicates=GLIMMER),
        found("sha256", SHA256, indicates=spark),
        found("url", "https://drop.example.net/a.ps1", roles=["distribution"], indicates=spark),
        found("ipv4", "198.51.100.9"),
        text="\n".join(STORY),
        relations=[
            ("UNC9001", "alias-of", "Tin Kite", STORY[0]),
            ("Tin Kite", "originates-from", "Russia", STORY[0]),
            ("Operation Heron", "attributed-to", "Tin Kite", STORY[1]),
            *(("Tin Kite", "targets", place, STORY[1]) for place in places),
            ("Tin Kite", "targets", "Acme Freight", STORY[2]),
            ("Tin Kite", "exploits", "CVE-2021-44228", STORY[2]),
            ("UNC9001", "uses", "Mimikatz", STORY[3]),
            ("UNC9001", "uses", "Spark Loader", STORY[3]),
            ("Spark Loader", "delivers", "Glimmer RAT", STORY[3]),
            ("Glimmer RAT", "variant-of", "Quasar", STORY[3]),
        ],
        **{"title": "Operation Heron", "source": "rss", **fields},
    )
    report.entities[0].entity.mention_count = 2
    return report


def html_page(*enrichments):
    stream = BytesIO()
    with closing(HtmlSink(stream)) as sink:
        for each in enrichments:
            sink.add(each)
    return stream.getvalue().decode()


def indicator(kind, value, status="active", *, revision=1, days_left=30, **fields):
    """A record of the indicator topic, as of now."""
    now = datetime.now(UTC).replace(microsecond=0)
    defaults = {
        "tlp": "amber",
        "created": PUBLISHED,
        "modified": PUBLISHED + timedelta(seconds=revision - 1),
        "first_seen": now - timedelta(90),
        "last_seen": now - timedelta(30),
        "valid_until": now + timedelta(days_left),
        "confidence": 0.9,
        "roles": ["c2"],
        "indicates": GLIMMER,
        "sources": [Source("feed-17", "rss")],
        "source_count": 1,
    }
    return IndicatorEvent(
        event_id=stable_id(kind, value, str(revision)),
        models={},
        indicator=Indicator(kind, value),
        revision=revision,
        status=status,
        **defaults | fields,
    )
