"""The analysts' commands for identity clusters."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from threatweave.cli.service import config_option
from threatweave.domain.tlp import DEFAULT_TLP, TLP_LEVELS, Tlp

if TYPE_CHECKING:
    from threatweave.domain.clusters import LinkKind

MAX_NOTE_LENGTH = 1000


def _checked_note(_context: click.Context, _option: click.Parameter, note: str) -> str:
    if len(note) > MAX_NOTE_LENGTH or not note.replace("\n", "").replace("\t", "").isprintable():
        raise click.UsageError(f"--note takes up to {MAX_NOTE_LENGTH} printable characters.")
    return note


note_option = click.option(
    "--note", default="", callback=_checked_note, help="Why, for whoever looks it up."
)


@click.command()
@click.argument("identifier")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(("text", "json", "html"), case_sensitive=False),
    default="text",
    show_default=True,
    help="json: one object for each match. html: a drawing, as one self-contained file.",
)
@click.option("--json", "as_json", is_flag=True, help="Short for --format json.")
@config_option
def cluster(identifier: str, output_format: str, as_json: bool, config: Path | None) -> None:
    """Show an identifier's cluster, and why each member is in it.

    IDENTIFIER is a value (a@example.org, @a_77), TYPE:VALUE (telegram:a_77), a profile's address
    or a cluster id.
    """
    if as_json and output_format == "html":
        raise click.UsageError("--json and --format html exclude each other.")

    import msgspec

    from threatweave.cli.identity_text import describe
    from threatweave.export.cluster_page import cluster_page
    from threatweave.settings import load_settings
    from threatweave.state.clusters import analysts
    from threatweave.state.clusters.cluster_replica import ClusterReplica
    from threatweave.state.clusters.query import parse_query
    from threatweave.state.kafka_log import connected

    query, settings = parse_query(identifier), load_settings(config)
    with connected(settings, ClusterReplica) as logs:
        explanations = analysts.explain(settings, logs, query)
    if not explanations:
        raise click.ClickException("No current evidence names that identifier or cluster.")
    if output_format == "html":
        click.echo(cluster_page(explanations).encode())
    elif as_json or output_format == "json":
        click.echo(msgspec.json.Encoder().encode_lines(explanations), nl=False)
    else:
        click.echo("\n".join(map(describe, explanations)))


@click.command()
@click.argument("first")
@click.argument("second")
@click.option("--cannot", is_flag=True, help="State that they have different owners.")
@click.option("--withdraw", is_flag=True, help="Take back what was stated about the two.")
@note_option
@click.option("--tlp", type=click.Choice(TLP_LEVELS, case_sensitive=False), default=DEFAULT_TLP)
@config_option
def link(
    first: str, second: str, cannot: bool, withdraw: bool, note: str, tlp: Tlp, config: Path | None
) -> None:
    """State that two identifiers have the same owner, or cannot have.

    This outweighs every page, and stands until it is withdrawn. Where statements conflict, the
    cannot-link holds.
    """
    if cannot and withdraw:
        raise click.UsageError("--withdraw takes back either kind of link: leave out --cannot.")

    from threatweave.settings import load_settings
    from threatweave.state.clusters import analysts
    from threatweave.state.clusters.cluster_replica import ClusterReplica
    from threatweave.state.clusters.query import parse_query
    from threatweave.state.kafka_log import connected

    relation: LinkKind | None = None if withdraw else "cannot_link" if cannot else "must_link"
    pair, settings = [parse_query(first), parse_query(second)], load_settings(config)
    with connected(settings, ClusterReplica) as logs:
        survey = analysts.Survey(settings, logs.evidence, pair)
        one, other = survey.link(pair, relation, tlp=tlp, note=note)
    done = f"Recorded a {relation.replace('_', '-')}" if relation else "Withdrew the link"
    click.echo(f"{done} between {one} and {other}.")


@click.command()
@click.argument("identifier")
@click.option("--undo", is_flag=True, help="Let new pages name it again. Nothing is restored.")
@click.option(
    "--wait",
    type=click.FloatRange(0),
    default=120,
    show_default=True,
    help="Seconds to wait for the writers to confirm.",
)
@config_option
def forget(identifier: str, undo: bool, wait: float, config: Path | None) -> None:
    """Remove an identifier from clusters and indicators, and keep it out of all later events.

    A plain value is forgotten under every type; TYPE:VALUE under that type alone. Raw messages,
    and events that are already published, keep it until their topics' retention ends.
    """
    from contextlib import ExitStack

    from threatweave.settings import load_settings
    from threatweave.state.clusters import analysts
    from threatweave.state.clusters.cluster_replica import ClusterReplica
    from threatweave.state.clusters.query import parse_query
    from threatweave.state.duties import enabled_kinds
    from threatweave.state.forget_log import add_to_list, take_off_list
    from threatweave.state.indicators.indicator_replica import IndicatorReplica
    from threatweave.state.kafka_log import connected

    query, settings = parse_query(identifier), load_settings(config)
    with ExitStack() as stack:
        kinds = (ClusterReplica, IndicatorReplica)
        logs = {
            kind.NAME: stack.enter_context(connected(settings, kind)).evidence for kind in kinds
        }
        if undo:
            if not take_off_list(settings, query.pattern, [*logs.values()]):
                raise click.ClickException(
                    "That is not on the forget list: write it as it was forgotten."
                )
            click.echo("Taken off the forget list. What was removed stays removed.")
            return
        survey = analysts.Survey(settings, logs[ClusterReplica.NAME], [query])
        record = survey.forget_record(query)
        survey.revoke_groupings(record)
        awaited = [logs[kind.NAME] for kind in enabled_kinds(settings)]
        if not add_to_list(settings, record, [*logs.values()], awaited, wait):
            raise click.ClickException(
                f"It is on the forget list, but no worker has confirmed its removal in {wait:g} s."
                " The next writers will remove it; run this again to confirm."
            )
    if records := survey.records_naming(query):
        click.echo(f"Forgotten. Evidence records that named it: {records}.")
    else:
        click.echo("No evidence names it now, and it will be kept out.")
