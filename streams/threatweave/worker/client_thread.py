"""The thread on which Faust runs aiokafka, with what a real cluster needs of that client."""

import logging
from functools import partial
from typing import Any

from aiokafka import errors  # type: ignore[import-untyped]
from aiokafka.protocol.commit import OffsetFetchRequest  # type: ignore[import-untyped]
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread
from faust.types import TP

from threatweave.domain.errors import SetupError

log = logging.getLogger(__name__)

# Faust fixes it at 1,500. Some brokers sleep through it, and on any broker a partition that has
# room again stays out of the fetch that is under way.
FETCH_WAIT_MS = 40
_SETTING_BY_ERROR = {
    errors.GroupAuthorizationFailedError: "kafka.group",
    errors.InconsistentGroupProtocolError: "kafka.group",
    errors.InvalidSessionTimeoutError: "kafka.session_seconds",
}


class ClientThread(AIOKafkaConsumerThread):
    logger = logging.getLogger("faust.consumer")

    def _create_worker_consumer(self, transport: Any) -> Any:
        client = super()._create_worker_consumer(transport)
        # Faust would read aborted transactions too, unless it wrote transactions itself.
        client._isolation_level = "read_committed"
        client._fetch_max_wait_ms = FETCH_WAIT_MS
        return client

    async def on_start(self) -> None:
        """The client joins its group only later, when Faust subscribes."""
        await super().on_start()
        coordinator = self._ensure_consumer()._coordinator
        coordinator._send_req = partial(_ask_coordinator, coordinator, coordinator._send_req)

    def positions(self) -> dict[TP, int]:
        """Where each partition will be read next, past transactions' markers and what they abort.

        Call it on this thread. In a rebalance it is empty, as the old positions no longer count.
        """
        state = self._ensure_consumer()._subscription
        if state.reassignment_in_progress:
            return {}
        assignment = state.subscription.assignment
        places = {TP(*tp): assignment.state_value(tp) for tp in assignment.tps}
        return {tp: place.position for tp, place in places.items() if place.has_valid_position}

    def group_error(self) -> BaseException | None:
        """aiokafka halts its group work until someone takes such an error. Faust never does."""
        coordinator = self._consumer and self._consumer._coordinator
        if coordinator is None:
            return None
        error: BaseException | None = coordinator._pending_exception
        if setting := _SETTING_BY_ERROR.get(type(error)):
            return SetupError(f"Kafka refuses this worker's {setting}: {error}")
        task = coordinator._coordination_task
        return error or (task.exception() if task.done() else None)


async def _ask_coordinator(coordinator: Any, send: Any, request: Any) -> Any:
    """aiokafka takes a failed OffsetFetch for "no offset", and would start the topics afresh."""
    response = await send(request)
    if isinstance(request, OffsetFetchRequest) and (code := getattr(response, "error_code", 0)):
        error = errors.for_code(code)()
        log.warning("The group's offsets could not be fetched: %r", error)
        # Its heartbeat looks the coordinator up again, and it repeats what may be retried.
        coordinator.coordinator_dead()
        raise error
    return response
