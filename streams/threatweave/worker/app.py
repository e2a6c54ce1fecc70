"""The Faust app. Every default that can lose a message or open a port is set here."""

import asyncio
import logging
from pathlib import Path
from typing import Any, cast

import faust
import mode
from aiokafka.abc import AbstractTokenProvider  # type: ignore[import-untyped]
from faust.auth import OAuthCredentials, SASLCredentials, SSLCredentials
from faust.types.auth import CredentialsT

from threatweave.domain.errors import UnavailableError
from threatweave.kafka.clients import metadata_age_ms, oauth_token, ssl_context
from threatweave.settings import KafkaSasl, KafkaSettings, Settings
from threatweave.worker.agent import EnrichmentAgent
from threatweave.worker.consumer import LosslessConsumer
from threatweave.worker.pins import check_private_names

# Liveness is the probe's job: waiting on a slow batch or an outage must not leave the group.
NEVER_SECONDS = 10**9


class ConsumerOnlyApp(faust.App):
    logger = logging.getLogger("faust.app")

    class BootStrategy(faust.app.BootStrategy):
        enable_kafka_producer = False


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, sasl: KafkaSasl) -> None:
        self._sasl = sasl

    async def token(self) -> str:
        try:
            return (await asyncio.to_thread(oauth_token, self._sasl))[0]
        except UnavailableError as error:
            # aiokafka tries again after this kind of error.
            raise ConnectionError(str(error)) from None


def faust_credentials(kafka: KafkaSettings) -> CredentialsT | None:
    context, sasl = ssl_context(kafka.tls), kafka.sasl
    if sasl is None:
        return SSLCredentials(context) if context else None
    if sasl.mechanism == "OAUTHBEARER":
        return OAuthCredentials(oauth_cb=_Tokens(sasl), ssl_context=context)
    return SASLCredentials(
        username=sasl.username,
        password=sasl.secret(),
        ssl_context=context,
        mechanism=sasl.mechanism,
    )


def create_app(settings: Settings, agent: EnrichmentAgent, *, scratch: Path) -> faust.App:
    """Call it inside the event loop. Faust makes folders in `scratch`, and keeps nothing there."""
    check_private_names()
    kafka, worker = settings.kafka, settings.worker
    rebalance_seconds = worker.drain_seconds + kafka.session_seconds
    app = ConsumerOnlyApp(
        kafka.group,
        loop=asyncio.get_running_loop(),
        broker=[f"aiokafka://{address}" for address in kafka.brokers.split(",")],
        broker_credentials=faust_credentials(kafka),
        broker_client_id="threatweave",
        broker_commit_interval=1.0,
        broker_commit_every=0,
        broker_heartbeat_interval=min(2.0, kafka.session_seconds / 6),
        broker_session_timeout=kafka.session_seconds,
        broker_rebalance_timeout=rebalance_seconds,
        broker_request_timeout=rebalance_seconds + 5,
        broker_max_poll_interval=NEVER_SECONDS,
        consumer_auto_offset_reset="earliest",
        consumer_metadata_max_age_ms=metadata_age_ms(kafka),
        agent_supervisor=mode.CrashingSupervisor,
        # The consumer's backlog bounds the queue, by bytes.
        stream_buffer_maxsize=10**9,
        stream_recovery_delay=0.0,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        key_serializer="raw",
        value_serializer="raw",
        web_enabled=False,
        datadir=scratch,
    )
    app.transport.Consumer = LosslessConsumer  # type: ignore[misc]
    consumer = agent.consumer = cast(LosslessConsumer, app.consumer)
    consumer.backlog_limit = worker.backlog_bytes
    consumer.drain = agent.drain
    inputs = app.topic(*settings.topics.inputs)
    app.agent(inputs, name="enrich")(cast(Any, agent.consume))
    return app
