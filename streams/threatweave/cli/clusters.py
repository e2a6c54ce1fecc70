"""The analysts' commands for identity clusters."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from threatweave.cli.service import config_option
from threatweave.domain.tlp import DEFAULT_TLP, TLP_LEVELS, Tlp

if TYPE_CHECKING:
    from threatweave.domain.clusters import Relation

MAX_NOTE_LENGTH = 1000


@click.command()
@click.argument("identifier")
@click.option("--json", "as_json", is_flag=True, help="One JSON object for each match.")
@config_option
def cluster(identifier: str, as_json: bool, config: Path | None) -> None:
    """Show an identifier's cluster, and why each member is in it.

    IDENTIFIER is a value (a@example.org, @a_77), TYPE:VALUE (telegram:a_77), a profile's address
    or a cluster id.
    """
    import msgspec

    from threatweave.cli.clusters_text import describe
    from threatweave.settings import load_settings
    from threatweave.state.clusters import analysts
    from threatweave.state.clusters.query import parse_query

    query, settings = parse_query(identifier), load_settings(config)
    with analysts.connected(settings) as topics:
        explanations = analysts.explain(settings, topics, query)
    if not explanations:
        raise click.ClickException("No current evidence names that identifier or cluster.")
    for explanation in explanations:
        click.echo(msgspec.json.encode(explanation) if as_json else describe(explanation))


@click.command()
@click.argument("first")
@click.argument("second")
@click.option("--cannot", is_flag=True, help="State that they have different owners.")
@click.option("--withdraw", is_flag=True, help="Take back what was stated about the two.")
@click.option("--note", default="", help="Why; `threatweave cluster` shows it.")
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
    if len(note) > MAX_NOTE_LENGTH or not note.replace("\n", "").replace("\t", "").isprintable():
        raise click.UsageError(f"--note takes up to {MAX_NOTE_LENGTH} printable characters.")

    from threatweave.settings import load_settings
    from threatweave.state.clusters import analysts
    from threatweave.state.clusters.query import parse_query

    relation: Relation | None = None if withdraw else "cannot_link" if cannot else "must_link"
    pair, settings = [parse_query(first), parse_query(second)], load_settings(config)
    with analysts.connected(settings) as topics:
        survey = analysts.Survey(settings, topics.evidence, pair)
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
    help="Seconds to wait for the cluster writer to confirm.",
)
@config_option
def forget(identifier: str, undo: bool, wait: float, config: Path | None) -> None:
    """Remove an identifier from the clusters and their evidence, and keep it out.

    A plain value is forgotten under every type; TYPE:VALUE under that type alone. The raw, entity
    and document topics keep it until their own retention ends.
    """
    from threatweave.settings import load_settings
    from threatweave.state.clusters import analysts
    from threatweave.state.clusters.query import parse_query

    query, settings = parse_query(identifier), load_settings(config)
    with analysts.connected(settings) as topics:
        survey = analysts.Survey(settings, topics.evidence, [query])
        if undo:
            survey.allow_again(query)
            click.echo("Taken off the forget list. What was removed stays removed.")
        elif not survey.forget(query, wait):
            raise click.ClickException(
                f"It is on the forget list, but no worker has confirmed its removal in {wait:g} s."
                " The next one to write clusters will remove it; run this again to confirm."
            )
        elif records := survey.records_naming(query):
            click.echo(f"Forgotten. Evidence records that named it: {records}.")
        else:
            click.echo("No evidence names it now, and it will be kept out.")
