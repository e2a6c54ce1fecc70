"""The enrichment agent: the order of work that makes delivery at least once.

1. Take raw bytes with acks off, since Faust acks what it fails to decode or an agent drops.
2. Parse and infer several batches at a time. Neither step has an effect outside this process.
3. Publish one batch at a time, in input order, and wait for the broker to confirm all of it.
4. Only then ack, in order. The consumer commits acked offsets every second.

A failure anywhere leaves its batch and all later ones unacked, and stops the worker.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import accumulate, islice
from typing import Any, cast

from faust import EventT, StreamT

from threatweave.kafka.dead_letters import Inbound
from threatweave.kafka.publisher import Headers
from threatweave.settings import WorkerSettings
from threatweave.telemetry.health import Health
from threatweave.worker.consumer import LosslessConsumer
from threatweave.worker.pipeline import Pipeline

GATHER_SECONDS = 0.02


class EnrichmentAgent:
    consumer: LosslessConsumer

    def __init__(
        self,
        worker: WorkerSettings,
        pipeline: Pipeline,
        health: Health,
        fail: Callable[[BaseException], None],
    ) -> None:
        self._worker = worker
        self._pipeline = pipeline
        self._health = health
        self._fail = fail
        self._waiting: deque[EventT[Any]] = deque()
        self._arrived = asyncio.Event()
        self._running: set[asyncio.Task[None]] = set()
        self._slots = asyncio.Semaphore(worker.batches_in_flight)
        self._parser_turn = asyncio.Lock()

    async def consume(self, stream: StreamT[bytes]) -> None:
        """Gathers all the time: Faust would gather only while we wait, so little when busy."""
        starting = asyncio.create_task(self._start_batches(stream))
        starting.add_done_callback(self._check)
        waiting = self._waiting
        arrivals = cast(Any, stream).noack().noack_take(self._worker.batch_size, GATHER_SECONDS)
        try:
            async for events in arrivals:
                # Rebalances during an outage must not pile up copies of the backlog.
                while waiting and not self.consumer.backlog.holds(waiting[0].message):
                    waiting.popleft()
                waiting += events
                self._arrived.set()
        finally:
            starting.cancel()

    async def _start_batches(self, stream: StreamT[bytes]) -> None:
        previous = None
        while True:
            await self._slots.acquire()
            await self._arrived.wait()
            # What has not started when a rebalance or a shutdown begins is fetched again.
            batch = self._still_ours(self._next_batch())
            if not batch or not self.consumer.assigned or stream.app.should_stop:
                self._slots.release()
                continue
            previous = asyncio.create_task(self._handle(stream, batch, previous))
            self._running.add(previous)
            previous.add_done_callback(self._finished)

    def _next_batch(self) -> list[EventT[Any]]:
        events = list(islice(self._waiting, self._worker.batch_size))
        stretch = min(self._pipeline.stretch(topic) for topic in {e.message.topic for e in events})
        batch = _by_bytes(events, stretch * self._worker.batch_bytes)
        for _ in batch:
            self._waiting.popleft()
        if not self._waiting:
            self._arrived.clear()
        return batch

    async def drain(self) -> None:
        """Lets the running batches end, unless an outage means that they cannot."""
        deadline = time.monotonic() + self._worker.drain_seconds
        while self._running and not self._health.failing and time.monotonic() < deadline:
            await asyncio.wait(self._running, timeout=0.1)

    async def _handle(
        self,
        stream: StreamT[bytes],
        events: Sequence[EventT[Any]],
        previous: asyncio.Task[None] | None,
    ) -> None:
        pipeline = self._pipeline
        batch = [_inbound(event) for event in events]
        async with self._parser_turn:
            prepared = await asyncio.to_thread(pipeline.prepare, batch)
        outcomes = await asyncio.to_thread(pipeline.complete, batch, prepared)
        del prepared
        if previous:
            await previous
        if not self._still_ours(events):
            return
        await asyncio.to_thread(pipeline.publish, batch, outcomes)
        for event in events:
            await stream.ack(event)
        pipeline.account(batch, outcomes)

    def _still_ours(self, events: Sequence[EventT[Any]]) -> list[EventT[Any]]:
        return [event for event in events if self.consumer.backlog.holds(event.message)]

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        self._slots.release()
        self._check(task)

    def _check(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._fail(error)


def _by_bytes(events: list[EventT[Any]], limit: float) -> list[EventT[Any]]:
    """The first event, and those after it that fit."""
    sizes = accumulate(len(event.message.value or b"") for event in events)
    return events[: max(1, sum(size <= limit for size in sizes))]


def _inbound(event: EventT[Any]) -> Inbound:
    message = event.message
    return Inbound(
        topic=message.topic,
        partition=message.partition,
        offset=message.offset,
        timestamp=round(message.timestamp * 1000) if (message.timestamp or 0) > 0 else None,
        key=message.key,
        value=message.value,
        headers=cast(Headers, message.headers or ()),
    )
