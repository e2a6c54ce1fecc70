"""The `conre` commands of threatweave-train. Torch loads only when a command needs it."""

import click


@click.group()
def conre() -> None:
    """Train and score ConRE, the same-owner model."""
