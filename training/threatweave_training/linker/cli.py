"""The `conre` commands of threatweave-train. Torch loads only when a command needs it."""

import click


@click.group()
def conre() -> None:
    """Train and score ConRE, the same-owner model."""


@conre.command()
@click.argument("recipe", default="conre")
def compare(recipe: str) -> None:
    """Train the paper's variants and baselines, and print their F1 as a Markdown table."""
    from rich.console import Console

    from threatweave_training.linker.paper.compare import compare

    for line in compare(recipe, Console(stderr=True, log_path=False)):
        click.echo(line)
