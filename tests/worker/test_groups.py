"""The cluster writer's group, when it forms late or not at all."""

from contextlib import ExitStack

from tests.clustering.helpers import WriterThread
from tests.worker.kafka_gateway import KafkaGateway

COORDINATOR_LOAD_IN_PROGRESS = 14


def is_writing(writer):
    return writer.metric("cluster_writer") == 1


def test_a_group_that_never_forms_turns_readiness_off_until_it_does(stream, broker):
    with KafkaGateway(broker) as gateway:
        gateway.join_error = COORDINATOR_LOAD_IN_PROGRESS
        kafka = stream.settings.kafka.model_copy(update={"brokers": gateway.address})
        with WriterThread(stream.settings.model_copy(update={"kafka": kafka})) as writer:
            writer.wait_until(lambda: writer.health.failing == ["clusters"], "readiness to go off")
            assert not is_writing(writer)

            gateway.join_error = None

            writer.wait_until(lambda: is_writing(writer), "the role")
            writer.wait_until(lambda: not writer.health.failing, "readiness")


def test_the_role_passes_on_when_its_holder_leaves_while_another_joins(stream):
    with ExitStack() as later:
        with WriterThread(stream.settings) as first:
            first.wait_until(lambda: is_writing(first), "the role")
            second = later.enter_context(WriterThread(stream.settings))
        second.wait_until(lambda: is_writing(second), "the take-over")
