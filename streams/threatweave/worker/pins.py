"""The private parts of Faust and aiokafka that delivery rests on, checked before the start.

With another release, a method of ours could go uncalled or a field unread, and lose messages
without any error.
"""

from importlib.metadata import requires

from aiokafka import AIOKafkaConsumer  # type: ignore[import-untyped]
from aiokafka.consumer.group_coordinator import GroupCoordinator  # type: ignore[import-untyped]
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread, Consumer

from threatweave.domain.errors import SetupError

PRIVATE_NAMES: dict[tuple[str, type], tuple[str, ...]] = {
    ("faust-streaming", Consumer): (
        "_commit",
        "_drain_messages",
        "_new_consumer_thread",
        "_thread",
        "_to_message",
        "_unacked_messages",
    ),
    ("faust-streaming", AIOKafkaConsumerThread): (
        "_consumer",
        "_create_worker_consumer",
        "_ensure_consumer",
        "_fetch_records",
    ),
    ("aiokafka", AIOKafkaConsumer): (
        "_coordinator",
        "_fetch_max_wait_ms",
        "_isolation_level",
        "_subscription",
    ),
    ("aiokafka", GroupCoordinator): ("_coordination_task", "_pending_exception", "_send_req"),
}


def check_private_names() -> None:
    for (library, owner), names in PRIVATE_NAMES.items():
        for name in names:
            if not _has(owner, name):
                raise SetupError(
                    f"The installed {library} has no {owner.__name__}.{name}, without which the "
                    f"worker could lose messages: install {_pin(library)}"
                )


def _has(owner: type, name: str) -> bool:
    """A field exists only on a connected client, so we look for it in the constructors."""
    constructors = (vars(base).get("__init__") for base in owner.__mro__)
    codes = (getattr(constructor, "__code__", None) for constructor in constructors)
    return hasattr(owner, name) or any(name in code.co_names for code in codes if code)


def _pin(library: str) -> str:
    return next(line for line in requires("threatweave") or () if line.startswith(f"{library}=="))
