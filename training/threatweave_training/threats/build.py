"""Adds the models for threats' names and relations to a model repository."""

import pickle
import random
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from threatweave.knowledge import KnownNames
from threatweave.serving.bundle import Calibration
from threatweave.serving.models import Models, open_models
from threatweave.serving.options import TritonOptions
from threatweave.serving.protocol import ENCODER
from threatweave.serving.sessions import Session
from threatweave.serving.word_lists import lists_for_new
from threatweave.stages.names.second_look import SECOND_LOOK
from threatweave.stages.names.stage import NAME_JUDGE, NameStage
from threatweave.stages.relations.stage import RELATION_JUDGE
from threatweave_training.datasets.articles import Article, labelled_articles, labelled_reports
from threatweave_training.export.encoder import encoder_graph
from threatweave_training.export.fp16 import keep_unquantised
from threatweave_training.export.parts import export_part
from threatweave_training.export.repository import copy_weights, publish, seal
from threatweave_training.threats.cuttings import digests, short_post, under_a_menu, whole_pages
from threatweave_training.threats.hearings import Case, NameHearing, RelationHearing
from threatweave_training.threats.judges import Judge
from threatweave_training.threats.material import read_docs
from threatweave_training.threats.run import ThreatsRun
from threatweave_training.threats.scoring import AnswerKey

SCOUT = "scout"
_OUTPUTS = ("marks", "links")
_SAMPLE_BATCHES = 12


class Heard(NamedTuple):
    """What the judges learn from, and are tuned on."""

    reports: list[Case]
    """Articles, and the digests and short posts that are cut from them."""
    pages: list[Case]
    dev: list[Case]


def add_threat_models(run: ThreatsRun, target: Path, *, keep_readers: bool) -> None:
    """The target changes only if all went well."""
    draft, manifest = run.of_base / "draft", run.base.bundle.manifest
    if not (draft / "bundle.json").exists():
        copy_weights(run.base.bundle, draft)
        for judge in (NAME_JUDGE, RELATION_JUDGE):
            shutil.rmtree(draft / judge, ignore_errors=True)
        if not keep_readers:
            export_readers(run, draft)
        seal(draft, replace(manifest))
    models = open_models(draft, TritonOptions(), None, cache_mb=0)
    calibrations = manifest.calibrations | fit_judges(run, draft, hear(run, models))
    word_lists = manifest.word_lists | lists_for_new(NAME_JUDGE)
    seal(draft, replace(manifest, calibrations=calibrations, word_lists=word_lists))
    publish(draft, target)


def export_readers(run: ThreatsRun, draft: Path) -> None:
    base = run.base.bundle
    steps, encoder = run.steps(run.recipe.scout), Session(base.models[ENCODER])
    samples = [encoder({"input_ids": ids}) for _, ids in steps[:_SAMPLE_BATCHES]]
    errors = {SCOUT: export_part((draft, SCOUT), run.scout(steps), samples, _OUTPUTS)}
    steps = run.steps(run.recipe.second_look)
    reader = run.second_look(steps)
    graph = encoder_graph(reader.encoder, {n: getattr(reader.answer, n) for n in _OUTPUTS})
    samples = [{"input_ids": ids} for _, ids in steps[:_SAMPLE_BATCHES]]
    errors[SECOND_LOOK] = export_part((draft, SECOND_LOOK), reader, samples, _OUTPUTS, graph)
    keep_unquantised(run.folder, (draft, SECOND_LOOK), graph)
    for name, error in errors.items():
        run.console.log(f"{name}: int8 differs from torch by {error:.1%}")


def _cases(articles: Sequence[Article], models: Models) -> list[Case]:
    stage, docs = NameStage(KnownNames(), models), list(read_docs(articles, models))
    for first in range(0, len(docs), 32):
        stage.dossiers(docs[first : first + 32])
    keys = (AnswerKey(article.labels) for article in articles)
    return [Case(doc, key) for doc, key in zip(docs, keys, strict=True) if doc.body.scouted]


def hear(run: ThreatsRun, models: Models) -> Heard:
    path = run.of_base / "cases.pickle"
    if not path.exists():
        train, dev = (labelled_articles(split, run.data_dir) for split in ("train", "dev"))
        pages = whole_pages(train)
        train = [each for each in train if each.part not in run.recipe.readers_learn_from]
        train += labelled_reports(run.data_dir)
        with run.console.status("Reading the judges' articles"):
            cases, rng = _cases(train, models), random.Random(run.recipe.schedule.seed)
            docs = {doc.reference.id: doc for doc, _ in cases}
            stories = [(each, docs[each.labels.id]) for each in train if each.labels.id in docs]
            posts = [post for story in stories for post in short_post(*story, rng)]
            cases += _cases([*digests(stories, rng), *posts], models)
            pages += [page for story in stories for page in under_a_menu(*story, rng)]
            path.write_bytes(pickle.dumps(Heard(cases, _cases(pages, models), _cases(dev, models))))
    heard: Heard = pickle.loads(path.read_bytes())
    return heard


def fit_judges(run: ThreatsRun, draft: Path, heard: Heard) -> dict[str, Calibration]:
    """One judge serves both modes, so it learns each document with the second look and without."""
    known, recipe, schedule = KnownNames(), run.recipe, run.recipe.schedule
    reports = [*heard.reports, *(case.without_second_look() for case in heard.reports)]
    pages = [*heard.pages, *(case.without_second_look() for case in heard.pages)]

    train, held_out = NameHearing([*reports, *pages], known), NameHearing(heard.dev, known)
    judge = train.fit(recipe.names, schedule)
    names = held_out.calibration(judge, recipe.names)
    train.decide(judge, names.threshold)
    run.console.log(f"Names on dev: {held_out.decide(judge, names.threshold)}")
    _export(draft, NAME_JUDGE, judge)

    # The pages repeat the posts, and have nothing more to say of relations.
    judge = RelationHearing(reports, known).fit(recipe.relations, schedule)
    hearing = RelationHearing(heard.dev, known)
    relations = hearing.calibration(judge, recipe.relations)
    run.console.log(f"Relations on dev: {hearing.decide(judge, relations.threshold)}")
    _export(draft, RELATION_JUDGE, judge)
    return {NAME_JUDGE: names, RELATION_JUDGE: relations}


def _export(draft: Path, name: str, judge: Judge) -> None:
    """In int8, whose exact products let the rows of many documents share a request."""
    export_part((draft, name), judge, [{"facts": judge.examples}], ["chances"])
