"""Faults, one after another, on three brokers, two workers and Triton, while documents flow."""

import contextlib
import json
import math
import random
import time
from bisect import bisect_right
from collections import defaultdict

from confluent_kafka import ConsumerGroupState, KafkaException

from tests.brokers.admin import Admin
from tests.brokers.cluster import KafkaCluster
from tests.brokers.relay import Relay
from tests.worker.faults import FAULTS
from tests.worker.harness import Stream
from tests.worker.triton_gateway import TritonGateway
from threatweave.serving.server import LocalTriton

WORKERS = 2
BATCH_SIZE = 4
TRITON_SECONDS = 8
BROKER_SETTINGS = {
    "broker.session.timeout.ms": 6000,
    "broker.heartbeat.interval.ms": 1000,
    "min.insync.replicas": 2,
}


def plan(count, seed):
    """Every kind in each round, in a seeded order."""
    chance = random.Random(seed)
    rounds = [chance.sample(list(FAULTS), len(FAULTS)) for _ in range(count // len(FAULTS) + 1)]
    return [fault for round_ in rounds for fault in round_][:count]


class Campaign(contextlib.ExitStack):
    """`folder` keeps the brokers' files, and a later campaign on it carries on from them."""

    def __init__(self, folder, seed):
        super().__init__()
        self._folder = folder
        self.chance = random.Random(seed)
        self.workers = []
        self.checkpoints = []
        """Pairs of the group's commits and, just after, the ends of the documents topic."""
        self._waiting = []

    def __enter__(self):
        with contextlib.ExitStack() as starting:
            starting.push(self)
            cluster = KafkaCluster(3, folder=self._folder, settings=BROKER_SETTINGS)
            self.cluster = self.enter_context(cluster)
            self.triton = LocalTriton().__enter__()
            self.callback(lambda: self.triton.__exit__())
            self.models = self.enter_context(TritonGateway(self.triton.url))
            self.network = self.enter_context(Relay(cluster.address))
            stream = Stream(cluster.address, self._folder, name="faults", KAFKA__PARTITIONS=3)
            self.stream = self.enter_context(stream)
            # An earlier campaign may have been killed in a refusal.
            stream.admin.allow_everything()
            self._heal()
            starting.pop_all()
        return self

    def strike(self, fault, messages):
        """Sends all of the messages, some during the fault and the rest during the recovery."""
        self._waiting = list(messages)
        FAULTS[fault](self)
        self.load(share=1)
        self._heal()

    def _heal(self):
        while len(self.workers) < WORKERS:
            self.start_worker()
        self.stream.admin.wait_in_sync()
        self.wait_for_members(WORKERS)
        self.stream.wait_for_commits()
        for worker in self.workers:
            worker.wait_ready()
        assert self.triton.process.poll() is None, self.triton.log_tail()
        self._checkpoint()

    def _checkpoint(self):
        self.checkpoints.append((self.stream.commits("reports"), self.stream.ends("documents")))

    def load(self, share=2 / 3, partition=-1):
        """Sends that share of the messages that are left for this fault."""
        count = math.ceil(share * len(self._waiting))
        self.stream.send(self._waiting[:count], partition=partition)
        del self._waiting[:count]

    def mid_flow(self):
        """Returns at a random moment soon after new input has begun to come out."""
        before = self.stream.ends("entities")
        self.load()
        self.stream.wait_until(lambda: self.stream.ends("entities") != before, "new entities")
        time.sleep(self.chance.uniform(0, 0.3))

    def start_worker(self):
        worker = self.stream.start_worker(
            faulty=True,
            KAFKA__BROKERS=self.network.address,
            ENRICH__TRITON__URL=self.models.url,
            ENRICH__TRITON__TIMEOUT_SECONDS=TRITON_SECONDS,
            WORKER__BATCH_SIZE=BATCH_SIZE,
        )
        self.workers.append(worker)
        return worker

    def any_worker(self):
        return self.chance.choice(self.workers)

    def cluster_writer(self):
        def find():
            return [w for w in self.workers if w.metric("threatweave_cluster_writer")]

        return self.stream.wait_until(find, "a cluster writer")[0]

    def kill(self, worker):
        worker.kill()
        self.bury(worker)

    def stop(self, *workers):
        for worker in workers:
            worker.process.terminate()
        assert [worker.wait() for worker in workers] == [0] * len(workers)
        self.bury(*workers)

    def bury(self, *workers):
        """What is committed as a worker ends must never come again."""
        self.workers = [worker for worker in self.workers if worker not in workers]
        self._checkpoint()

    def wait_for_members(self, count):
        name = self.stream.settings.kafka.group

        def is_stable():
            assert all(worker.running for worker in self.workers), "a worker has ended"
            with contextlib.suppress(KafkaException):
                # A client that has asked before would not notice that the coordinator has moved.
                admin = Admin(self.cluster.address)
                group = admin.describe_consumer_groups([name], request_timeout=5)[name].result()
                return (group.state, len(group.members)) == (ConsumerGroupState.STABLE, count)

        self.stream.wait_until(is_stable, f"a group of {count}")

    def wait_unready(self, cause):
        def felt():
            return any(cause in worker.get("/readyz")[1] for worker in self.workers)

        self.stream.wait_until(felt, f"readiness to go off for {cause}")
        assert all(worker.get("/healthz")[0] == 200 for worker in self.workers)


def republished_after_commit(stream, checkpoints):
    """The ids of documents that were published again after a checkpoint had them committed."""
    inputs = defaultdict(list)
    for message in stream.catch_up("reports"):
        inputs[message.key()].append((message.partition(), message.offset()))

    def at(offsets, partition):
        return offsets[partition] if partition < len(offsets) else 0

    again = []
    for event in stream.catch_up("documents"):
        passed = bisect_right(
            checkpoints, event.offset(), key=lambda pair: at(pair[1], event.partition())
        )
        commits = checkpoints[passed - 1][0] if passed else []
        name = json.loads(event.value())["document"]["id"]
        if all(offset < at(commits, partition) for partition, offset in inputs[name.encode()]):
            again.append(name)
    return again
