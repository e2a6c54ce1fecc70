"""The enrichment agent: the order of work that makes delivery at least once.

1. Take raw bytes with acks off, since Faust acks what it fails to decode or an agent drops.
2. Hand batches to the pool of processes, from each partition in turn. That has no outside effect.
3. Publish each partition's batches in input order, and wait for the sink's flush.
4. Only then ack, in order. The consumer commits acked offsets every second.

A failure anywhere leaves its batch and the partition's later ones unacked, and stops the worker.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, cast

from faust import EventT, StreamT
from faust.types import TP

from threatweave.kafka.dead_letters import Inbound
from threatweave.kafka.publisher import Headers
from threatweave.settings import WorkerSettings
from threatweave.telemetry.health import Health
from threatweave.worker.consumer import LosslessConsumer
from threatweave.worker.lanes import Batch, Lane
from threatweave.worker.pipeline import Pipeline

LOG_APPEND_TIME = 1
GATHER_SECONDS = 0.02
LOOK_AGAIN_SECONDS = 0.5


class EnrichmentAgent:
    consumer: LosslessConsumer
    _stream: StreamT[bytes]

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
        # The lane that was served longest ago comes first.
        self._lanes: defaultdict[TP, Lane] = defaultdict(Lane)
        self._running: set[asyncio.Task[None]] = set()
        self._publishing = asyncio.Lock()

    async def consume(self, stream: StreamT[bytes]) -> None:
        """Gathers all the time: Faust would gather only while we wait, so little when busy."""
        self._stream = stream
        looking = asyncio.create_task(self._keep_looking())
        looking.add_done_callback(self._finished)
        arrivals = cast(Any, stream).noack().noack_take(self._worker.batch_size, GATHER_SECONDS)
        try:
            async for events in arrivals:
                for event in events:
                    self._lanes[event.message.tp].waiting.append(event)
                self._start_batches()
        finally:
            looking.cancel()

    async def drain(self) -> None:
        """Lets the running batches end, unless an outage means that they cannot."""
        deadline = time.monotonic() + self._worker.drain_seconds
        while self._running and not self._health.failing and time.monotonic() < deadline:
            await asyncio.wait(self._running, timeout=0.1)

    async def _keep_looking(self) -> None:
        """Nothing else tells us that a topic's hold has run out."""
        while True:
            await asyncio.sleep(LOOK_AGAIN_SECONDS)
            self._start_batches()

    def _start_batches(self) -> None:
        """A batch starts only when a process is free, so it is as full as it can be."""
        for lane in self._lanes.values():
            lane.drop_lost(self._is_ours)
        # What has not started when a rebalance or a shutdown begins is fetched again.
        if not self.consumer.assigned or self._stream.app.should_stop:
            return
        while place := self._next_turn():
            lane = self._lanes[place] = self._lanes.pop(place)
            most_bytes = self._pipeline.stretch(place.topic) * self._worker.batch_bytes
            batch = lane.start_batch(self._worker.batch_size, most_bytes)
            task = asyncio.create_task(self._handle(batch))
            self._running.add(task)
            task.add_done_callback(self._finished)

    def _next_turn(self) -> TP | None:
        sizes, guard = self._pipeline.sizes, self._pipeline.guard
        started = [batch for lane in self._lanes.values() for batch in lane.started]
        in_pool = sum(batch.outcomes is None for batch in started)
        if in_pool >= sizes.processes or len(started) >= sizes.batches:
            return None
        for place, lane in self._lanes.items():
            has_room = len(lane.started) < sizes.batches_per_partition
            if lane.waiting and has_room and not guard.holds(place.topic):
                return place
        return None

    async def _handle(self, batch: Batch) -> None:
        messages = [_inbound(event) for event in batch.events]
        batch.outcomes = await asyncio.to_thread(self._pipeline.enrich, messages)
        self._start_batches()
        async with self._publishing:
            await self._publish()
        self._start_batches()

    async def _publish(self) -> None:
        """All batches whose turn has come share one flush."""
        ready = [(lane, batch) for lane in self._lanes.values() for batch in lane.publishable]
        ours = [
            (event, outcome)
            for _, batch in ready
            for event, outcome in zip(batch.events, batch.outcomes or (), strict=True)
            if self._is_ours(event)
        ]
        if finished := [(_inbound(event), outcome) for event, outcome in ours]:
            await asyncio.to_thread(self._pipeline.publish, finished)
            for event, _ in ours:
                await self._stream.ack(event)
            self._pipeline.account(finished)
        for lane, batch in ready:
            lane.started.remove(batch)

    def _is_ours(self, event: EventT[Any]) -> bool:
        return self.consumer.backlog.holds(event.message)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._fail(error)


def _inbound(event: EventT[Any]) -> Inbound:
    message = event.message
    return Inbound(
        topic=message.topic,
        partition=message.partition,
        offset=message.offset,
        timestamp=round(message.timestamp * 1000) if (message.timestamp or 0) > 0 else None,
        is_broker_time=message.timestamp_type == LOG_APPEND_TIME,
        key=message.key,
        value=message.value,
        headers=cast(Headers, message.headers or ()),
    )
