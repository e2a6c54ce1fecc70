"""What a Kafka administrator does, for tests to do to a plaintext listener."""

import asyncio
import uuid
from contextlib import contextmanager

from aiokafka.client import AIOKafkaClient
from aiokafka.protocol.admin import AlterPartitionReassignmentsRequest
from aiokafka.protocol.metadata import MetadataRequest
from confluent_kafka import ElectionType, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AdminClient,
    NewTopic,
    ResourceType,
)

from tests.worker.servers import DEADLINE_SECONDS, wait_until

EVERY_ACL = AclBindingFilter(ResourceType.ANY, None, "any", None, None, "any", "any")


class Admin(AdminClient):
    def __init__(self, brokers):
        super().__init__({"bootstrap.servers": brokers, "log_level": 0})
        self._brokers = brokers

    def partitions(self, topic):
        """Each has a `leader`, `replicas` and `isrs`."""
        found = wait_until(
            lambda: self.list_topics(timeout=DEADLINE_SECONDS).topics.get(topic), topic
        )
        return list(found.partitions.values())

    def wait_known(self, *topics):
        """Each broker hears of a new topic in its own time, and any of them may be asked next."""

        def known_to_all():
            views = self._ask_each_broker(MetadataRequest(list(topics)))
            return all(topic[3] for view in views for topic in view.topics)

        wait_until(known_to_all, "every broker to know the topics")

    def wait_in_sync(self):
        def in_sync():
            topics = self.list_topics(timeout=DEADLINE_SECONDS).topics.values()
            return all(
                len(p.isrs) == len(p.replicas) for t in topics for p in t.partitions.values()
            )

        wait_until(in_sync, "every replica to catch up")

    def move_leaders(self, topic):
        """Gives each partition to another of its replicas. No connection breaks."""
        orders = {p.id: sorted(p.replicas, key=p.leader.__eq__) for p in self.partitions(topic)}
        changes = [(topic, [(number, order, {}) for number, order in orders.items()], {})]
        self._ask_each_broker(AlterPartitionReassignmentsRequest(60_000, changes, {}))

        def known_to_all():
            places = [TopicPartition(topic, number) for number in orders]
            self.elect_leaders(ElectionType.PREFERRED, places).result(DEADLINE_SECONDS)
            views = self._ask_each_broker(MetadataRequest([topic]))
            partitions = (partition for view in views for partition in view.topics[0][3])
            return all(leader == orders[number][0] for _, number, leader, *_ in partitions)

        wait_until(known_to_all, f"new leaders of {topic}")

    def move_coordinators(self):
        self.move_leaders("__consumer_offsets")

    def _ask_each_broker(self, request):
        """Through aiokafka, since librdkafka can neither reassign nor choose whom it asks."""

        async def ask():
            client = AIOKafkaClient(bootstrap_servers=self._brokers.split(","))
            await client.bootstrap()
            try:
                return [await client.send(b.nodeId, request) for b in client.cluster.brokers()]
            finally:
                await client.close()

        return asyncio.run(ask())

    def create_topic(self, **config):
        """Returns the name of a new topic of one partition."""
        name = f"test-{uuid.uuid4().hex}"
        confirm(self.create_topics([NewTopic(name, 1, -1, config=config)]))
        self.wait_known(name)
        return name

    def add_acls(self, rules):
        """Returns once the brokers enforce them."""
        confirm(self.create_acls(rules))
        wait_until(lambda: set(rules) <= set(self.describe_acls(EVERY_ACL).result()), "the ACLs")

    def allow_everything(self):
        confirm(self.delete_acls([EVERY_ACL]))

    @contextmanager
    def denying(self, operation, kind, name):
        """Nobody may do this meanwhile: `denying("write", "topic", name)`."""
        whom = (kind, name, "literal", "User:*", "*")
        self.add_acls([AclBinding(*whom, "all", "allow"), AclBinding(*whom, operation, "deny")])
        try:
            yield
        finally:
            confirm(self.delete_acls([AclBindingFilter(*whom, operation, "deny")]))


def confirm(futures):
    return [future.result(DEADLINE_SECONDS) for future in futures.values()]
