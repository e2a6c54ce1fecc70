import json

import pytest

from tests.export.builders import indicator
from tests.export.validation import loaded_by_pymisp
from tests.sinks.destinations import RecordedDelivery, send
from threatweave.domain.indicators import Source
from threatweave.settings.destinations import FeedFolder
from threatweave.sinks.delivery.mirror import Revision
from threatweave.sinks.delivery.misp_feed import MispFeedMirror


@pytest.fixture
def start(tmp_path):
    return lambda: MispFeedMirror(FeedFolder(folder=tmp_path), RecordedDelivery("misp"))


def feed(folder):
    """Every event that the manifest names, by its title."""
    events = {}
    for uuid, entry in json.loads((folder / "manifest.json").read_bytes()).items():
        event = json.loads((folder / f"{uuid}.json").read_bytes())
        assert entry.items() <= event["Event"].items()
        events[entry["info"]] = loaded_by_pymisp(event)
    return events


def test_each_document_is_an_event_under_its_strictest_marking(start, tmp_path):
    send(
        start(),
        indicator("domain", "c2.example.com", tlp="clear"),
        indicator("ipv4", "203.0.113.7", days_left=-1),
        indicator("ipv4", "203.0.113.8", "withdrawn"),
        indicator("url", "http://a.example/", sources=[], tlp="green"),
    )
    events = feed(tmp_path)

    assert {title: event.tags[0].name for title, event in events.items()} == {
        "Indicators from feed-17 (rss)": "tlp:amber",
        "Indicators from analysts": "tlp:green",
    }
    flags = {a.value: a.to_ids for a in events["Indicators from feed-17 (rss)"].attributes}
    assert flags == {"c2.example.com": True, "203.0.113.7": False}


def test_a_withdrawal_after_a_restart_deletes_the_attribute_in_a_newer_event(start, tmp_path):
    send(start(), indicator("domain", "c2.example.com"))
    [before] = feed(tmp_path).values()

    send(start(), indicator("domain", "c2.example.com", "withdrawn", revision=2, sources=[]))

    [after] = feed(tmp_path).values()
    [old], [new] = before.attributes, after.attributes
    assert (new.uuid, new.deleted, new.to_ids) == (old.uuid, True, False)
    assert after.timestamp > before.timestamp and new.timestamp > old.timestamp


def test_a_tombstone_erases_the_value_and_keeps_the_deletion(start, tmp_path):
    mirror, address = start(), indicator("email", "kite@example.org")
    send(mirror, address)
    mirror.add(Revision(address.indicator.key, None))
    mirror.add(Revision("never listed", None))
    mirror.flush()

    [event] = feed(tmp_path).values()
    assert [attribute.deleted for attribute in event.attributes] == [True]
    assert not any("kite@" in path.read_text() for path in tmp_path.iterdir())


def test_a_title_goes_once_no_record_names_its_document_so(start, tmp_path):
    def reported(number, url):
        return indicator("ipv4", f"203.0.113.{number}", sources=[Source("17", "rss", url)])

    profile = "https://forum.example/u/quiet_heron"
    send(start(), reported(1, profile), reported(2, profile), reported(3, profile))
    send(start(), indicator("ipv4", "203.0.113.1", "withdrawn", sources=[]))
    assert [*feed(tmp_path)] == [f"Indicators from {profile} (rss)"]

    for number in (2, 3):
        send(start(), reported(number, None))
    assert not any("heron" in path.read_text() for path in tmp_path.iterdir())
    [event] = feed(tmp_path).values()
    assert [attribute.to_ids for attribute in event.attributes] == [False, True, True]


def test_a_crash_before_the_manifest_and_a_standbys_turn_lose_nothing(start, tmp_path):
    def reported(number):
        return indicator("ipv4", f"203.0.113.{number}", sources=[Source(f"feed-{number}")])

    first, standby = start(), start()
    send(first, reported(1))
    (tmp_path / "manifest.json").unlink()
    send(standby, reported(2))
    send(first, reported(3))

    assert len(feed(tmp_path)) == 3


def test_two_feeds_that_number_their_documents_alike_get_two_events(start, tmp_path):
    send(
        start(),
        indicator("ipv4", "203.0.113.7", sources=[Source("17", "rss")]),
        indicator("ipv4", "203.0.113.8", sources=[Source("17", "mail")]),
    )
    assert feed(tmp_path).keys() == {"Indicators from 17 (rss)", "Indicators from 17 (mail)"}


def test_an_event_keeps_the_marking_of_the_document_in_its_title(start, tmp_path):
    send(start(), indicator("ipv4", "203.0.113.7", sources=[Source("incident-4")]))
    send(start(), indicator("ipv4", "203.0.113.7", tlp="clear", revision=2))

    [event] = feed(tmp_path).values()
    assert (event.tags[0].name, event.attributes[0].tags[0].name) == ("tlp:amber", "tlp:clear")


def test_a_view_that_comes_again_leaves_no_trace(start, tmp_path):
    public = indicator("ipv4", "203.0.113.7", tlp="clear")
    send(start(), public)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    send(start(), public)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
