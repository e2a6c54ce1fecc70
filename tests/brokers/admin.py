"""What a Kafka administrator does, for tests to do to a plaintext listener."""

import uuid
from contextlib import contextmanager

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AdminClient,
    NewTopic,
    ResourceType,
)

from tests.worker.servers import DEADLINE_SECONDS, wait_until


class Admin(AdminClient):
    def __init__(self, brokers):
        super().__init__({"bootstrap.servers": brokers, "log_level": 0})

    def create_topic(self, **config):
        """Returns the name of a new topic of one partition."""
        name = f"test-{uuid.uuid4().hex}"
        confirm(self.create_topics([NewTopic(name, 1, -1, config=config)]))
        wait_until(lambda: name in self.list_topics(timeout=DEADLINE_SECONDS).topics, name)
        return name

    def add_acls(self, rules):
        """Returns once the brokers enforce them."""
        confirm(self.create_acls(rules))
        every = AclBindingFilter(ResourceType.ANY, None, "any", None, None, "any", "any")
        wait_until(lambda: set(rules) <= set(self.describe_acls(every).result()), "the ACLs")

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
