"""Kafka's classic group protocol, served in place of Tansu's.

Tansu 0.6 keeps a leader that leaves during a rebalance, after which the group never forms again.
Here, as on Kafka, a rebalance waits for every member, and a dropped member cannot commit.
"""

import io
import threading
import time
import uuid
from collections import defaultdict
from dataclasses import dataclass
from enum import Enum

from aiokafka.protocol.commit import OffsetCommitRequest_v3, OffsetFetchRequest_v3
from aiokafka.protocol.group import (
    HeartbeatRequest_v1,
    JoinGroupRequest_v5,
    LeaveGroupRequest_v1,
    SyncGroupRequest_v1,
)

ILLEGAL_GENERATION, UNKNOWN_MEMBER_ID, REBALANCE_IN_PROGRESS, MEMBER_ID_REQUIRED = 22, 25, 27, 79
REQUESTS = {
    JoinGroupRequest_v5: "join",
    SyncGroupRequest_v1: "sync",
    HeartbeatRequest_v1: "heartbeat",
    LeaveGroupRequest_v1: "leave",
    OffsetCommitRequest_v3: "commit",
    OffsetFetchRequest_v3: "committed",
}
State = Enum("State", "JOINING SYNCING STABLE")


class Coordinator:
    def __init__(self):
        self._requests = {request.API_KEY: request for request in REQUESTS}
        self.versions = {request.API_KEY: request.API_VERSION for request in REQUESTS}
        self._lock = threading.Condition()
        self._groups = defaultdict(lambda: _Group(self._lock))

    def answer(self, key, body):
        """Blocks as Kafka does. None means that the request is for the broker."""
        if not (request := self._requests.get(key)):
            return None
        name, *fields = request.SCHEMA.decode(io.BytesIO(body))
        with self._lock:
            group = self._groups[name]
            group.advance()
            response = getattr(group, REQUESTS[request])(*fields)
        throttle = 0
        return request.RESPONSE_TYPE.SCHEMA.encode((throttle, *response))


@dataclass
class _Member:
    session_seconds: float
    rebalance_seconds: float
    protocol: str
    metadata: bytes
    heard_at: float = 0.0
    has_rejoined: bool = True


class _Group:
    """Each request's method takes its fields and returns the response's."""

    def __init__(self, lock):
        self._lock = lock
        self._members = {}
        self._invited = set()
        self._generation = 0
        self._assignments = {}
        self._offsets = defaultdict(lambda: -1)
        self._state, self._rebalancing_since = State.STABLE, 0.0

    def join(self, session_ms, rebalance_ms, name, _instance, _type, protocols):
        if not name:
            self._invited.add(name := uuid.uuid4().hex)
            return MEMBER_ID_REQUIRED, -1, "", "", name, []
        if name in self._members or name in self._invited:
            self._invited.discard(name)
            self._rebalance()
            self._members[name] = _Member(session_ms / 1000, rebalance_ms / 1000, *protocols[0])
            before = self._generation
            self._hold(name, lambda: self._generation == before)
        if name not in self._members:
            return UNKNOWN_MEMBER_ID, -1, "", "", "", []
        leader = next(iter(self._members))
        members = [(n, None, m.metadata) for n, m in self._members.items() if name == leader]
        return 0, self._generation, self._members[name].protocol, leader, name, members

    def sync(self, generation, name, assignments):
        if error := self._hear(generation, name):
            return error, b""
        if self._state is State.SYNCING and name == next(iter(self._members)):
            self._assignments, self._state = dict(assignments), State.STABLE
            self._lock.notify_all()
        self._hold(name, lambda: (self._state, self._generation) == (State.SYNCING, generation))
        if (self._state, self._generation) != (State.STABLE, generation):
            return REBALANCE_IN_PROGRESS, b""
        return 0, self._assignments.get(name, b"")

    def heartbeat(self, generation, name):
        rebalancing = REBALANCE_IN_PROGRESS if self._state is State.JOINING else 0
        return (self._hear(generation, name) or rebalancing,)

    def leave(self, name):
        if not self._members.pop(name, None):
            return (UNKNOWN_MEMBER_ID,)
        self._rebalance()
        return (0,)

    def commit(self, generation, name, _retention, topics):
        rebalancing = REBALANCE_IN_PROGRESS if self._state is State.SYNCING else 0
        needs_no_member = generation < 0 and not self._members
        error = 0 if needs_no_member else self._hear(generation, name) or rebalancing
        if not error:
            self._offsets |= {(topic, at[0]): at[1] for topic, places in topics for at in places}
        return ([(topic, [(at[0], error) for at in places]) for topic, places in topics],)

    def committed(self, topics):
        offsets = self._offsets
        return [(t, [(n, offsets[t, n], "", 0) for n in numbers]) for t, numbers in topics], 0

    def advance(self):
        """Drops the members that are silent or late, and ends a join that all have entered."""
        now, members = time.monotonic(), self._members
        for name, member in list(members.items()):
            if self._state is State.JOINING and member.has_rejoined:
                continue
            is_late = now - self._rebalancing_since > member.rebalance_seconds
            is_silent = now - member.heard_at > member.session_seconds
            if is_silent or (self._state is State.JOINING and is_late):
                self.leave(name)
        if self._state is State.JOINING and all(m.has_rejoined for m in members.values()):
            self._state = State.SYNCING if members else State.STABLE
            self._generation += 1
            for member in members.values():
                member.heard_at, member.has_rejoined = now, False
            self._lock.notify_all()

    def _rebalance(self):
        if self._state is not State.JOINING:
            self._state, self._rebalancing_since = State.JOINING, time.monotonic()

    def _hear(self, generation, name):
        if name not in self._members:
            return UNKNOWN_MEMBER_ID
        if generation != self._generation:
            return ILLEGAL_GENERATION
        self._members[name].heard_at = time.monotonic()
        return 0

    def _hold(self, name, must_wait):
        """A member's session does not run out while the coordinator holds its request."""
        while name in self._members:
            self._members[name].heard_at = time.monotonic()
            self.advance()
            if not must_wait():
                return
            self._lock.wait(0.1)
