"""All that workers and the writer put on the STIX topic, held against STIX 2.1's versioning."""

import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from tests.export.builders import enrichment, found, named
from tests.export.validation import assert_valid_stix
from tests.identity.test_properties import SEEDS
from tests.identity.world import TICKS, MemoryTopic
from tests.indicators.board import Board, verdict
from threatweave.domain.entities import Indicated
from threatweave.domain.statements import Arrival
from threatweave.settings import Settings
from threatweave.state.compacted import DAY_MS, LogPair, now_ms
from threatweave.state.forgetting import ForgetList
from threatweave.state.indicators.revoked_ids import RevokedIds
from threatweave.worker.outputs import outputs_of

YESTERDAY = datetime.now(UTC) - timedelta(1)


class Exporting(MemoryTopic):
    def __init__(self, exports):
        super().__init__()
        self._exports = exports

    def append(self, records):
        self._exports(records)
        return super().append(records)


class Service(Board):
    """A worker and the writer, with the STIX export on."""

    def __init__(self):
        super().__init__(start=False)
        self.settings = Settings(exports={"stix": True})
        self.bundles, self.revoked = [], RevokedIds(self.settings)
        self.topics = LogPair(*map(self._topic, (self.kind.evidence_exports, self.kind.exports)))
        self.restart()

    def now(self):
        return now_ms() + round(self.days_passed * DAY_MS)

    def _topic(self, exports):
        return Exporting(lambda records: self._put(exports(self.settings, records)))

    def _put(self, records):
        self.bundles += [msgspec.json.decode(record.value) for record in records]

    def read(self, name, hosts="", malware="", actor="", *, settle=True, **fields):
        """A report: the hosts belong to the malware, which the actor uses."""
        owners = [Indicated("malware", malware, 0.9)] if malware else []
        entities = [found("domain", f"{host}.example", indicates=owners) for host in hosts.split()]
        entities += [named(k, v) for k, v in (("malware", malware), ("threat_actor", actor)) if v]
        uses = [(actor, "uses", malware, actor)] * bool(actor)
        report = enrichment(
            *entities, id=name, relations=uses, **{"published_at": YESTERDAY} | fields
        )
        arrival = Arrival("raw", 0, tick := next(TICKS), tick, is_broker_time=True)
        records = outputs_of(report, self.settings, arrival, ForgetList()).findings
        self.revoked.catch_up(self.topics.evidence)
        topics = self.settings.topics
        self._put(self.revoked.cleaned(r) for r in records if r.topic == topics.stix)
        evidence = [(r.key, r.value) for r in records if r.topic == topics.indicator_evidence]
        self.topics.evidence.append(evidence)
        if settle:
            self.settle()

    def latest(self):
        """Each id's last version. Checks that none follows a revocation, or has two contents."""
        versions = defaultdict(dict)
        for item in (i for bundle in self.bundles for i in bundle["objects"] if "modified" in i):
            known, modified = versions[item["id"]], datetime.fromisoformat(item["modified"])
            assert modified in known or not any("revoked" in old for old in known.values())
            assert "revoked" in item or not any("revoked" in old for old in known.values())
            assert known.setdefault(modified, item) == item
        return {name: known[max(known)] for name, known in versions.items()}

    def live(self):
        latest = self.latest()
        alive = {name: item for name, item in latest.items() if "revoked" not in item}
        said = [item["name"] for item in alive.values() if item["type"] == "indicator"]
        for link in (item for item in alive.values() if item["type"] == "relationship"):
            source, target = (alive[link[end]]["name"] for end in ("source_ref", "target_ref"))
            said.append(f"{source} {link['relationship_type']} {target}")
        return sorted(text.replace(".example", "") for text in said)


@pytest.fixture
def service():
    return Service()


def test_a_correction_revokes_what_no_other_report_says_and_it_returns_under_new_ids(service):
    service.read("1", "a b", "Moth", "Kite")
    service.read("2", "b", "Moth")
    service.read("1", "b", "Glimmer", "Kite")
    assert service.live() == ["Kite uses Glimmer", "b", "b indicates Glimmer", "b indicates Moth"]
    service.read("3", "a", "Moth", "Kite")
    assert {"a", "a indicates Moth", "Kite uses Moth"} < set(service.live())
    for bundle in service.bundles:
        assert_valid_stix(bundle)


def test_a_later_report_leaves_out_what_an_analyst_has_cleared(service):
    service.read("1", "a", "Moth")
    service.send(verdict("a", "benign"))
    service.read("2", "a b", "Moth")
    assert service.live() == ["b", "b indicates Moth"]
    [bundle] = (b for b in service.bundles if "b.example" in str(b))
    assert [item["type"] for item in bundle["objects"]].count("observed-data") == 1
    service.send(verdict("a", None))
    assert service.live() == ["a", "a indicates Moth", "b", "b indicates Moth"]


@pytest.mark.parametrize("correction", [{}, {"hosts": "a", "tlp": "red"}])
def test_a_version_that_the_writer_never_saw_as_current_is_revoked_too(service, correction):
    service.read("1", "a", "Moth", "Kite", settle=False)
    service.read("1", **correction)
    assert service.live() == []


def test_a_revocation_outlives_the_record_and_the_store(service):
    service.read("1", "a")
    service.read("1")
    service.days_passed = 366
    service.settle()
    assert service.records == {}
    for topic in service.topics:
        topic.compact()
    service.days_passed = 0
    service.lose_store()
    service.read("2", "a")
    assert service.live() == ["a"]


def test_what_has_only_aged_out_is_not_revoked(service):
    service.read("1", "a", "Moth", "Kite")
    for service.days_passed in (200, 600, 1000):
        service.settle()
    assert [topic.compacted() for topic in service.topics] == [[], []]
    assert not any("revoked" in item for item in service.latest().values())


def test_of_two_corrections_with_one_date_the_later_wins(service):
    for tlp in ("green", "clear", "amber", "green", "amber", "clear"):
        service.read("1", "a", "Moth", "Kite", tlp=tlp, settle=False)
        marked = [item for item in service.latest().values() if "object_marking_refs" in item]
        assert len({item["object_marking_refs"][0] for item in marked}) == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_live_is_what_the_current_reports_and_verdicts_say(service, seed):
    rng, reports, cleared = random.Random(seed), {}, set()
    for _ in range(30):
        if rng.random() < 0.2:
            host, ruling = rng.choice("abc"), rng.choice(["benign", None])
            cleared = cleared | {host} if ruling else cleared - {host}
            service.send(verdict(host, ruling, tlp="clear"))
            continue
        name, tlp = str(rng.randrange(3)), rng.choice(["clear", "amber", "amber", "red"])
        said = (
            rng.sample("abc", rng.randrange(3)),
            rng.choice(["Moth", "Wasp"]),
            rng.choice(["", "Kite"]),
        )
        reports[name] = ([], "", "") if tlp == "red" else said
        service.read(name, " ".join(said[0]), *said[1:], tlp=tlp, settle=rng.random() < 0.6)
        if rng.random() < 0.1:
            service.lose_store()
    service.settle()
    expected = {f"{actor} uses {malware}" for _, malware, actor in reports.values() if actor}
    for hosts, malware, _ in reports.values():
        for host in set(hosts) - cleared:
            expected |= {host, f"{host} indicates {malware}"}
    assert service.live() == sorted(expected)
