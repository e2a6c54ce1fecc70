"""A cluster's explanation, for a terminal."""

from collections.abc import Iterator

from threatweave.cli.render import printable
from threatweave.domain.clusters import Lead, name_of
from threatweave.export.cluster_page import NEIGHBOURS_SHOWN
from threatweave.state.clusters.explain import CitedPage, Explanation, Tie

PAGES_SHOWN = 3


def describe(explanation: Explanation) -> str:
    return "\n".join(map(printable, _lines(explanation))) + "\n"


def _lines(explanation: Explanation) -> Iterator[str]:
    size, marking = len(explanation.members), f"TLP:{explanation.tlp.upper()}"
    members = f": {size} member{'s' * (size > 1)}" if explanation.cluster_id or size > 1 else ""
    yield f"{explanation.heading}{members}, {marking}"
    if explanation.is_hub:
        yield "A hub: it stands beside many unrelated identifiers, so it links none of them."
    yield ""
    for tie in explanation.members:
        yield from _tie(tie)
    if explanation.leads:
        yield from ("", "Whose it may be", "", *map(_lead, explanation.leads))
    if apart := explanation.kept_apart:
        yield from ("", "Kept apart", "")
        for tie in apart[:NEIGHBOURS_SHOWN]:
            yield from _tie(tie)
        if len(apart) > NEIGHBOURS_SHOWN:
            yield f"  and {len(apart) - NEIGHBOURS_SHOWN} more; --json lists them"


def _tie(tie: Tie) -> Iterator[str]:
    yield f"  {name_of(tie.identifier)}"
    if tie.partner:
        yield f"      {tie.why(name_of(tie.partner))}"
        yield from _pages(tie.pages)
    if tie.own_pages:
        yield f"      alone on {tie.own_page_count} page{'s' * (tie.own_page_count > 1)}"
        yield from _pages(tie.own_pages)


def _pages(pages: list[CitedPage]) -> Iterator[str]:
    for page in pages[:PAGES_SHOWN]:
        name, url = _document(page.document_id), _defanged(page.url or "")
        yield f"        {page.score:.2f}  {name}  {url}".rstrip()


def _lead(lead: Lead) -> str:
    shown = [_document(support.document_id) for support in lead.evidence[:PAGES_SHOWN]]
    more = f" and {rest} more" if (rest := lead.evidence_count - len(shown)) else ""
    return f"  {lead.confidence:.2f}  {lead.type} {lead.value}, by {', '.join(shown)}{more}"


def _document(document_id: str) -> str:
    """Feeds often use a page's address as its id."""
    return _defanged(document_id) if "://" in document_id else document_id


def _defanged(url: str) -> str:
    """Terminals make addresses clickable."""
    return url.replace("://", "[://]").replace(".", "[.]")
