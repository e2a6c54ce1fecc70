"""The cluster writer's group, when it forms late or not at all."""

from contextlib import ExitStack, closing

from tests.clustering.helpers import WriterThread
from tests.worker.servers import wait_until
from threatweave.kafka.clients import reader


def is_writing(writer):
    return writer.metric("cluster_writer") == 1


def stuck_member(stream):
    """It heartbeats, but is never polled to take its partitions, so no rebalance can end."""
    group = f"{stream.settings.kafka.group}-clusters"
    config = {"group.id": group, "partition.assignment.strategy": "cooperative-sticky"}
    member = reader(stream.settings.kafka, **config)
    member.subscribe([stream.topic("evidence")], on_assign=lambda *_: None)

    def has_partitions():
        members = stream.admin.describe_consumer_groups([group])[group].result().members
        return any(joined.assignment.topic_partitions for joined in members)

    wait_until(has_partitions, "the member to join")
    return closing(member)


def test_a_group_that_never_forms_turns_readiness_off_until_it_does(stream):
    with ExitStack() as later:
        with stuck_member(stream):
            writer = later.enter_context(WriterThread(stream.settings))
            writer.wait_until(lambda: writer.health.failing == ["clusters"], "readiness to go off")
            assert not is_writing(writer)

        writer.wait_until(lambda: is_writing(writer), "the role")
        writer.wait_until(lambda: not writer.health.failing, "readiness")


def test_the_role_passes_on_when_its_holder_leaves_while_another_joins(stream):
    with ExitStack() as later:
        with WriterThread(stream.settings) as first:
            first.wait_until(lambda: is_writing(first), "the role")
            second = later.enter_context(WriterThread(stream.settings))
        second.wait_until(lambda: is_writing(second), "the take-over")
