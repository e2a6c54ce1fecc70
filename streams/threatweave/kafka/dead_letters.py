"""Dead letters: writing them, reading them back, and holding back a topic that gives too many."""

import logging
import re
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from functools import partial

import msgspec
from msgspec import Struct

from threatweave.domain.errors import BadInputError
from threatweave.domain.statements import Arrival
from threatweave.kafka.publisher import Headers, Record

log = logging.getLogger(__name__)

CONNECT = "__connect.errors."
REASON = "threatweave.reason"
TIMESTAMP = "threatweave.timestamp"
ARRIVAL = "threatweave.arrival"
PART = "threatweave.part"
LONGEST_MESSAGE = 500
HOLD_SECONDS = 10


class Inbound(Struct, frozen=True, kw_only=True):
    """A message of a raw topic, exactly as it came."""

    topic: str
    partition: int
    offset: int
    timestamp: int | None = None
    """Milliseconds since 1970."""
    is_broker_time: bool = False
    key: bytes | None = None
    value: bytes | None = None
    headers: Headers = ()

    @property
    def arrival(self) -> Arrival:
        """A replayed message keeps its first place, so that it cannot displace a later crawl."""
        header = next((value for name, value in self.headers if name == ARRIVAL), None)
        if first := re.fullmatch(rb"(\d{1,9})/(\d{1,18})/(\d{1,15})", header or b""):
            return Arrival(self.topic, int(first[1]), int(first[2]), int(first[3]))
        return Arrival(self.topic, self.partition, self.offset, self.timestamp, self.is_broker_time)


def dead_letter(
    message: Inbound, error: BadInputError, *, topic: str, group: str, limit: int
) -> list[Record]:
    """One record, or numbered parts of the packed original where that would pass `limit`."""
    context = {
        "topic": message.topic,
        "partition": message.partition,
        "offset": message.offset,
        "connector.name": group,
        "task.id": 0,
        "stage": "VALUE_CONVERTER" if error.reason == "malformed" else "TRANSFORMATION",
        "class.name": "threatweave.worker.pipeline.Pipeline",
        "exception.class.name": f"{type(error).__module__}.{type(error).__name__}",
        "exception.message": str(error)[:LONGEST_MESSAGE],
    }
    headers = [(CONNECT + name, str(value).encode()) for name, value in context.items()]
    headers += [(REASON, error.reason.encode()), (TIMESTAMP, b"%d" % (message.timestamp or 0))]
    whole = Record(topic, message.key, message.value, [*message.headers, *headers])
    if whole.size <= limit:
        return [whole]
    packed = msgspec.msgpack.encode((message.key, message.value, message.headers))
    key = f"{message.topic}/{message.partition}/{message.offset}".encode()
    room = limit - Record(topic, key, None, [*headers, (PART, bytes(24))]).size
    parts = [packed[start : start + room] for start in range(0, len(packed), room)]
    return [
        Record(topic, key, part, [*headers, (PART, f"{number}/{len(parts)}".encode())])
        for number, part in enumerate(parts, 1)
    ]


class Restorer:
    """Turns dead letters, in the order of their partition, back into the original records."""

    def __init__(self) -> None:
        self._parts: dict[tuple[bytes | None, int, bytes | None], dict[int, bytes]] = {}

    @property
    def incomplete(self) -> int:
        return len(self._parts)

    def restore(self, letter: Record) -> Record | None:
        """None until the last part has come. Raises BadInputError if we did not write `letter`."""
        # Our headers come last, so they win over any of the same name in the original.
        names = [name for name, _ in letter.headers]
        try:
            first = len(names) - 1 - names[::-1].index(CONNECT + "topic")
            ours = dict(letter.headers[first:])
            topic = (ours[CONNECT + "topic"] or b"").decode()
            original = partial(Record, topic, timestamp=int(ours.get(TIMESTAMP) or 0))
            place = (CONNECT + "partition", CONNECT + "offset", TIMESTAMP)
            arrival = (ARRIVAL, b"/".join(ours.get(name) or b"" for name in place))
            if PART not in ours:
                return original(letter.key, letter.value, [*letter.headers[:first], arrival])
            number, count = map(int, (ours[PART] or b"").split(b"/"))
            whose = (letter.key, count, ours.get(CONNECT + "exception.message"))
            if number > 1 and whose not in self._parts:
                return None  # A retry repeated the end of a letter that is already whole.
            parts = self._parts.setdefault(whose, {})
            parts[number] = letter.value or b""
            if len(parts) < count:
                return None
            del self._parts[whose]
            key, value, headers = msgspec.msgpack.decode(
                b"".join(part for _, part in sorted(parts.items())),
                type=tuple[bytes | None, bytes | None, list[tuple[str, bytes | None]]],
            )
        except (ValueError, msgspec.DecodeError):
            raise BadInputError("This record is not a dead letter of ours") from None
        return original(key, value, [*headers, arrival])


class DeadLetterGuard:
    """Holds a topic back when most of it is bad, as the likely cause is a setting.

    A hold lasts HOLD_SECONDS. If the messages after it are as bad, the next hold begins.
    """

    def __init__(self, share: float, window: int) -> None:
        self._share = share
        self._window = window
        self._recent: dict[str, deque[str | None]] = {}
        self._held_until: dict[str, float] = {}

    def holds(self, topic: str) -> bool:
        return time.monotonic() < self._held_until.get(topic, 0)

    def count(self, outcomes: Iterable[tuple[str, str | None]]) -> None:
        """Takes each message's topic, and its reason if it became a dead letter."""
        by_topic: defaultdict[str, list[str | None]] = defaultdict(list)
        for topic, reason in outcomes:
            by_topic[topic].append(reason)
        for topic, latest in by_topic.items():
            recent = self._recent.setdefault(topic, deque(maxlen=self._window))
            recent.extend(latest)
            reasons = Counter(filter(None, recent))
            is_still_bad = sum(map(bool, latest)) > self._share * len(latest)
            if is_still_bad and reasons.total() > self._share * self._window:
                self._held_until[topic] = time.monotonic() + HOLD_SECONDS
                log.error(
                    f"{topic} is held back: {reasons.total()} of its last {len(recent)} messages "
                    f"became dead letters, most as {reasons.most_common(1)[0][0]}. Check the "
                    "producer and the input settings, then run `threatweave replay`; or raise "
                    "worker.dead_letter_share"
                )
