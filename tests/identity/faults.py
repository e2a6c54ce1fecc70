"""What can happen to a writer, of clusters or of indicators."""

import itertools
from contextlib import suppress
from unittest import mock

from tests.identity.world import MemoryTopic
from threatweave.domain.errors import UnavailableError
from threatweave.state.compacted import LogPair


class Delayed(MemoryTopic):
    """A writer's view of a topic when it freezes in the middle of publishing."""

    def __init__(self, topic):
        self.read, self.held = topic.read, []

    def append(self, records):
        self.held += records
        if records:
            raise UnavailableError("frozen")
        return []


FAULTS = ["crash", "die", "cut", "lose", "compact", "freeze", "wake", "step", "settle"]


def die_at_a_statement(world, number):
    """Between two of the store's statements, such as those that index the staged evidence."""
    run, statements = world.database.run, itertools.count()

    def run_or_die(*arguments):
        if next(statements) == number:
            raise UnavailableError("killed")
        return run(*arguments)

    with mock.patch.object(world.database, "run", run_or_die), suppress(UnavailableError):
        world.settle()
    world.restart()


def misbehave(world, rng, late_writes):
    fault = rng.choice(FAULTS)
    if fault == "crash":
        world.restart()
    elif fault == "die":
        die_at_a_statement(world, rng.randrange(40))
    elif fault == "cut":
        topic = rng.choice(world.topics)
        topic.accepts = rng.randrange(4)
        try:
            world.settle()
        except UnavailableError:
            world.restart()
        topic.accepts = None
    elif fault == "lose":
        world.lose_store()
    elif fault == "compact":
        for topic in world.topics:
            topic.compact(keep_tombstones=True)
        if not world.can_resume():
            world.lose_store()
    elif fault == "freeze":
        views = LogPair(*map(Delayed, world.topics))
        frozen = world.new_keeper(world.new_database(), views)
        try:
            while not frozen.step():
                pass
        except UnavailableError:
            late_writes += zip(world.topics, (view.held for view in views), strict=True)
    elif fault == "wake" and late_writes:
        topic, held = late_writes.pop(rng.randrange(len(late_writes)))
        topic.append(held)
    elif fault == "step":
        world.keeper.step()
    elif fault == "settle":
        world.settle()


def send_through_faults(world, records, rng):
    """Shuffled and with duplicates. Returns when the writer has come to rest."""
    late_writes = []
    repeated = records + rng.choices(records, k=len(records) // 2)
    for record in rng.sample(repeated, len(repeated)):
        world.write(record)
        misbehave(world, rng, late_writes)
    for topic, held in late_writes:
        topic.append(held)
    world.settle()
