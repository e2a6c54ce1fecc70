"""The recipe that adds a user's own types and labels to a model repository."""

from collections.abc import Sequence
from pathlib import Path

from threatweave.domain.errors import SetupError
from threatweave_training.datasets.files import OWN_SCHEME, marked_types, own_file
from threatweave_training.recipe import (
    ClassifierRecipe,
    EncoderRecipe,
    KeywordRecipe,
    Recipe,
    Schedule,
    SourceRecipe,
    Stage,
    TaggerRecipe,
)

# A small file gets more passes, since a head needs some hundreds of steps.
_CHARACTERS_TO_SEE = 1_200_000
_LEAST_PASSES, _MOST_PASSES = 8, 200


def own_recipe(files: Sequence[Path], models: Path, seed: int, passes: int | None) -> Recipe:
    names = tuple(str(path.absolute()) for path in files)
    examples = [example for path in files for example in own_file(path, "train")]
    types, has_labels = marked_types(examples), any(example.labels for example in examples)
    if not (types or has_labels):
        raise SetupError("the files mark no name and give no label")
    wanted = _CHARACTERS_TO_SEE // sum(len(example.text) for example in examples)
    source = SourceRecipe(passes=passes or min(max(wanted, _LEAST_PASSES), _MOST_PASSES))
    tagger = TaggerRecipe(
        name=f"{OWN_SCHEME}_names", types=tuple(types), recurrent="bilstm", width=192, dev=names
    )
    return Recipe(
        encoder=EncoderRecipe(pretrained=str(models.absolute())),
        taggers=(tagger,) if types else (),
        classifier=ClassifierRecipe(dev=names) if has_labels else None,
        keywords=KeywordRecipe(sources=dict.fromkeys(names, SourceRecipe()))
        if has_labels
        else None,
        schedule=Schedule(seed=seed),
        stages=(Stage(sources=dict.fromkeys(names, source), head_learning_rate=3e-3),),
    )
