"""Real worker processes on topics of their own, and a reader of all that they publish."""

import json
import os
import subprocess
import sys
import threading
import uuid
from collections import defaultdict
from concurrent.futures import wait
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from unittest import mock

from confluent_kafka import OFFSET_BEGINNING, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec
from prometheus_client.parser import text_string_to_metric_families

from tests.brokers.admin import Admin
from tests.worker.servers import DEADLINE_SECONDS, wait_until
from threatweave.kafka.clients import partitions_of, read_to_end, reader
from threatweave.kafka.publisher import Publisher, Record
from threatweave.kafka.topics import ensure_topics
from threatweave.settings import TopicNames, load_settings

ROOT = Path(__file__).parents[2]
LOGS_SHOWN = 4
COMMAND = [sys.executable, "-c", "from threatweave.cli.main import main; main()"]


class WorkerProcess:
    def __init__(self, command, environment):
        self.lines = []
        self.process = subprocess.Popen(
            command, env=environment, cwd=ROOT, stderr=subprocess.PIPE, text=True
        )
        self._reading = threading.Thread(target=self._read, daemon=True)
        self._reading.start()

    def _read(self):
        with self.process.stderr as stderr:
            for line in stderr:
                self.lines.append(line)

    @property
    def log(self):
        return "".join(self.lines)

    @property
    def running(self):
        return self.process.poll() is None

    def wait_until(self, condition, what):
        def holds():
            assert self.running, f"the worker ended while waiting for {what}:\n{self.log}"
            return condition()

        return wait_until(holds, what)

    def wait_for_log(self, text):
        return self.wait_until(lambda: next((x for x in self.lines if text in x), None), text)

    @property
    def port(self):
        return json.loads(self.wait_for_log('"Starting"'))["port"]

    def get(self, path):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=DEADLINE_SECONDS)) as client:
            client.request("GET", path)
            response = client.getresponse()
            return response.status, response.read().decode()

    def wait_ready(self, ready=True):
        self.wait_until(lambda: (self.get("/readyz")[0] == 200) == ready, f"ready={ready}")
        return self

    def metric(self, name, **labels):
        """The sum of the matching samples."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = [s for family in families for s in family.samples if s.name == name]
        return sum(s.value for s in samples if labels.items() <= s.labels.items())

    def wait(self):
        status = self.process.wait(DEADLINE_SECONDS)
        self._reading.join(DEADLINE_SECONDS)
        return status

    def stop(self):
        self.process.terminate()
        return self.wait()

    def kill(self):
        self.process.kill()
        return self.wait()


class Stream:
    """Keyword settings are variables without their prefix: `ENRICH__RULES_ONLY=True`.

    Topics go by their names in the settings: `entities`, `dead_letters`. They are deleted at the
    end, unless the stream has a `name` by which a later one can find them.
    """

    def __init__(self, broker, folder, *, name=None, **variables):
        self._is_kept = name is not None
        name = name or f"test-{uuid.uuid4().hex[:8]}"
        self.folder = folder
        self.variables = {
            "KAFKA__BROKERS": broker,
            "KAFKA__GROUP": name,
            "KAFKA__PARTITIONS": 2,
            "KAFKA__SESSION_SECONDS": 6,
            "CLUSTERS__TAKEOVER_SECONDS": 6,
            "HTTP__PORT": 0,
            "WORKER__STATE_DIR": folder / "state",
            **{f"TOPICS__{topic.upper()}": f"{name}.{topic}" for topic in TopicNames.model_fields},
            **variables,
        }
        every_export = self.environment(EXPORTS__ECS=True, EXPORTS__STIX=True)
        with mock.patch.dict(os.environ, every_export, clear=True):
            self.settings = load_settings()
        self.admin = Admin(broker)
        every_topic = list(self.settings.topics.model_dump().values())
        self._made = [t.name for t in ensure_topics(self.settings, create=True, only=every_topic)]
        self.workers = []
        self.publisher = Publisher(self.settings.kafka, patience=DEADLINE_SECONDS)
        self._messages = defaultdict(list)
        self._consumer = reader(self.settings.kafka, **{"group.id": name, "fetch.wait.max.ms": 250})
        self._following = set()

    def __enter__(self):
        return self

    def __exit__(self, error_type, *_):
        for worker in self.workers:
            worker.kill()
        if error_type:
            for worker in self.workers[-LOGS_SHOWN:]:
                print(worker.log)
        self._consumer.close()
        if not self._is_kept:
            wait(self.admin.delete_topics(self._made).values(), DEADLINE_SECONDS)

    def environment(self, **variables):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("THREATWEAVE_")}
        ours = self.variables | variables
        return inherited | {f"THREATWEAVE_{name}": str(value) for name, value in ours.items()}

    def start_worker(self, *, faulty=False, **variables):
        """A faulty worker has the faults of faulty_worker.py."""
        command = [sys.executable, "-m", "tests.worker.faulty_worker"] if faulty else COMMAND
        self.workers.append(WorkerProcess([*command, "worker"], self.environment(**variables)))
        return self.workers[-1]

    def run(self, *arguments, input=None, **variables):
        """Runs a threatweave command to its end."""
        return subprocess.run(
            [*COMMAND, *map(str, arguments)],
            env=self.environment(**variables),
            input=input,
            capture_output=True,
            text=True,
            timeout=DEADLINE_SECONDS,
        )

    def topic(self, name):
        return getattr(self.settings.topics, name)

    def refusing(self, topic):
        """The brokers refuse all writes to the topic while this is entered."""
        return self.admin.denying("write", "topic", self.topic(topic))

    def send(self, messages, topic="reports", partition=-1):
        """Each message is a dict, or the bytes of a value."""
        values = [m if isinstance(m, bytes) else json.dumps(m).encode() for m in messages]
        keys = [m["id"].encode() if isinstance(m, dict) and "id" in m else None for m in messages]
        pairs = zip(keys, values, strict=True)
        self.publisher.publish([Record(self.topic(topic), *pair, (), partition) for pair in pairs])

    def messages(self, topic):
        """The confluent-kafka messages that have arrived so far."""
        name = self.topic(topic)
        if name not in self._messages:
            self._follow(name)
        while arrived := self._consumer.consume(1000, 0):
            for message in arrived:
                assert not message.error(), message.error()
                self._messages[message.topic()].append(message)
        return self._messages[name]

    def _follow(self, name):
        for partition in partitions_of(self._consumer, [name], OFFSET_BEGINNING):
            if (name, partition.partition) not in self._following:
                self._following.add((name, partition.partition))
                self._consumer.incremental_assign([partition])

    def catch_up(self, topic):
        """All that the topic holds now."""
        self._follow(self.topic(topic))
        with closing(reader(self.settings.kafka, **{"enable.partition.eof": True})) as consumer:
            partitions = partitions_of(consumer, [self.topic(topic)], OFFSET_BEGINNING)
            count = sum(1 for _ in read_to_end(consumer, partitions))
        wait_until(lambda: len(self.messages(topic)) >= count, topic)
        return self.messages(topic)

    def events(self, topic):
        return [json.loads(m.value()) for m in self.messages(topic) if m.value() is not None]

    def wait_for(self, topic, condition):
        """Returns the topic's events once they meet `condition`, or number that many."""
        enough = condition if callable(condition) else lambda events: len(events) >= condition
        self.wait_until(lambda: enough(self.events(topic)), topic)
        return self.events(topic)

    def wait_for_messages(self, topic, count):
        self.wait_until(lambda: len(self.messages(topic)) >= count, topic)
        return self.messages(topic)

    def wait_until(self, condition, what):
        def holds():
            alive = not self.workers or any(worker.running for worker in self.workers)
            met = condition()
            assert met or alive, f"no worker is left:\n{self.workers[-1].log}"
            return met

        return wait_until(holds, what)

    def live_clusters(self):
        """The members of each cluster, as `type:value`, from each key's last record."""
        latest = {message.key(): message.value() for message in self.messages("clusters")}
        members = defaultdict(set)
        for event in map(json.loads, filter(None, latest.values())):
            members[event["cluster_id"]] |= {f"{m['type']}:{m['value']}" for m in event["members"]}
        return {frozenset(cluster) for cluster in members.values() if cluster}

    def committed(self):
        """How many offsets of the input topics the group has committed."""
        return sum(self.commits("reports") + self.commits("pages"))

    def commits(self, topic):
        """The group's offset in each partition."""
        return self._offsets(topic, lambda places: self._consumer.committed(places, 10))

    def ends(self, topic):
        """The next offset of each partition."""

        def ask(places):
            answers = self.admin.list_offsets(dict.fromkeys(places, OffsetSpec.latest()))
            by_number = {place.partition: answer for place, answer in answers.items()}
            return [by_number[place.partition].result() for place in places]

        return self._offsets(topic, ask)

    def _offsets(self, topic, ask):
        def answer():
            # Leaders and coordinators may be on the move.
            with suppress(KafkaException):
                count = len(self.admin.partitions(self.topic(topic)))
                return ask([TopicPartition(self.topic(topic), number) for number in range(count)])

        return [max(0, place.offset) for place in wait_until(answer, f"the offsets of {topic}")]

    def wait_for_commits(self):
        """Until the group has committed all input, for as long as it gets on."""
        total = sum(self.ends("reports") + self.ends("pages"))
        while (done := self.committed()) < total:
            self.wait_until(lambda done=done: self.committed() > done, "the next commit")
