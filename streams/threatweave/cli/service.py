"""`worker` and `topics`."""

import os
import sys
from pathlib import Path

import click

from threatweave.domain.errors import SetupError

config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A TOML file of settings. THREATWEAVE_* variables win over it.",
)


@click.command()
@config_option
def worker(config: Path | None) -> None:
    """Run the service: enrich the raw topics until SIGTERM.

    Start more workers to share the partitions. Logs are JSON lines on stderr; /metrics,
    /healthz and /readyz are on 127.0.0.1:9464.

    \b
    THREATWEAVE_KAFKA__BROKERS=kafka:9092 \\
    THREATWEAVE_ENRICH__TRITON__URL=triton:8001 threatweave worker
    """
    from threatweave.settings import load_settings

    try:
        settings = load_settings(config)
    except SetupError as error:
        click.ClickException(str(error)).show()
        sys.exit(os.EX_CONFIG)

    from threatweave.worker.process import run_worker

    run_worker(settings)


@click.command()
@config_option
@click.option("--check", is_flag=True, help="Create nothing; fail if a topic is missing.")
def topics(config: Path | None, check: bool) -> None:
    """Create the topics that are missing, and list them all.

    A topic that exists is never changed.
    """
    from threatweave.kafka.topics import ensure_topics, wanted_topics
    from threatweave.settings import load_settings

    settings = load_settings(config)
    every_topic = [*wanted_topics(settings), settings.topics.replays]
    states = ensure_topics(settings, create=not check, only=every_topic)
    width = max(len(state.name) for state in states)
    for state in states:
        limit = state.max_message_bytes
        notes = ["created" if state.created else "exists ", f"partitions={state.partitions}"]
        notes.append(f"max.message.bytes={limit or 'unknown'}")
        if limit and limit < settings.kafka.max_message_bytes:
            notes.append(f"(raise it to {settings.kafka.max_message_bytes} for large documents)")
        click.echo(f"{state.name:{width}}  {'  '.join(notes)}")
