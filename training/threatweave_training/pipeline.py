"""From a trained run to a finished model repository."""

import shutil
from pathlib import Path

from rich.console import Console

from threatweave.serving.bundle import TOKENIZER_FILE, Manifest, TagLayer
from threatweave.serving.word_lists import lists_for_new
from threatweave_training.calibrate import Calibrator
from threatweave_training.export.extend import extend
from threatweave_training.export.reader import export_reader
from threatweave_training.export.repository import publish, seal
from threatweave_training.linker.build import build_linker
from threatweave_training.run import Run


def build_repository(run: Run, target: Path, console: Console) -> dict[str, float]:
    """Returns each int8 model's error against torch. The target changes only if all went well."""
    draft = run.folder / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    with console.status("Exporting"):
        errors = export_reader(run, draft)
    shutil.copyfile(run.folder / TOKENIZER_FILE, draft / TOKENIZER_FILE)
    manifest = Manifest(
        word_lists=run.word_lists | (lists_for_new("conre") if run.recipe.linker else {}),
        tag_layers=[
            TagLayer(
                name=tagger.recipe.name,
                types=list(tagger.recipe.types),
                transitions=tagger.crf.transitions.detach().double().round(decimals=3).tolist(),
            )
            for tagger in run.heads.taggers
        ],
        labels=run.labels.learned,
        named_labels=run.labels.named,
        calibrations={},
        files={},
    )
    seal(draft, manifest)
    with console.status("Calibrating"):
        manifest.calibrations = Calibrator(run, draft).calibrations()
    if linker := run.recipe.linker:
        manifest.calibrations["identity"], linker_errors = build_linker(run, linker, draft, console)
        errors |= linker_errors
    seal(draft, extend(run.base, draft, manifest) if run.base else manifest)
    publish(draft, target)
    shutil.rmtree(draft)
    return errors
