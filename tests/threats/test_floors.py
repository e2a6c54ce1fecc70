"""The shipped weights stay above a floor on articles that they have never seen."""

from pathlib import Path

import pytest

from tests.threats.held_out import ARTICLES
from threatweave import Enricher
from threatweave.domain.entities import THREAT_NAME_TYPES
from threatweave_training.datasets.examples import OWN_DATA
from threatweave_training.datasets.written import marked_line
from threatweave_training.evaluate import score_names
from threatweave_training.scores import Counts
from threatweave_training.threats.evaluate import score_articles

# F1. Each is about 0.08 under a trained bundle's, which leaves room for the luck of a training run.
FLOORS = {
    "default": {"en": {"names": 0.85, "relations": 0.72}, "zh": {"names": 0.84, "relations": 0.75}},
    "fast": {"en": {"names": 0.81, "relations": 0.60}, "zh": {"names": 0.86, "relations": 0.68}},
}


@pytest.mark.parametrize("mode", FLOORS)
def test_names_and_relations_are_above_their_floors(mode):
    with Enricher(fast=mode == "fast") as enricher:
        scores = score_articles(enricher, ARTICLES)
    too_low = {
        (language, part): str(total)
        for language, floors in FLOORS[mode].items()
        for part, floor in floors.items()
        if (total := sum(scores[language][part], Counts())).f1 < floor
    }
    assert too_low == {}


@pytest.mark.parametrize("language", ["en", "zh"])
def test_people_firms_products_places_and_sectors_are_above_their_floor(language):
    types = ("person", "organization", "software", "location", "sector")
    lines = Path(__file__).with_name(f"other_names_{language}.txt").read_text("utf-8").splitlines()
    with Enricher() as enricher:
        scores = score_names(enricher, [marked_line(line, types) for line in lines], [])
    assert sum(scores["all"], Counts()).f1 >= 0.85


def test_no_article_is_in_the_training_data():
    files = (path for path in OWN_DATA.rglob("*") if path.is_file())
    own = b"\n".join(path.read_bytes() for path in files)
    for article in ARTICLES:
        sample = max(article.message["content"].splitlines(), key=len)[:40]
        assert sample.encode() not in own


MENU = "Quorvane Plus\n\nSubtitle Speed\n\nTeal\n\nMarisol OKONKWO\n\nHarborCast\n\nEntrar\n\n"


@pytest.mark.parametrize("fast", [False, True])
def test_the_menu_of_a_page_names_no_threat(fast):
    story = "The Velmorix backdoor steals passwords, and sends them to its C2 server."
    with Enricher(fast=fast) as enricher:
        (result,) = enricher.enrich_many([{"content": MENU + story}], kind="page")
    entities = (event.entity for event in result.entities)
    assert [each.value for each in entities if each.type in THREAT_NAME_TYPES] == ["Velmorix"]
