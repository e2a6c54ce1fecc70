"""The kinds of fault. Each strikes while documents flow, checks that it was felt, and ends."""

import os
import resource
import signal
import time
from contextlib import suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import NewPartitions

from tests.brokers.admin import Admin, confirm

FAULTS = {}


def fault(function):
    FAULTS[function.__name__] = function
    return function


@fault
def sigkill(campaign):
    campaign.mid_flow()
    campaign.kill(campaign.any_worker())


@fault
def sigterm(campaign):
    campaign.mid_flow()
    campaign.stop(campaign.any_worker())


@fault
def sigterm_all(campaign):
    campaign.mid_flow()
    campaign.stop(*campaign.workers)


@fault
def join_and_leave(campaign):
    newcomer = campaign.start_worker()
    newcomer.wait_for_log("Joining")
    campaign.mid_flow()
    newcomer.wait_ready()
    campaign.stop(campaign.workers[0])


@fault
def kill_cluster_writer(campaign):
    writer = campaign.cluster_writer()
    campaign.mid_flow()
    campaign.kill(writer)


@fault
def freeze_worker(campaign):
    """The writer loses its partitions and its role, then wakes with work in hand."""
    writer = campaign.cluster_writer()
    campaign.mid_flow()
    writer.process.send_signal(signal.SIGSTOP)
    campaign.wait_for_members(len(campaign.workers) - 1)
    time.sleep(1)
    writer.process.send_signal(signal.SIGCONT)


@fault
def agent_exception(campaign):
    worker = campaign.any_worker()
    worker.process.send_signal(signal.SIGUSR1)
    worker.wait_for_log("Armed")
    campaign.load()
    assert worker.wait() == 1
    campaign.bury(worker)


@fault
def triton_killed(campaign):
    campaign.mid_flow()
    os.killpg(campaign.triton.process.pid, signal.SIGKILL)
    campaign.triton.__exit__()
    campaign.wait_unready("models")
    campaign.triton.__enter__()


def _spoil_inference(campaign, how):
    campaign.models.fault = how
    campaign.load()
    campaign.wait_unready("inference")
    campaign.models.fault = None


@fault
def triton_hung(campaign):
    _spoil_inference(campaign, "hang")


@fault
def triton_errors(campaign):
    _spoil_inference(campaign, "errors")


@fault
def triton_empty(campaign):
    _spoil_inference(campaign, "empty")


@fault
def brokers_cut_off(campaign):
    campaign.mid_flow()
    campaign.network.cut()
    campaign.wait_unready("kafka")
    campaign.network.mend()


@fault
def refused_delivery(campaign):
    with campaign.stream.refusing(campaign.chance.choice(["entities", "documents", "evidence"])):
        campaign.load()
        campaign.wait_unready("publishing")


@fault
def store_unwritable(campaign):
    """A file size limit of 0 fails every write, as a full disk does, even for root."""

    def limit_files(size):
        for worker in campaign.workers:
            limits = (size, resource.RLIM_INFINITY)
            resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, limits)

    campaign.cluster_writer()
    limit_files(0)
    campaign.load()
    campaign.wait_unready("clusters")
    limit_files(resource.RLIM_INFINITY)


def _any_leader(campaign):
    topic = campaign.chance.choice(["reports", "entities", "documents", "evidence", "clusters"])
    partitions = campaign.stream.admin.partitions(campaign.stream.topic(topic))
    return campaign.cluster.nodes[campaign.chance.choice(partitions).leader]


def _wait_until_dropped(campaign, node):
    """Only another broker is asked, since a frozen one keeps a question unanswered."""
    other = Admin(campaign.cluster.nodes[node.number - 1].address)

    def is_dropped():
        with suppress(KafkaException):
            return node.number not in other.list_topics(timeout=2).brokers

    campaign.stream.wait_until(is_dropped, f"the cluster to drop broker {node.number}")


@fault
def kill_leader(campaign):
    """The workers must finish on the two brokers that are left."""
    node = _any_leader(campaign)
    campaign.mid_flow()
    node.kill()
    _wait_until_dropped(campaign, node)
    campaign.load()
    campaign.stream.wait_for_commits()
    node.start().wait_ready()


@fault
def freeze_broker(campaign):
    """It wakes believing that it still leads its partitions."""
    node = _any_leader(campaign)
    campaign.mid_flow()
    with node.frozen():
        _wait_until_dropped(campaign, node)


@fault
def move_coordinator(campaign):
    campaign.mid_flow()
    campaign.stream.admin.move_coordinators()


@fault
def rolling_restart(campaign):
    campaign.mid_flow()
    for node in campaign.cluster.nodes:
        node.stop()
        campaign.load(share=1 / 3)
        node.start().wait_ready()
        campaign.stream.admin.wait_in_sync()


@fault
def add_partitions(campaign):
    """To an input and an output. What is sent next goes to the new input partition alone."""
    stream = campaign.stream
    campaign.mid_flow()
    for topic in map(stream.topic, ("documents", "reports")):
        count = len(stream.admin.partitions(topic))
        confirm(stream.admin.create_partitions([NewPartitions(topic, count + 1)]))
    campaign.load(share=1, partition=count)
