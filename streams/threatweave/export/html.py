"""Enrichments as one page that has no script and loads nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from threatweave.domain.clusters import identifier_of
from threatweave.domain.entities import Identifier
from threatweave.domain.events import Enrichment
from threatweave.domain.tlp import Tlp, strictest
from threatweave.export import diagram
from threatweave.export.defang import defang_text, defang_value
from threatweave.export.display import note_on, type_name
from threatweave.export.document_view import DocumentView
from threatweave.export.highlight import family
from threatweave.state.clusters.batch import clusters_of
from threatweave.state.clusters.graph import supports
from threatweave.state.clusters.page_evidence import page_evidence
from threatweave.state.compacted import encoded


class _Entry(NamedTuple):
    """What is kept of a document once it is written."""

    id: str
    title: str
    tlp: Tlp
    malicious: int
    groups: list[list[str]]
    evidence: bytes


class _Owner(NamedTuple):
    members: list[Identifier]
    documents: list[_Entry]
    tlp: Tlp


@cache
def environment() -> Environment:
    """Compiling the templates takes far longer than filling them for a report."""
    environment = Environment(
        loader=PackageLoader("threatweave.export", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "defanged": lambda found: defang_value(found.type, found.value),
        "harmless": defang_text,
        "percent": "{:.0%}".format,
        "type_name": type_name,
        "family": family,
        "note": note_on,
    }
    environment.globals["sizes"] = diagram
    return environment


class HtmlReport:
    """The page in pieces: its opening, each document, and its ending. It keeps no text."""

    def __init__(self) -> None:
        self._contents: list[_Entry] = []

    def opening(self) -> str:
        return environment().get_template("head.html").render()

    def document(self, enrichment: Enrichment) -> str:
        view = DocumentView(enrichment, f"d{len(self._contents) + 1}")
        page = page_evidence(enrichment)
        groups = [group.members for group in page.groups]
        evidence = encoded(page)[1] if groups else b""
        self._contents.append(
            _Entry(view.id, view.title, view.event.tlp, len(view.malicious), groups, evidence)
        )
        return environment().get_template("document.html").render(view=view)

    def ending(self) -> str:
        contents = self._contents
        owners = list(_shared_owners([entry for entry in contents if entry.groups]))
        return environment().get_template("foot.html").render(contents=contents, owners=owners)


def _shared_owners(entries: list[_Entry]) -> Iterator[_Owner]:
    """The clusters that the service would form from these documents, where they span several."""
    if len(entries) < 2:
        return
    clusters = sorted(map(sorted, clusters_of(entry.evidence for entry in entries)))
    cluster_of = {name: number for number, names in enumerate(clusters) for name in names}
    support: dict[int, dict[str, _Entry]] = defaultdict(dict)
    for entry in entries:
        for group in entry.groups:
            named = Counter(cluster_of[name] for name in group if name in cluster_of)
            for number, count in named.items():
                if supports(count, group):
                    support[number][entry.id] = entry
    for number, documents in support.items():
        if len(documents) > 1:
            members = list(map(identifier_of, clusters[number]))
            yield _Owner(
                members, [*documents.values()], strictest(d.tlp for d in documents.values())
            )
