"""The current pages and analysts' links, indexed for the rules."""

from msgspec.structs import replace

from threatweave.domain.clusters import AnalystLink, ClusterEvidence, PageEvidence
from threatweave.domain.statements import Statement
from threatweave.domain.tlp import Tlp
from threatweave.ingest.own_url import without_secrets
from threatweave.settings.state_options import ClusterOptions
from threatweave.state.clusters.graph import Graph
from threatweave.state.clusters.indexing import Indexer
from threatweave.state.clusters.page_evidence import scrub_link, scrub_page
from threatweave.state.database import Database
from threatweave.state.forgetting import secret_of
from threatweave.state.store import Amendments, EvidenceStore
from threatweave.state.versions import document_subject


class ClusterStore(EvidenceStore):
    RECORD_TYPE = ClusterEvidence
    RECORDS_A_STEP = 5000

    def __init__(self, database: Database, options: ClusterOptions) -> None:
        super().__init__(database, secret_of(options))
        self.graph = Graph(database)
        self.indexer = Indexer(database, self.graph, options)
        self.markings: set[Tlp] = set(database.recall("markings", []))
        """Every marking that any evidence has had."""
        self.links: dict[str, list[AnalystLink]] = {}
        """The analysts' current links, by either identifier."""
        self._index_links()

    def _index_links(self) -> None:
        self.links.clear()
        by_age = sorted(self._of_kind("link"), key=lambda link: link.observed_at)
        for link in {link.subject: link for link in by_age}.values():
            for name in link.pair or ():
                self.links.setdefault(name, []).append(link)

    def apply(self, changes: Amendments) -> None:
        super().apply(changes)
        pages = [page for page in changes.values() if isinstance(page, PageEvidence)]
        if moved := self._moved(pages):
            self._apply(moved, is_on_topic=False)

    def _moved(self, pages: list[PageEvidence]) -> Amendments:
        """Withdrawals of what release 0.2 stored for these same pages under another subject."""
        formers = {str(page.former_subject) for page in pages if page.former_subject}
        crawled = {page.subject for page in pages}
        return {
            old.key: replace(old, document_id="", url=None, groups=[])
            for old in self._under(formers)
            if old.url
            and document_subject("page", None, old.document_id, without_secrets(old.url)) in crawled
        }

    def _scrub(self, record: Statement) -> Statement:
        if isinstance(record, PageEvidence):
            return scrub_page(record, self.forgotten)
        return scrub_link(record, self.forgotten) if isinstance(record, AnalystLink) else record

    def _reindex(self, old: list[Statement], new: list[Statement]) -> None:
        pages = [page for page in new if isinstance(page, PageEvidence)]
        self.indexer.stage((page for page in old if isinstance(page, PageEvidence)), pages)
        if links := [link for link in old + new if isinstance(link, AnalystLink)]:
            self._database.mark_dirty({name for link in links for name in link.pair or ()})
            self._index_links()
        markings = {page.tlp for page in pages if page.groups} | {x.tlp for x in links if x.pair}
        if not markings <= self.markings:
            self.markings |= markings
            self._database.remember("markings", sorted(self.markings))
