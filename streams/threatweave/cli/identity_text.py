"""A cluster's explanation, for a terminal."""

from collections.abc import Iterator

from threatweave.cli.render import printable
from threatweave.domain.clusters import name_of
from threatweave.state.clusters.explain import Explanation, Tie

PAGES_SHOWN = 3
NEIGHBOURS_SHOWN = 20


def describe(explanation: Explanation) -> str:
    return "\n".join(map(printable, _lines(explanation))) + "\n"


def _lines(explanation: Explanation) -> Iterator[str]:
    size, marking = len(explanation.members), f"TLP:{explanation.tlp.upper()}"
    if explanation.cluster_id:
        heading = f"Cluster {explanation.cluster_id}, revision {explanation.revision}"
        yield f"{heading}: {size} members, {marking}"
    elif size > 1:
        yield f"A cluster that the writer has yet to publish: {size} members, {marking}"
    else:
        yield f"In no cluster, {marking}"
    if explanation.is_hub:
        yield "A hub: it stands beside many unrelated identifiers, so it links none of them."
    yield ""
    for tie in explanation.members:
        yield from _tie(tie)
    if apart := explanation.kept_apart:
        yield from ("", "Kept apart", "")
        for tie in apart[:NEIGHBOURS_SHOWN]:
            yield from _tie(tie)
        if len(apart) > NEIGHBOURS_SHOWN:
            yield f"  and {len(apart) - NEIGHBOURS_SHOWN} more; --json lists them"


def _tie(tie: Tie) -> Iterator[str]:
    yield f"  {name_of(tie.identifier)}"
    if tie.partner is None:
        return
    partner = name_of(tie.partner)
    pages = f"{tie.page_count} page{'s' * (tie.page_count != 1)}"
    grouped = f"grouped with {partner} on {pages} ({tie.independent_pages} independent)"
    reasons = {
        "must_link": f"an analyst linked it with {partner}",
        "cannot_link": "an analyst's cannot-link keeps it out",
        "hub": f"{grouped}, but one of the two is a hub",
        "too_weak": f"{grouped}: too little to join this cluster",
    }
    yield f"      {reasons.get(tie.reason, grouped)}{f': {tie.note}' if tie.note else ''}"
    for page in tie.pages[:PAGES_SHOWN]:
        # Feeds often use a page's address as its id.
        name = _defanged(page.document_id) if "://" in page.document_id else page.document_id
        yield f"        {page.score:.2f}  {name}  {_defanged(page.url or '')}".rstrip()


def _defanged(url: str) -> str:
    """Terminals make addresses clickable."""
    return url.replace("://", "[://]").replace(".", "[.]")
