"""One document on its way through the stages, with all that they have found in it."""

from dataclasses import dataclass, field

from threatweave.domain.documents import ParsedText, Span
from threatweave.domain.entities import Finding, Identifier, Indicated, Verdict
from threatweave.domain.events import DocumentRef, Identity, Label, Relation
from threatweave.domain.readings import Reading
from threatweave.domain.tlp import Tlp


@dataclass(slots=True, kw_only=True)
class Doc:
    """`ingest` fills the fields of the first group, and each stage its own, in the order below.

    All offsets index `text`.
    """

    reference: DocumentRef
    tlp: Tlp
    fingerprint: str
    """The same on a replay; another for another source, content or TLP."""
    parsed: ParsedText
    is_error_page: bool = False
    """The crawler did not get the page, so this says nothing of what the page holds now."""

    findings: list[Finding] = field(default_factory=list)
    """The rules' indicators and identifiers, by start."""
    hidden_text: str = ""
    """The text as the models see it: as long, with a placeholder for each of the rules' values."""
    body: Reading = field(default_factory=Reading)
    title: Reading = field(default_factory=Reading)
    names: list[Finding] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    verdicts: dict[tuple[str, str], Verdict] = field(default_factory=dict)
    """By the type and value of a finding."""
    identities: list[Identity] = field(default_factory=list)
    unpaired: list[Identifier] = field(default_factory=list)
    """The identifier that the document is about, if it is in no group."""
    owner_names: list[tuple[Identifier, Indicated]] = field(default_factory=list)
    """What the document's writer calls an identifier's owner."""

    @property
    def text(self) -> str:
        return self.parsed.text

    @property
    def asides(self) -> tuple[Span, ...]:
        """What is no part of the article. A page has no article, so all of it counts."""
        return self.parsed.asides if self.reference.kind == "report" else ()
