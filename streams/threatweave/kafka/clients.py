"""confluent-kafka clients, and the TLS and OAuth parts that Faust's client shares with them."""

import base64
import json
import logging
import ssl
import time
import urllib.parse
import urllib.request
from collections.abc import Iterator, Sequence
from http.client import HTTPException
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.settings import KafkaSasl, KafkaSettings, KafkaTls
from threatweave.settings.base import read_secret

log = logging.getLogger(__name__)
_librdkafka_log = logging.getLogger("librdkafka")
# The first producer after a broker's start is told this, and succeeds a moment later.
_librdkafka_log.addFilter(lambda record: "Coordinator load in progress" not in record.getMessage())

REQUEST_SECONDS = 10.0
TOKEN_FILE_SECONDS = 60.0


def metadata_age_ms(kafka: KafkaSettings) -> int:
    """Clients would take five minutes to notice added partitions, and some changes of leader."""
    return round(1000 * min(10.0, kafka.session_seconds / 3))


def client_config(kafka: KafkaSettings) -> dict[str, Any]:
    """What every confluent-kafka client needs to reach the brokers."""
    tls, sasl = kafka.tls, kafka.sasl
    config: dict[str, Any] = {
        "bootstrap.servers": kafka.brokers,
        "client.id": "threatweave",
        "security.protocol": ("SASL_" if sasl else "") + ("SSL" if tls.active else "PLAINTEXT"),
        "message.max.bytes": kafka.max_message_bytes,
        "reconnect.backoff.max.ms": 2000,
        "topic.metadata.refresh.interval.ms": metadata_age_ms(kafka),
        # It would be three times the interval, after which a cut-off producer forgets its topics.
        "metadata.max.age.ms": 900_000,
        "socket.keepalive.enable": True,
        "socket.nagle.disable": True,
        "enable.metrics.push": False,
        "logger": _librdkafka_log,
    }
    files = {"ca": tls.ca_file, "certificate": tls.cert_file, "key": tls.key_file}
    config |= {f"ssl.{name}.location": str(path) for name, path in files.items() if path}
    if tls.key_password_file:
        config["ssl.key.password"] = read_secret(tls.key_password_file)
    if sasl:
        config["sasl.mechanism"] = sasl.mechanism
        if sasl.mechanism == "OAUTHBEARER":
            config["oauth_cb"] = lambda _: oauth_token(sasl)
        else:
            config |= {"sasl.username": sasl.username, "sasl.password": sasl.secret()}
    return config


def ssl_context(tls: KafkaTls) -> ssl.SSLContext | None:
    return tls.context("kafka") if tls.active else None


def oauth_token(sasl: KafkaSasl) -> tuple[str, float]:
    """A bearer token and when it expires: from the file, or by the client credentials grant."""
    if sasl.token_file:
        return read_secret(sasl.token_file).strip(), time.time() + TOKEN_FILE_SECONDS
    form = {"grant_type": "client_credentials"} | ({"scope": sasl.scope} if sasl.scope else {})
    request = urllib.request.Request(str(sasl.token_url), urllib.parse.urlencode(form).encode())
    login = ":".join(map(urllib.parse.quote_plus, (sasl.username or "", sasl.secret())))
    basic = base64.b64encode(login.encode()).decode()
    request.add_unredirected_header("Authorization", f"Basic {basic}")
    try:
        with urllib.request.urlopen(request, timeout=REQUEST_SECONDS) as response:
            grant = json.load(response)
        return str(grant["access_token"]), time.time() + float(grant.get("expires_in", 300))
    except (OSError, HTTPException) as error:
        refused = getattr(error, "code", None) in (400, 401, 403, 404)
        untrusted = isinstance(getattr(error, "reason", None), ssl.SSLCertVerificationError)
        kind = SetupError if refused or untrusted else UnavailableError
        raise kind(f"kafka.sasl.token_url gave no token: {error}") from None
    except (ValueError, KeyError, TypeError):
        raise SetupError("kafka.sasl.token_url did not answer with an access_token") from None


def reader(kafka: KafkaSettings, **overrides: Any) -> Consumer:
    """A consumer that commits only when it is told to."""
    config = {
        "group.id": f"{kafka.group}.reader",
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "fetch.wait.max.ms": 100,
        "fetch.queue.backoff.ms": 10,
        "queued.max.messages.kbytes": 8192,
    }
    return Consumer(client_config(kafka) | config | overrides)


def partitions_of(consumer: Consumer, topics: Sequence[str], offset: int) -> list[TopicPartition]:
    try:
        known = consumer.list_topics(timeout=REQUEST_SECONDS).topics
    except KafkaException as error:
        raise UnavailableError(f"Kafka did not answer: {error.args[0].str()}") from None
    if missing := [topic for topic in topics if topic not in known]:
        raise SetupError(f"No topic {', '.join(missing)}: run `threatweave topics`")
    return [
        TopicPartition(topic, number, offset)
        for topic in topics
        for number in known[topic].partitions
    ]


def read_to_end(consumer: Consumer, partitions: list[TopicPartition]) -> Iterator[Message]:
    """Stops where each partition ended when it was first fetched, however fast it grows.

    The consumer needs `enable.partition.eof`.
    """
    consumer.assign(partitions)
    unfinished = {(p.topic, p.partition) for p in partitions}
    ends: dict[tuple[str, int], int] = {}
    while unfinished:
        message = consumer.poll(3 * REQUEST_SECONDS)
        if message is None:
            raise UnavailableError("Kafka stopped answering")
        place = (message.topic() or "", message.partition() or 0)
        if (error := message.error()) and error.code() != KafkaError._PARTITION_EOF:
            raise UnavailableError(f"Cannot read {place[0]}: {error.str()}")
        if place not in unfinished:
            continue
        if not error:
            if place not in ends:
                marks = consumer.get_watermark_offsets(TopicPartition(*place), cached=True)
                ends[place] = marks[1]
            yield message
        if error or (message.offset() or 0) + 1 >= ends[place]:
            unfinished.remove(place)


def read_for_ever(consumer: Consumer, partitions: list[TopicPartition]) -> Iterator[Message]:
    consumer.assign(partitions)
    while True:
        message = consumer.poll(0.5)
        if message is None:
            continue
        if error := message.error():
            raise UnavailableError(f"Cannot read {message.topic()}: {error.str()}")
        yield message
