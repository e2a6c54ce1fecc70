"""`deliver`."""

import os
import signal
import sys
from contextlib import closing
from functools import cache
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

import click

from threatweave.cli.formats import max_tlp_option
from threatweave.cli.service import config_option
from threatweave.domain.errors import SetupError, UnavailableError

if TYPE_CHECKING:
    from threatweave.settings import Settings
    from threatweave.sinks.delivery.mirror import Delivery
    from threatweave.telemetry.health import Health

# Each sink's module in sinks/delivery, and its class. Its settings are deliver.NAME.
MIRRORS = {
    "elasticsearch": ("elastic", "ElasticMirror"),
    "opensearch": ("elastic", "ElasticMirror"),
    "taxii": ("taxii", "TaxiiMirror"),
    "misp": ("misp_feed", "MispFeedMirror"),
    "sentinel": ("sentinel", "SentinelMirror"),
    "splunk": ("splunk", "SplunkMirror"),
}


@click.command()
@click.argument("sink", type=click.Choice(list(MIRRORS), case_sensitive=False), metavar="SINK")
@click.option("--url", help="The server's address; for taxii, the collection's.")
@click.option("--folder", type=click.Path(path_type=Path), help="For misp, the feed's folder.")
@max_tlp_option
@click.option("--from-beginning", is_flag=True, help="Send everything again.")
@click.option("--no-follow", is_flag=True, help="Send what the topics hold now, and stop.")
@config_option
def deliver(
    sink: str, from_beginning: bool, no_follow: bool, config: Path | None, **flags: Any
) -> None:
    """Keep a SIEM or a platform in step with the indicators.

    SINK is elasticsearch, opensearch, taxii, misp, sentinel or splunk; its login and authority
    are in the settings under deliver.SINK. It sends withdrawals too, waits out any outage, and
    goes on where it stopped.

    \b
    threatweave deliver opensearch --url http://127.0.0.1:9200
    threatweave deliver misp --folder /var/www/feed --max-tlp green
    """
    from threatweave.knowledge import KnownNames
    from threatweave.settings import load_settings
    from threatweave.sinks.delivery.follower import Follower
    from threatweave.sinks.delivery.mirror import Delivery
    from threatweave.telemetry.health import Health
    from threatweave.telemetry.logs import configure_logging

    known_names, health = cache(KnownNames), Health()
    delivery = Delivery(sink, lambda kind, value: known_names().refs(kind, value))
    for number in (signal.SIGTERM, signal.SIGINT):
        # In a thread, since the interrupted code may hold the event's lock.
        signal.signal(number, lambda *_: Thread(target=delivery.stopping.set).start())
    module, mirror_class = MIRRORS[sink]
    make = getattr(import_module(f"threatweave.sinks.delivery.{module}"), mirror_class)
    try:
        settings = load_settings(config)
        configure_logging(settings.log.level)
        destination = _with_flags(getattr(settings.deliver, sink), sink, flags)
        ceiling = destination.max_tlp or settings.exports.max_tlp
        with closing(make(destination, delivery)) as mirror:
            _serve_probes(settings, delivery, health)
            follower = Follower(settings, mirror, ceiling, health)
            follower.run(from_beginning=from_beginning, follow=not no_follow)
    except SetupError as error:
        click.ClickException(str(error)).show()
        sys.exit(os.EX_CONFIG)
    except UnavailableError:
        if no_follow or not delivery.stopping.is_set():
            raise
    tally = delivery.tally
    click.echo(
        f"Listed {tally['listed']}, removed {tally['removed']}, refused {tally['refused']}, "
        f"unreadable {tally['unreadable']}, held back {tally['held_back']} above "
        f"TLP:{ceiling.upper()}"
    )
    sys.exit(1 if no_follow and (tally["refused"] or tally["unreadable"]) else 0)


def _with_flags(destination: Any, sink: str, flags: dict[str, Any]) -> Any:
    from pydantic import ValidationError

    given = {name: flag for name, flag in flags.items() if flag is not None}
    if unknown := given.keys() - dict(destination).keys():
        raise click.UsageError(f"{sink} takes no --{unknown.pop()}")
    try:
        return destination.model_validate(dict(destination) | given)
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise SetupError(f"deliver.{sink}: {problem}") from None


def _serve_probes(settings: "Settings", delivery: "Delivery", health: "Health") -> None:
    """Only when asked, since a worker on this host has the usual port."""
    if settings.deliver.port is None:
        return
    from threatweave.sinks.delivery.metrics import registry_for
    from threatweave.worker.probes import serve_probes

    http = settings.http.model_copy(update={"port": settings.deliver.port})
    serve_probes(http, registry_for(delivery, health), health)
