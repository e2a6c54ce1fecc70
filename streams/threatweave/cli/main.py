"""The command group. Each command imports its libraries when it runs, so --help is quick."""

import os

import click

from threatweave.cli import (
    deliver,
    demo,
    enrich,
    identity,
    indicator_commands,
    knowledge,
    service,
    transfer,
    triton,
)
from threatweave.domain.errors import ThreatweaveError
from threatweave.processes.garbage import collect_seldom


class ReportingGroup(click.Group):
    """Reports our own errors in one line, with no traceback."""

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except ThreatweaveError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=ReportingGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="threatweave")
def main() -> None:
    """Find indicators, names, techniques and identities in threat reports and crawled pages."""
    # numpy's own threads would only spin beside the models'.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    collect_seldom()


main.add_command(enrich.enrich)
main.add_command(demo.demo)
main.add_command(knowledge.knowledge)
main.add_command(triton.triton)
main.add_command(service.worker)
main.add_command(service.topics)
main.add_command(deliver.deliver)
main.add_command(transfer.send)
main.add_command(transfer.tail)
main.add_command(transfer.replay)
main.add_command(indicator_commands.indicators)
main.add_command(indicator_commands.verdict)
main.add_command(identity.cluster)
main.add_command(identity.link)
main.add_command(identity.forget)
