"""threatweave triton"""

import signal
from pathlib import Path

import click

from threatweave.domain.errors import SetupError
from threatweave.serving.location import SHIPPED_REPOSITORY

_PORT = click.IntRange(1, 65535)


@click.command(context_settings={"show_default": True})
@click.option(
    "--models",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=SHIPPED_REPOSITORY,
    show_default="the shipped models",
    help="The model repository to serve.",
)
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--http-port", type=_PORT, default=8000, help="Health checks and the REST API.")
@click.option("--grpc-port", type=_PORT, default=8001, help="What workers connect to.")
@click.option("--metrics-port", type=_PORT, default=8002, help="What Prometheus scrapes.")
def triton(models: Path, host: str, http_port: int, grpc_port: int, metrics_port: int) -> None:
    """Serve the models on a local NVIDIA Triton, without Docker, until Ctrl-C.

    A server that crashes is started again.
    """
    from threatweave.serving.server import LocalTriton, Ports

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.default_int_handler)
    ports = Ports(http_port, grpc_port, metrics_port)
    try:
        while True:
            with LocalTriton(models, host=host, ports=ports) as server:
                click.echo(f"Triton is ready on {server.url}; metrics at {server.metrics_url}")
                has_crashed = server.process.wait() < 0
                last_words = f"Its last words:\n{server.log_tail()}"
            if not has_crashed:
                raise SetupError(f"Triton stopped. {last_words}")
            click.echo(f"Triton crashed, and is started again. {last_words}", err=True)
    except KeyboardInterrupt:
        click.echo("Triton stopped.", err=True)
