"""The `techniques` command of threatweave-train. Torch loads only when it runs."""

from pathlib import Path

import click

from threatweave_training.terminal import data_dir_option, models_option, new_console, out_option


@click.command()
@out_option
@models_option
@data_dir_option
@click.option("--seed", default=1, help="The same seed gives the same models.")
def techniques(out: Path, models: Path, data_dir: Path, seed: int) -> None:
    """Teach the models techniques from real articles, and which sentences tell of an attack."""
    from threatweave_training.conduct.build import learn_techniques

    learn_techniques(models, out, data_dir, seed, new_console())
    click.echo(f"Wrote {out}")
