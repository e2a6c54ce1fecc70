"""Faust's consumer, with its fetch loop and its choice of commit offsets replaced.

Faust 0.15.3 acks the messages that it skips in a rebalance, commits past an unacked offset,
discards fetched records without rewinding a partition that has no commit yet, and bounds its
buffer by count alone. Here every fetched record enters a `Backlog` before Faust sees it, and
leaves only by the agent's ack, so no commit can pass an unfinished message.
"""

import asyncio
import logging
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, cast

from aiokafka.errors import TopicAuthorizationFailedError  # type: ignore[import-untyped]
from faust.transport.consumer import RecordMap
from faust.transport.drivers.aiokafka import Consumer
from faust.types import TP, Message
from mode import ServiceT

from threatweave.domain.errors import SetupError
from threatweave.kafka.publisher import Headers
from threatweave.worker.client_thread import ClientThread

# Holding a message costs about this much beyond its own bytes.
MESSAGE_OVERHEAD_BYTES = 2048
RECORDS_PER_FETCH = 128


class Backlog:
    """The messages of one assignment that were fetched and are not finished."""

    def __init__(self) -> None:
        self._messages: defaultdict[TP, OrderedDict[int, Message]] = defaultdict(OrderedDict)
        self.read_to: dict[TP, int] = {}
        """Every message before these offsets has been added."""
        self.committed: dict[TP, int] = {}
        self.bytes: Counter[str] = Counter()
        """By topic."""

    @property
    def finished_to(self) -> dict[TP, int]:
        """The offset that each partition can resume from."""
        return {
            tp: next((message.offset for message in self._messages[tp].values()), end)
            for tp, end in self.read_to.items()
        }

    def add(self, message: Message) -> None:
        self._messages[message.tp][id(message)] = message
        self.read_to[message.tp] = message.offset + 1
        self.bytes[message.topic] += _size(message)

    def has_room(self, tp: TP, limit: int) -> bool:
        """A partition that has nothing to do may pass the limit, which another may have filled."""
        return self.bytes[tp.topic] < limit or not self._messages[tp]

    def holds(self, message: Message) -> bool:
        return id(message) in self._messages[message.tp]

    def finish(self, message: Message) -> None:
        waiting = self._messages[message.tp]
        if next(iter(waiting)) != id(message):
            raise RuntimeError("A message was acked before an earlier one of its partition")
        del waiting[id(message)]
        self.bytes[message.topic] -= _size(message)


def _size(message: Message) -> int:
    headers = sum(len(value or b"") for _, value in cast(Headers, message.headers or ()))
    return len(message.key or b"") + len(message.value or b"") + headers + MESSAGE_OVERHEAD_BYTES


class LosslessConsumer(Consumer):
    logger = logging.getLogger("faust.consumer")
    _thread: ClientThread
    backlog_limit: int
    on_assigned: Callable[[], None]
    drain: Callable[[], Awaitable[None]]
    """Waits, for a bounded time, for the batches that have started."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.backlog = Backlog()
        self.assigned = False
        """False from the start of a rebalance to its end."""

    def _new_consumer_thread(self) -> ClientThread:
        return ClientThread(self, loop=self.loop, beacon=self.beacon)

    def ack(self, message: Message) -> bool:
        self._unacked_messages.discard(message)
        # Faust tracks only the messages that it hands to an agent, not those that it skips.
        if message.tracked and self.backlog.holds(message):
            self.backlog.finish(message)
        return True

    def group_error(self) -> BaseException | None:
        return self._thread.group_error()

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        backlog = self.backlog
        offsets = dict(backlog.finished_to.items() - backlog.committed.items())
        if not (offsets and await self._commit(offsets)):
            return False
        backlog.committed |= offsets
        return True

    async def wait_empty(self) -> None:
        await self.drain()
        # Twice, since a call that finds a commit under way only waits for that one.
        await self.commit()
        await self.commit()

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self.assigned = False
        await super().on_partitions_revoked(revoked)
        self.backlog = Backlog()

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        # Faust resumes the flow itself, and empties the agent's queue as it does.
        self.stop_flow()
        await super().on_partitions_assigned(assigned, generation_id)
        self.assigned = True
        self.on_assigned()

    async def perform_seek(self) -> None:
        """aiokafka starts each new assignment at its committed offset, and we discard nothing."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's warnings would fire in every outage; the lag and progress metrics say more."""

    async def _drain_messages(self, fetcher: ServiceT) -> None:
        # Faust takes its own cancellation for a crash when the worker stops in a rebalance.
        with suppress(asyncio.CancelledError):
            try:
                await self._keep_fetching(fetcher)
            except TopicAuthorizationFailedError as error:
                raise SetupError(f"This worker's login may not read {error.args[0]}") from None

    async def _keep_fetching(self, fetcher: ServiceT) -> None:
        while not (self.should_stop or fetcher.should_stop):
            await self._flowing()
            partitions = self.assignment()
            wanted = {tp for tp in partitions if self.backlog.has_room(tp, self.backlog_limit)}
            if not wanted:
                await asyncio.sleep(0.02)
                continue
            timeout = 1.0 if wanted == partitions else 0.02
            fetched, ends, backlog = await self._thread.call_thread(self._fetch, wanted, timeout)
            await self._flowing()
            messages = [self._to_message(tp, r) for tp, records in fetched.items() for r in records]
            for message in messages:
                backlog.add(message)
            backlog.read_to |= ends
            for message in messages:
                if self.assigned and backlog is self.backlog:
                    await self.callback(message)

    async def _fetch(
        self, partitions: set[TP], timeout: float
    ) -> tuple[RecordMap, dict[TP, int], Backlog]:
        """Runs on aiokafka's thread, where no rebalance can come between the three results."""
        client = self._thread._ensure_consumer()
        fetched = await self._thread._fetch_records(client, partitions, timeout, RECORDS_PER_FETCH)
        return fetched, self._thread.positions(), self.backlog

    async def _flowing(self) -> None:
        while not (self.assigned and self.flow_active):
            await asyncio.sleep(0.02)
