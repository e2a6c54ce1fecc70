"""A folder that MISP reads as a feed: a file for each event, and `manifest.json`."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.domain.indicators import IndicatorView, Source
from threatweave.domain.tlp import strictest
from threatweave.export.misp import (
    MispObject,
    document_uuid,
    empty_event,
    marked_tags,
    misp_attribute,
    misp_uuid,
)
from threatweave.settings.destinations import FeedFolder
from threatweave.sinks.delivery.mirror import Delivery, Mirror, Revision

_MANIFEST_FIELDS = ("Orgc", "Tag", "info", "date", "analysis", "threat_level_id", "timestamp")
_EVENT_FILES = "????????-????-????-????-????????????.json"
# After a tombstone the value goes, but MISP must still learn of the deletion.
_ERASED = {
    "type": "text",
    "category": "Other",
    "value": "withdrawn",
    "deleted": True,
    "to_ids": False,
}
_MOVED = {"name": 'threatweave:origin="changed"'}
"""On an attribute whose record no longer names the document in its event's title."""
_NO_TITLE = "Indicators from a document that has since changed"


class MispFeedMirror(Mirror[IndicatorView | None]):
    """An indicator is one attribute, which stays in the event of the document that first gave it.

    The folder is the only state. An id is an attribute's UUID.
    """

    batch_size = 100_000

    def __init__(self, feed: FeedFolder, delivery: Delivery) -> None:
        super().__init__(delivery)
        self._folder = delivery.required("folder", feed.folder)
        self._manifest_path = self._folder / "manifest.json"
        self._manifest: dict[str, MispObject] = {}
        self._event_of: dict[str, str] = {}
        self._written_at: int | None = None
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"Cannot use deliver.misp.folder: {error.strerror}") from None

    def entries(self, revision: Revision) -> Iterator[tuple[str, IndicatorView | None]]:
        yield misp_uuid("indicator", revision.key), revision.view

    def send(self, batch: dict[str, IndicatorView | None]) -> Iterable[str]:
        try:
            self._catch_up()
            changes: dict[str, dict[str, IndicatorView | None]] = defaultdict(dict)
            for name, view in batch.items():
                if event_uuid := self._event_of.get(name) or (view and _home_of(view)):
                    changes[event_uuid][name] = view
            for event_uuid, views in changes.items():
                self._update(event_uuid, views)
            _write(self._manifest_path, self._manifest)
            self._written_at = self._manifest_path.stat().st_mtime_ns
        except PermissionError:
            raise SetupError("Cannot write to deliver.misp.folder") from None
        except OSError as error:
            raise UnavailableError(f"Cannot write the feed: {error.strerror}") from None
        return batch

    def _catch_up(self) -> None:
        """Reads the folder at the start, and again if another process has had its turn."""
        path = self._manifest_path
        if not path.exists() or path.stat().st_mtime_ns != self._written_at:
            self._manifest, self._event_of = {}, {}
            for event_file in self._folder.glob(_EVENT_FILES):
                self._note(_read(event_file))

    def _note(self, event: MispObject) -> None:
        self._manifest[event["uuid"]] = {name: event[name] for name in _MANIFEST_FIELDS}
        self._event_of |= {item["uuid"]: event["uuid"] for item in event["Attribute"]}

    def _update(self, event_uuid: str, views: dict[str, IndicatorView | None]) -> None:
        path, now = self._folder / f"{event_uuid}.json", datetime.now(UTC)
        if path.exists():
            event = _read(path)
            # MISP fetches only what is newer, to the second.
            event["timestamp"] = max(int(now.timestamp()), event["timestamp"] + 1)
        else:
            first = next(view for view in views.values() if view)
            event = empty_event(event_uuid, _title(_origin(first)), first.first_seen, now)
        attributes = {item["uuid"]: item for item in event["Attribute"]}
        for name, view in views.items():
            old = attributes.get(name, {})
            if view:
                new = misp_attribute(view, name, self.delivery.refs_of, now)
                if event["info"] not in map(_title, [*view.sources, None]):
                    new["Tag"].append(_MOVED)
            else:
                new = {"uuid": name, "Tag": [*old["Tag"][:1], _MOVED], **_ERASED}
            # A view comes again when a report above the ceiling names it, which no time may show.
            if new | {"timestamp": old.get("timestamp")} != old:
                attributes[name] = new | {"timestamp": event["timestamp"]}
        if event["Attribute"] == list(attributes.values()):
            return
        event["Attribute"] = list(attributes.values())
        if all(_MOVED in item["Tag"] for item in attributes.values()):
            # The title may hold what has since been forgotten, and no record would say so again.
            event["info"] = _NO_TITLE
        # Its own marking never falls: its title names the document that first gave the attributes.
        marked = (item for item in (event, *attributes.values()) if item["Tag"])
        markings = {item["Tag"][0]["name"].removeprefix("tlp:") for item in marked}
        event["Tag"] = marked_tags(strictest(markings))
        _write(path, {"Event": event})
        self._note(event)


def _origin(view: IndicatorView) -> Source | None:
    return view.sources[-1] if view.sources else None


def _home_of(view: IndicatorView) -> str | None:
    """The event for an indicator that is in none yet. A withdrawn one needs none."""
    if view.status == "withdrawn":
        return None
    return document_uuid("feed", _origin(view) or Source(""))


def _title(origin: Source | None) -> str:
    if not origin:
        return "Indicators from analysts"
    source = f" ({origin.source})" if origin.source else ""
    return f"Indicators from {origin.url or origin.document_id}{source}"


def _read(path: Path) -> MispObject:
    try:
        return dict(msgspec.json.decode(path.read_bytes())["Event"])
    except (msgspec.DecodeError, KeyError, TypeError):
        raise SetupError(f"{path} is no MISP event: the feed needs a folder of its own") from None


def _write(path: Path, content: MispObject) -> None:
    """A reader never sees half a file, and the file outlives a power cut."""
    draft = path.with_name(".draft")
    with draft.open("wb") as file:
        file.write(msgspec.json.encode(content))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
