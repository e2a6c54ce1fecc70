"""`indicators` and `verdict`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from threatweave.cli.formats import max_tlp_option
from threatweave.cli.identity import note_option
from threatweave.cli.service import config_option
from threatweave.domain.errors import BadInputError
from threatweave.domain.tlp import DEFAULT_TLP, TLP_LEVELS, Tlp, is_within

if TYPE_CHECKING:
    from threatweave.domain.indicators import IndicatorEvent, Ruling


@click.command()
@click.argument("value", required=False)
@click.option(
    "--format",
    "output",
    type=click.Choice(["table", "blocklist", "csv", "json"], case_sensitive=False),
    default="table",
    show_default=True,
    help="A table is defanged. A blocklist has one live value on each line.",
)
@click.option("--type", "types", multiple=True, help="Only this type. May be repeated.")
@max_tlp_option
@config_option
def indicators(
    value: str | None, output: str, types: tuple[str, ...], max_tlp: Tlp | None, config: Path | None
) -> None:
    """Show what is known of VALUE, or list all active indicators.

    VALUE may be defanged, or written as TYPE:VALUE.

    \b
    threatweave indicators 'c2.example[.]com'
    threatweave indicators --format blocklist --type ipv4 --type cidr --max-tlp green
    """
    from threatweave.cli.indicator_text import LISTINGS, describe
    from threatweave.settings import load_settings
    from threatweave.state.indicators import lookup
    from threatweave.state.indicators.indicator_replica import IndicatorReplica
    from threatweave.state.kafka_log import connected

    settings = load_settings(config)
    ceiling = max_tlp or settings.exports.max_tlp
    known_types = lookup.types_in(settings.enrich.rules)
    if unknown := {kind.lower() for kind in types} - known_types:
        raise click.UsageError(f"No type {min(unknown)}. Types: {', '.join(sorted(known_types))}")
    wanted = {kind.lower() for kind in types}
    among = None if value is None else lookup.meanings_of(value, settings.enrich.rules).possible
    listing, now = LISTINGS[output], datetime.now(UTC)
    # One value is shown in any status, except where the output is a list to block.
    in_any_status = among is not None and output != "blocklist"
    in_full = among is not None and output == "table"

    with connected(settings, IndicatorReplica) as logs:
        verdicts = lookup.VerdictBook(logs.evidence, among) if among and in_full else None

        def row(event: "IndicatorEvent") -> tuple[str, ...] | None:
            """Empty if the ceiling holds it back."""
            if wanted and event.indicator.type not in wanted:
                return None
            view = event.view(ceiling)
            if not (view and (in_any_status or view.is_live(now))):
                return () if in_any_status or event.is_live(now) else None
            if verdicts is None:
                return listing.cells(view, now)
            said = verdicts.standing(view.indicator)
            return describe(view, now, said.note if said and is_within(said.tlp, ceiling) else "")

        found = lookup.current_records(logs.events, row, among)
    rows = sorted(filter(None, found))
    if held_back := len(found) - len(rows):
        click.echo(f"Held back {held_back} above TLP:{ceiling.upper()}; see --max-tlp.", err=True)
    if among is not None and not rows:
        raise click.ClickException("Nothing to show for that value.")
    lines = (line for lines in rows for line in lines) if in_full else listing.lines(rows)
    click.get_text_stream("stdout").writelines(f"{line}\n" for line in lines)


@click.command()
@click.argument("value")
@click.argument(
    "ruling",
    required=False,
    metavar="[benign|malicious]",
    type=click.Choice(["benign", "malicious"], case_sensitive=False),
)
@click.option("--withdraw", is_flag=True, help="Take back the verdict, so the documents decide.")
@note_option
@click.option(
    "--tlp",
    type=click.Choice(TLP_LEVELS, case_sensitive=False),
    help="The default is amber. For benign it is clear, so that every list drops it.",
)
@config_option
def verdict(
    value: str,
    ruling: "Ruling | None",
    withdraw: bool,
    note: str,
    tlp: Tlp | None,
    config: Path | None,
) -> None:
    """Overrule the documents on VALUE, until the verdict is withdrawn or replaced.

    Benign withdraws the indicator, whatever later documents say. Malicious makes it one, valid
    from now. VALUE may be defanged, or written as TYPE:VALUE.
    """
    if bool(ruling) == withdraw:
        raise click.UsageError("Give one of benign, malicious and --withdraw.")

    from threatweave.cli.indicator_text import shown
    from threatweave.settings import load_settings
    from threatweave.state.forget_log import ForgetReader
    from threatweave.state.indicators import lookup
    from threatweave.state.indicators.indicator_replica import IndicatorReplica
    from threatweave.state.kafka_log import connected

    settings = load_settings(config)
    meanings = lookup.meanings_of(value, settings.enrich.rules)
    with connected(settings, IndicatorReplica) as logs:
        book = lookup.VerdictBook(logs.evidence, meanings.possible)
        known = set(lookup.current_records(logs.events, lambda e: e.indicator, meanings.possible))
        indicator = meanings.one(known | set(filter(book.standing, meanings.possible)))
        if ruling is None:
            book.withdraw(indicator)
            click.echo(f"Withdrew the verdict on {shown(indicator)}. The documents decide again.")
            return
        forget_list = ForgetReader(settings)
        forget_list.read()
        if forget_list.current.reaches(f"{indicator.type}:{indicator.value}"):
            raise BadInputError("That holds a forgotten identifier, so it cannot be recorded.")
        tlp = tlp or ("clear" if ruling == "benign" else DEFAULT_TLP)
        book.record(indicator, ruling, tlp=tlp, note=note)
    click.echo(f"Recorded {shown(indicator)} as {ruling}, TLP:{tlp.upper()}.")
    if indicator not in known:
        click.echo("No document has called it malicious so far.")
