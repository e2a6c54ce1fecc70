"""The labelled documents, with their labelled names and relations laid onto the text."""

import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from threatweave.domain.doc import Doc
from threatweave.domain.entities import Finding
from threatweave.domain.events import Relation, RelationEnd, RelationType
from threatweave.text.placeholders import without
from threatweave_training.datasets.articles import (
    Article,
    ArticleLabels,
    articles_labelled_in,
)
from threatweave_training.datasets.examples import OWN_DATA
from threatweave_training.threats.projection import places_of

_OPENING_CHARACTERS = (800, 3000)
_CAPITALISED = re.compile(r"(?<=[a-z,\u4e00-\u9fff]) ?([A-Z][A-Za-z0-9]{3,})")
# About as often as the names' and the relations' own models are wrong.
_NAMES_MISSED, _RELATIONS_MISSED, _EXTRA_NAMES = 0.15, 0.5, 0.2


def labelled_reports(data_dir: Path) -> Iterator[Article]:
    """Those labelled for their indicators alone, with only the main names. None is in a test."""
    return articles_labelled_in(OWN_DATA / "indicators", data_dir)


def digest_of(
    first: tuple[Doc, ArticleLabels], second: tuple[Doc, ArticleLabels], rng: random.Random
) -> Article:
    """The start of one article and then another, under the first one's title.

    The second one's indicators do not belong to the names in that title.
    """
    (lead, lead_labels), (story, labels) = first, second
    texts = (without(doc.text, doc.asides) for doc in (lead, story))
    opening, body = (re.sub(r"\s*\n\s*", "\n\n", text) for text in texts)
    heading = rng.choice(("## ", "2. ", "")) + (story.reference.title or "")
    content = f"{opening[: rng.randint(*_OPENING_CHARACTERS)]}\n\n{heading}\n{body}"
    joined = replace(
        labels,
        names=lead_labels.names + labels.names,
        relations=lead_labels.relations + labels.relations,
    )
    return Article({"title": lead.reference.title, "content": content}, joined, "digest")


def lay_on_labels(doc: Doc, labels: ArticleLabels, rng: random.Random | None = None) -> None:
    """Sets the names and relations. With `rng`, some go missing and some wrong names join."""
    text = without(doc.text, doc.asides)
    names = [(name.name, name.types[0], name.forms) for name in labels.names]
    relations = list(labels.relations)
    if rng:
        words = _CAPITALISED.findall(text)
        count = sum(rng.random() < _EXTRA_NAMES for _ in range(len(names) + 2)) if words else 0
        extra = [(word, "malware", (word,)) for word in rng.choices(words, k=count)]
        names = [name for name in names if rng.random() > _NAMES_MISSED] + extra
        share = rng.choice((_RELATIONS_MISSED, 1))
        relations = [relation for relation in relations if rng.random() > share]
    taken = {place for found in doc.findings for place in range(found.start, found.end)}
    doc.names = []
    spellings = [(form, value, kind) for value, kind, forms in names for form in forms]
    for form, value, kind in sorted(spellings, key=lambda each: -len(each[0])):
        for start, end, _ in places_of(text, [form]):
            if taken.isdisjoint(range(start, end)):
                taken.update(range(start, end))
                doc.names.append(Finding(kind, value, start, end, "model"))
    ends = {name.value: RelationEnd(name.type, name.value) for name in doc.names}
    doc.relations = [
        Relation(
            type=cast(RelationType, each.type),
            source=ends[each.source],
            target=ends[each.target],
            confidence=1,
            evidence=[],
        )
        for each in relations
        if each.source in ends and each.target in ends
    ]
