"""The labelled articles, read once and kept in a run's folder, as steps to learn from."""

import pickle
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from threatweave.serving.models import Models
from threatweave.text.windows import SPACE_ID, SPECIAL_PIECES
from threatweave_training.datasets.articles import labelled_articles
from threatweave_training.recipe import LessonRecipe, Schedule
from threatweave_training.threats.lessons import NameSwapper, lessons_of
from threatweave_training.threats.material import ReadArticle, corpus_lessons, read_articles
from threatweave_training.threats.teaching import Step, plan_steps


class Course:
    def __init__(
        self, folder: Path, models: Models, parts: Collection[str], data_dir: Path
    ) -> None:
        self._path, self._models = folder / "articles.pickle", models
        self._parts, self._data_dir = parts, data_dir

    @cached_property
    def _articles(self) -> list[ReadArticle]:
        if not self._path.exists():
            articles = labelled_articles("train", self._data_dir)
            chosen = [each for each in articles if each.part in self._parts]
            partial = self._path.with_suffix(".partial")
            partial.write_bytes(pickle.dumps(list(read_articles(chosen, self._models))))
            partial.replace(self._path)
        read: list[ReadArticle] = pickle.loads(self._path.read_bytes())
        return read

    def steps(self, recipe: LessonRecipe, schedule: Schedule) -> list[Step]:
        bundle = self._models.bundle
        lessons = [each for read in self._articles for each in lessons_of(*read, recipe.easy_share)]
        for name, share in recipe.corpora.items():
            lessons += corpus_lessons(name, share, bundle, self._data_dir)
        pieces = map(bundle.tokenizer.id_to_token, range(bundle.tokenizer.get_vocab_size()))
        opens_word = [str(piece).startswith(SPECIAL_PIECES[SPACE_ID]) for piece in pieces]
        return plan_steps(lessons, NameSwapper(lessons, opens_word), recipe, schedule)
