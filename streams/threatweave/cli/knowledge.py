"""`knowledge`."""

from importlib.metadata import version
from pathlib import Path

import click


@click.command()
@click.argument(
    "folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
def knowledge(folder: Path | None) -> None:
    """Show the versions of ATT&CK, the galaxies and the warning lists, or update them.

    FOLDER holds a copy of MISP's misp-galaxy, of misp-warninglists, or both. What is newer there is
    taken. Workers use it from their next start.
    """
    from threatweave.knowledge.catalogue import updates_folder
    from threatweave.knowledge.lists import newest_list, updated_lists
    from threatweave.knowledge.updating import update_from, versions

    if folder:
        changed = update_from(folder)
        click.echo(f"Updated {', '.join(changed)}" if changed else "Nothing there is newer.")
    for name, number, size in versions():
        click.echo(f"{name:<28}version {number:<10}{size:>6,} entries")
    click.echo(f"{'warning lists':<28}pymispwarninglists {version('pymispwarninglists')}")
    for path in updated_lists():
        click.echo(f"  {path.stem:<26}version {newest_list(path.stem).version}")
    click.echo(f"Updates are kept in {updates_folder()}")
